import copy

import numpy as np
import pytest
import torch
from scipy.stats import ortho_group

from factorsieve import Strategy, backtest
from factorsieve.checks import conformance_test
from factorsieve_plugins import CAE
from factorsieve_plugins.generators.cae import network as cae_network
from factorsieve_plugins.generators.cae.experts import SOLVING_RIDGE, Architecture, Experts
from factorsieve_plugins.generators.cae.network import Stack, Tiles
from factorsieve_plugins.generators.cae.training import Trainer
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


@pytest.mark.parametrize(
    ("hidden", "options"),
    [((8,), {}), ((8, 4), {"averaged": True, "check_rows": 800}), ((8, 6, 4), {})],
)
def test_stacked_experts_train_as_separate_networks_would(hidden, options, monkeypatch):
    monkeypatch.setitem(cae_network._CHUNK, "cpu", 400)
    architecture, (training, validation) = Architecture(5, hidden, 3), exact_tiles()
    trainer = Trainer(architecture, 0.02, 1e-7, 400, max_epochs=25, patience=2, **options)
    start = architecture.initial(4, rng()).astype(float)
    stacked = trainer.fit(start, training, validation, rng(1))
    assert len(set(stacked.epochs)) > 1

    for row, parameters, epochs in zip(start, stacked.parameters, stacked.epochs, strict=True):
        network, order = Separate(architecture, row), rng(1)
        adam = torch.optim.Adam(network.parameters(), 0.02)
        best, least, best_check = copy.deepcopy(network), network.error(validation), 0
        kept = copy.deepcopy(network) if options else network
        for check, batches in enumerate(trainer.rounds(training, order), 1):
            for batch in batches:
                adam.zero_grad()
                penalty = sum(p.abs().sum() for p in network.parameters())
                (network.error(training.take(batch)) + 1e-7 * penalty).backward()
                adam.step()
                for mean, step in zip(kept.parameters(), network.parameters(), strict=True):
                    mean.data += (step.data - mean.data) / len(batches)
            if (error := kept.error(validation)) < least:
                best, least, best_check = copy.deepcopy(kept), error, check
            if check - best_check == 2:
                break
        assert epochs == check / (2 if options else 1)
        np.testing.assert_allclose(parameters, best.row(), atol=1e-6)


def test_the_gradient_with_solved_factors_is_that_of_the_regressions_loss():
    architecture, past = Architecture(5, (8, 4), 3, solves=True), stock_panel().until("2001-12")
    batch = Tiles.of(past.periods, np.empty((23, 0)), rng(), torch.device("cpu"), torch.float64)
    parameters = torch.tensor(architecture.initial(2, rng()), dtype=torch.float64)
    gradient = Stack(architecture, parameters, Tiles(*(p.double() for p in batch))).gradient()

    loss, blocks = 0, architecture.blocks(parameters.requires_grad_())[1:]
    for first, second, last in zip(*blocks, strict=True):
        for period in past.periods:
            z, r = torch.tensor(period.section.ranked).double(), torch.tensor(period.returns)
            h = (z @ first.T).relu() @ second[:, :-1].T + second[:, -1]
            beta, ridge = h.relu() @ last[:, :-1].T + last[:, -1], SOLVING_RIDGE * len(r)
            f = torch.linalg.solve(beta.T @ beta + ridge * torch.eye(3), beta.T @ r)
            loss += (r - beta @ f).square().sum() + ridge * f @ f
    (loss / batch.known.sum()).backward()
    torch.testing.assert_close(gradient, parameters.grad, atol=1e-8, rtol=1e-4)


def test_solved_factors_find_a_factor_that_no_linear_portfolio_earns():
    table, draw = stock_table(assets=200, periods=72), rng(1)
    loading = table.groupby("date")["c1"].rank(pct=True).sub(0.5).abs() * 4 - 1
    factor = draw.normal(0, 0.05, 72)[table["date"].factorize()[0]]
    panel = stock_panel(
        table.assign(next_return=loading * factor + draw.normal(0, 0.02, len(table)))
    )
    explained = {}
    for source in ("managed", "loadings"):
        cae = CAE(factors=1, experts=2, hidden=(8,), factors_from=source, learning_rate=0.02)
        result = backtest(panel, {"s": Strategy(generator=cae)}, start="2005", explain=True)
        explained[source] = result.r_squared().loc["s", "total"]
    # The true model explains (0.05²/3) / (0.05²/3 + 0.02²), about two thirds.
    assert explained["managed"] < 0.2 < 0.5 < explained["loadings"]


def test_solved_factors_keep_the_generators_contract(forked_kit):
    conformance_test(CAE(factors=3, experts=2, max_epochs=1, factors_from="loadings"))()


def test_a_sample_of_rows_takes_the_same_number_from_each_period():
    past = stock_panel().until("2001-12")
    managed = past.managed_returns(0.1).to_numpy()
    sample = Tiles.of(past.periods, managed, rng(), torch.device("cpu"), torch.float32, 600)
    assert sample.known.all()
    np.testing.assert_allclose(sample.managed, managed.repeat(2, axis=0), rtol=1e-6)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 0.03)])
def test_the_gradient_agrees_across_devices_and_precisions(device, dtype, tolerance):
    architecture = Architecture(5, (8, 4), 3)
    start = torch.tensor(architecture.initial(3, rng()))
    exact = Stack(architecture, start.double(), exact_tiles()[0]).gradient()
    other = Stack(architecture, start.to(device), tiles(dtype, device)[0]).gradient().cpu()
    assert (other - exact).norm() <= tolerance * exact.norm()


@pytest.mark.gpu
@pytest.mark.parametrize("source", ["managed", "loadings"])
def test_a_fit_on_the_gpu_repeats_and_agrees_with_the_cpu(source):
    past = stock_panel().until("2002-12")
    settings = {"factors": 4, "experts": 3, "max_epochs": 4, "precision": "float32"}
    caes = [CAE(device=d, factors_from=source, **settings) for d in ("cpu", "cuda", "cuda")]
    cpu, gpu, again = (c.fit(past, None, rng()).factors(past).returns.to_numpy() for c in caes)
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
    cae = CAE(factors=12, experts=2, max_epochs=2)
    pair = {
        "cae": Strategy(generator=cae, selector="all"),
        "managed": Strategy(generator="managed", selector="all"),
        "adaptive": Strategy(generator=cae, selector="adaptive"),
    }
    result = backtest(stock_panel(), pair, start="2002")
    assert result.returns.corr().loc["cae", "managed"] > 0.99
    assert result.weights("adaptive").abs().sum(axis=1).to_numpy() == pytest.approx(2)
    assert result.repairs["message"].str.contains("singular").any()
