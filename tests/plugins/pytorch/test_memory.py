import numpy as np
import pytest
import torch

from factorsieve import InputError, collected_repairs
from factorsieve_plugins import CAE
from factorsieve_plugins.pytorch.memory import affordable, within_memory
from markets import stock_panel, stock_table


def needing(room):
    def work():
        if affordable(1000) > room:
            raise torch.OutOfMemoryError
        return affordable(1000)

    return work


def test_batches_shrink_until_they_fit_and_that_is_recorded():
    with collected_repairs() as repairs:
        assert within_memory(needing(1000)) == 1000
        assert not repairs
        assert within_memory(needing(100)) == 62
    assert len(repairs) == 1
    assert affordable(1000) == 1000
    with pytest.raises(InputError, match="too little free memory"):
        within_memory(needing(0))


@pytest.mark.gpu
def test_a_cae_fits_on_a_gpu_that_is_short_of_memory():
    past = stock_panel(stock_table(assets=2000, periods=60)).until("2004-12")
    cae = CAE(experts=50, batch_size=80_000, max_epochs=1, device="cuda", precision="float32")
    torch.cuda.empty_cache()
    room = torch.cuda.memory_reserved() + 500e6
    torch.cuda.set_per_process_memory_fraction(room / torch.cuda.mem_get_info()[1])
    try:
        with collected_repairs() as repairs:
            model = cae.fit(past, None, np.random.default_rng(0))
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert any("short of memory" in message for message, _ in repairs)
    assert np.isfinite(model.weights.to_numpy()).all()
