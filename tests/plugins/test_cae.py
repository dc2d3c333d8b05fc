import copy

import numpy as np
import pytest
import torch
from scipy.stats import ortho_group

from factorsieve import Strategy, backtest
from factorsieve_plugins import CAE
from factorsieve_plugins.generators import cae_network
from factorsieve_plugins.generators.cae_network import Stack, Tiles
from factorsieve_plugins.generators.cae_training import Trainer
from factorsieve_plugins.generators.experts import Architecture, Experts
from markets import stock_panel, stock_table


def rng(seed=0):
    return np.random.default_rng(seed)


def tiles(dtype=torch.float32, device="cpu"):
    past = stock_panel().until("2002-12")
    managed = past.managed_returns(0.1).to_numpy()
    return [
        Tiles.of(past.periods[part], managed[part], rng(), torch.device(device), dtype)
        for part in (slice(25), slice(25, None))
    ]


def exact_tiles():
    """In float64, since training at a high rate would amplify float32's rounding."""
    return [Tiles(*(part.double() for part in each)) for each in tiles()]


class Separate(torch.nn.Module):
    """One expert as anyone would write it."""

    def __init__(self, architecture, row):
        super().__init__()
        encoder, first, *later = (b[0] for b in architecture.blocks(torch.tensor(row[None])))
        self.encoder = torch.nn.Parameter(encoder.clone())
        layers = []
        for block in (first, *later):
            layer = torch.nn.Linear(block.shape[1] - 1, block.shape[0], dtype=torch.float64)
            layer.load_state_dict({"weight": block[:, :-1], "bias": block[:, -1]})
            layers += [layer, torch.nn.ReLU()]
        self.beta = torch.nn.Sequential(*layers[:-1])

    def error(self, batch):
        fitted = (self.beta(batch.z[..., :-1]) * (batch.managed @ self.encoder.T)[:, None]).sum(-1)
        return (batch.returns - fitted)[batch.known > 0].square().mean()

    def row(self):
        blocks = [torch.column_stack([layer.weight, layer.bias]) for layer in self.beta[::2]]
        return torch.cat([block.flatten() for block in (self.encoder, *blocks)]).detach().numpy()


@pytest.mark.parametrize("hidden", [(8,), (8, 4), (8, 6, 4)])
def test_stacked_experts_train_as_separate_networks_would(hidden, monkeypatch):
    monkeypatch.setitem(cae_network._CHUNK, "cpu", 400)
    architecture, (training, validation) = Architecture(5, hidden, 3), exact_tiles()
    trainer = Trainer(architecture, 0.02, l1=1e-7, batch_size=400, max_epochs=25, patience=2)
    start = architecture.initial(4, rng()).astype(float)
    stacked = trainer.fit(start, training, validation, rng(1))
    assert len(set(stacked.epochs)) > 1

    for row, parameters, epochs in zip(start, stacked.parameters, stacked.epochs, strict=True):
        network, order = Separate(architecture, row), rng(1)
        adam = torch.optim.Adam(network.parameters(), 0.02)
        best, least, best_epoch = copy.deepcopy(network), network.error(validation), 0
        for epoch in range(1, 26):
            for batch in trainer.batches(training, order):
                adam.zero_grad()
                penalty = sum(p.abs().sum() for p in network.parameters())
                (network.error(training.take(batch)) + 1e-7 * penalty).backward()
                adam.step()
            if (error := network.error(validation)) < least:
                best, least, best_epoch = copy.deepcopy(network), error, epoch
            if epoch - best_epoch == 2:
                break
        assert epochs == epoch
        np.testing.assert_allclose(parameters, best.row(), atol=1e-6)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 0.03)])
def test_the_gradient_agrees_across_devices_and_precisions(device, dtype, tolerance):
    architecture = Architecture(5, (8, 4), 3)
    start = torch.tensor(architecture.initial(3, rng()))
    exact = Stack(architecture, start.double(), exact_tiles()[0]).gradient()
    other = Stack(architecture, start.to(device), tiles(dtype, device)[0]).gradient().cpu()
    assert (other - exact).norm() <= tolerance * exact.norm()


@pytest.mark.gpu
def test_a_fit_on_the_gpu_repeats_and_agrees_with_the_cpu():
    past = stock_panel().until("2002-12")
    settings = {"factors": 4, "experts": 3, "max_epochs": 4, "precision": "float32"}
    cpu, gpu, again = (
        CAE(device=device, **settings).fit(past, None, rng()).weights.to_numpy()
        for device in ("cpu", "cuda", "cuda")
    )
    np.testing.assert_array_equal(gpu, again)
    assert np.linalg.norm(gpu - cpu) < 0.01 * np.linalg.norm(cpu)


def test_alignment_undoes_the_experts_rotations():
    architecture = Architecture(6, (4,), 3)
    parameters = architecture.initial(5, rng())
    encoders = architecture.blocks(parameters)[0]
    encoders[1:] = ortho_group.rvs(3, 4, random_state=0) @ encoders[0]
    aligned = Experts(architecture, parameters, ()).aligned_encoder(rng().normal(size=(40, 6)))
    np.testing.assert_allclose(aligned, encoders[0], atol=1e-6)


def test_it_explains_returns_out_of_sample_and_a_warm_start_is_quicker():
    panel = stock_panel(stock_table(assets=300, periods=84))
    cae = CAE(factors=4, experts=3, learning_rate=0.01)
    first = cae.fit(panel.until("2004-12"), None, rng())
    warm, cold = (cae.fit(panel.until("2005-12"), start, rng()) for start in (first, None))
    assert sum(warm.exposures.epochs) < sum(cold.exposures.epochs)

    later = panel.until("2006-12", window=12)
    pairs = list(zip(later.periods, later.managed_returns(0.1).to_numpy(), strict=True))
    errors = np.concatenate([p.returns - warm.exposures(p.section.ranked) @ x for p, x in pairs])
    market_only = np.concatenate([p.returns - p.returns.mean() for p, _ in pairs])
    assert errors @ errors < market_only @ market_only


def test_more_factors_than_characteristics_gives_the_managed_portfolios_answer():
    """Twelve factors span the five managed portfolios, so their tangency portfolio is the same."""
    pair = {
        "cae": Strategy(generator=CAE(factors=12, experts=2, max_epochs=2), selector="all"),
        "managed": Strategy(generator="managed", selector="all"),
        "adaptive": Strategy(generator=CAE(factors=12, experts=2, max_epochs=2)),
    }
    result = backtest(stock_panel(), pair, start="2002")
    assert result.returns.corr().loc["cae", "managed"] > 0.99
    assert result.weights("adaptive").abs().sum(axis=1).to_numpy() == pytest.approx(2)
    assert result.repairs["message"].str.contains("singular").any()
