"""The CUDA path, on a pretend device."""

import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from factorsieve import InputError, Strategy, backtest
from factorsieve.work.keys import Identity
from factorsieve_plugins import CAE, AsymmetricAE, Chronos, RankAE, SymmetricAE
from factorsieve_plugins.forecasters.chronos import model_files, pipeline
from factorsieve_plugins.generators.cae.training import Trainer
from markets import returns_table, stock_panel
from pretend_gpu import pretend_gpu

TINY = "amazon/chronos-bolt-tiny"
ONE = {"hidden_layers": [1], "weight_decays": [1e-4], "max_epochs": 3}
GENERATORS = [
    (CAE, {"experts": 3, "max_epochs": 4, "patience": 1}),
    (CAE, {"experts": 2, "max_epochs": 1, "factors_from": "loadings"}),
    (AsymmetricAE, ONE),
    (SymmetricAE, ONE),
    (RankAE, ONE | {"code_l1": [1e-4], "code_l2": [1e-4]}),
]


def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda on_gpu: on_gpu + torch.ones(3),
        lambda on_gpu: torch.ones(3)[on_gpu > 0],
        lambda on_gpu: torch.cat([on_gpu.double(), torch.ones(3)]),
        lambda on_gpu: on_gpu[1:].numpy(),
    ],
)
def test_the_pretend_device_catches_a_tensor_in_the_wrong_place(mistake):
    with pretend_gpu(), pytest.raises((RuntimeError, TypeError), match="device"):
        mistake(torch.ones(3, device="cuda"))


@pytest.mark.parametrize(("cls", "settings"), GENERATORS)
def test_a_generator_fits_on_a_gpu_as_on_the_cpu(cls, settings):
    past = stock_panel().until("2002-06")

    def returns(**placement):
        return cls(**settings, **placement).fit(past, None, rng()).factors(past).returns

    with pretend_gpu() as gpu:
        single, halved = returns(precision="float32"), returns()
    assert gpu.operations > 100
    np.testing.assert_allclose(single, returns(device="cpu", precision="float32"), atol=1e-4)
    assert np.isfinite(halved.to_numpy()).all()


def test_chronos_forecasts_on_a_gpu_as_on_the_cpu():
    history = returns_table().iloc[:40, :3]
    with pretend_gpu() as gpu:
        found = Chronos(model=TINY, precision="float32").forecast(history, rng())
        Chronos(model=TINY).forecast(history, rng())
    expected = Chronos(model=TINY, device="cpu", precision="float32").forecast(history, rng())
    assert gpu.operations > 100
    np.testing.assert_allclose(found.quantiles, expected.quantiles, atol=1e-5)


def test_auto_passes_by_a_gpu_that_is_too_old_and_says_so():
    cae = CAE(experts=1, max_epochs=1)
    strategies = {"s": Strategy(generator=cae, selector="all", allocator="tangency")}
    expected, on_cpu = backtest(stock_panel(), strategies, start="2003-12"), Identity(cae).key
    with pretend_gpu(RuntimeError("CUDA error: no kernel image is available")):
        result = backtest(stock_panel(), strategies, start="2003-12")
        assert Identity(cae).key == on_cpu
        with pytest.raises(InputError, match="no kernel image"):
            CAE(device="cuda").check_device()
    with pretend_gpu():
        assert Identity(cae).key != on_cpu
    assert result.returns.equals(expected.returns)
    assert result.repairs["message"].str.contains("ran on the CPU.*no kernel image").sum() == 1


def test_a_retry_for_lack_of_memory_makes_the_same_draws(monkeypatch):
    past, cae = stock_panel().until("2002-06"), CAE(experts=2, max_epochs=2, precision="float32")
    expected, faults, run = cae.fit(past, None, rng()), [torch.OutOfMemoryError], Trainer.run

    def failing_once(*arguments):
        run(*arguments)
        if faults:
            raise faults.pop()

    monkeypatch.setattr(Trainer, "run", failing_once)
    np.testing.assert_allclose(cae.fit(past, None, rng()).weights, expected.weights, atol=1e-5)


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(model_files.model_files(TINY).folder, tmp_path / "model")


def test_the_loaded_model_follows_its_files(folder):
    chronos, history = Chronos(model=str(folder)), returns_table().iloc[:40, :2]
    before, key = chronos.forecast(history, rng()).center, Identity(chronos).key
    tensors = {name: 0.5 * each for name, each in load_file(folder / "model.safetensors").items()}
    save_file(tensors, folder / "new")
    (folder / "new").replace(folder / "model.safetensors")
    assert Identity(chronos).key != key
    assert not np.allclose(chronos.forecast(history, rng()).center, before)


def test_a_gpu_that_is_full_at_loading_is_named_as_the_cause(folder):
    with pretend_gpu(torch.OutOfMemoryError()), pytest.raises(InputError, match="free memory"):
        pipeline.load(model_files.model_files(str(folder)), torch.device("cuda"), torch.float32)


def test_a_model_of_another_family_is_refused_before_its_weights_are_fetched(tmp_path, monkeypatch):
    (tmp_path / "config.json").write_text('{"chronos_config": {}}')
    fetched = []
    monkeypatch.setattr(model_files, "_downloaded", lambda _, f: fetched.append(f) or tmp_path / f)
    with pytest.raises(InputError, match="neither"):
        model_files.model_files("amazon/chronos-t5-large")
    assert fetched == ["config.json"]


def test_pytorch_keeps_to_the_cores_that_a_container_allows(monkeypatch):
    before = torch.get_num_threads()
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr("factorsieve.machine._allowed_cores", lambda: 1)
    torch.set_num_threads(4)
    CAE().placement()
    found = torch.get_num_threads()
    torch.set_num_threads(before)
    assert found == 1
