import pickle
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import torch
from scipy.optimize import minimize

from factorsieve import InputError, Strategy, backtest
from factorsieve_plugins.allocators.min_variance import MinVariance
from factorsieve_plugins.covariances.factor import FactorCovariance
from factorsieve_plugins.generators.autoencoders.batches import Trainer
from factorsieve_plugins.generators.autoencoders.generators import (
    AsymmetricAE,
    RankAE,
    SymmetricAE,
    centred_ranks,
)
from factorsieve_plugins.generators.autoencoders.layers import (
    Setting,
    Task,
    layer_widths,
)
from factorsieve_plugins.generators.autoencoders.span import spanning_portfolios
from factorsieve_plugins.generators.held_out import Trials
from factorsieve_plugins.generators.sparse_pca import SparsePCA
from factorsieve_plugins.generators.window import Window
from markets import returns_panel, returns_table

CPU, DTYPES = torch.device("cpu"), (torch.float32, torch.bfloat16)
QUICK = {"factors": 3, "max_epochs": 60, "patience": 8, "learning_rate": 0.03, "device": "cpu"}
GENERATORS = {
    "averaged": AsymmetricAE(**QUICK),
    "asymmetric": AsymmetricAE(average=False, **QUICK),
    "symmetric": SymmetricAE(long_only=True, dropouts=[0.2], **QUICK),
    "rank": RankAE(weight_decays=[1e-4], code_l2=[1e-4], **QUICK),
    "sparse": SparsePCA(factors=3, alphas=[0.1, 1.0]),
}
every_generator = pytest.mark.parametrize("generator", GENERATORS.values(), ids=GENERATORS)


def fit(generator, panel, seed=0):
    return generator.fit(panel, None, np.random.default_rng(seed))


def parts(model, panel):
    factors = model.factors(panel)
    names = ("returns", "portfolios", "loadings", "residuals", "covariance")
    return [getattr(factors, name) for name in names]


def assert_identical(first, second):
    for left, right in zip(first, second, strict=True):
        pd.testing.assert_frame_equal(left, right, check_exact=True)


def separate_network(task, patience, learning_rate):
    """The task with torch.nn, autograd and torch.optim.Adam: best layers, and their epoch."""
    layers = [torch.nn.Linear(*shape) for shape in pairwise(task.widths)]
    for layer, start in zip(layers, task.initial_layers(), strict=True):
        layer.weight.data, layer.bias.data = torch.tensor(start[:, :-1]), torch.tensor(start[:, -1])
    chain = [module for layer in layers for module in (layer, torch.nn.Tanh())]
    middle = 2 * task.setting.hidden_layers + 1
    encoder, decoder = (
        torch.nn.Sequential(*chain[:middle]),
        torch.nn.Sequential(*chain[middle + 1 : -1]),
    )
    optimiser = torch.optim.Adam(
        torch.nn.ModuleList(layers).parameters(),
        learning_rate,
        weight_decay=task.setting.weight_decay,
    )
    training, held_out = torch.tensor(task.data).float().tensor_split([task.training])
    draws = task.dropout_stream().random_raw(100_000).view(np.int16)
    shape = (task.epochs + 1, task.factors, task.training)
    uniform = torch.tensor(draws[: np.prod(shape)].reshape(shape) / 2**16 + 0.5).mT
    least, best, dropout = np.inf, (None, 0), task.setting.dropout

    def loss(rows, code):
        return (decoder(code) - rows)[~rows.isnan()].square().mean()

    for epoch in range(task.epochs + 1):
        error = loss(held_out, encoder(held_out.nan_to_num())).item() if len(held_out) else -epoch
        if error < least:
            weights = [torch.column_stack([each.weight, each.bias]).detach() for each in layers]
            least, best = error, (weights, epoch)
        if epoch - best[1] >= patience:
            break
        code = encoder(training.nan_to_num())
        penalty = task.setting.code_l1 * code.abs() + task.setting.code_l2 * code.square()
        kept = uniform[epoch] >= round(dropout * 2**16) / 2**16
        optimiser.zero_grad()
        (loss(training, code * kept / (1 - dropout)) + penalty.sum(1).mean()).backward()
        optimiser.step()
    return best


def varied_tasks():
    table = returns_table(14, 40).to_numpy()
    data = (table - table.mean(axis=0)) / table.std(axis=0)
    gappy = np.where(np.random.default_rng(0).random(data.shape) < 0.05, np.nan, data)
    base = Task(data, 30, 3, False, Setting(1, 1e-3, 0.25), 120, 1)
    return [
        base,
        replace(base, data=gappy, seed=2),
        replace(base, data=data[:, :11], seed=3),
        replace(base, setting=Setting(2, 1e-4, 0.2)),
        replace(base, setting=Setting(0, 0.0)),
        replace(base, setting=Setting(2, 1e-3, 0.3), symmetric=True, data=gappy[:39]),
        replace(base, setting=Setting(1, 1e-4, 0.0, 1e-2, 1e-2), symmetric=True),
        replace(base, training=40, epochs=50),
        replace(base, training=40, epochs=73),
    ]


def test_the_trainer_matches_separate_networks():
    tasks = varied_tasks()
    results = Trainer(0.02, 10, CPU).train(tasks)
    assert any(0 < trained.epochs < 100 for trained in results[:7]), "some must stop early"
    for task, trained in zip(tasks, results, strict=True):
        layers, epochs = separate_network(task, 10, 0.02)
        assert trained.epochs == epochs
        for ours, theirs in zip(trained.layers, layers, strict=True):
            np.testing.assert_allclose(ours, theirs, atol=2e-4)


def test_bfloat16_stays_close_to_float32():
    tasks = [replace(task, epochs=30) for task in varied_tasks()]
    exact, rounded = (Trainer(0.005, 99, CPU, dtype).train(tasks) for dtype in DTYPES)
    for first, second in zip(exact, rounded, strict=True):
        for left, right in zip(first.layers, second.layers, strict=True):
            assert np.abs(left - right).mean() < 1e-3


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_a_network_trains_alike_in_any_company_and_on_any_threads(device, dtype):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs CUDA")
    data = np.random.default_rng(0).normal(size=(120, 101))
    tasks = [
        Task(data[:, : 101 - seed % 3], 96, 5, False, Setting(2, 1e-4, 0.2), 30 + 2 * seed, seed)
        for seed in range(19)
    ]
    trainer, threads = Trainer(0.005, 20, torch.device(device), dtype), torch.get_num_threads()
    try:
        torch.set_num_threads(3)
        together = trainer.train(tasks)
        assert torch.get_num_threads() == 3
        torch.set_num_threads(1)
        alone = {i: trainer.train([tasks[i]])[0] for i in (5, 15, 18)}
    finally:
        torch.set_num_threads(threads)
    for i, trained in alone.items():
        assert trained.epochs == together[i].epochs
        assert all(map(np.array_equal, trained.layers, together[i].layers))


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_cuda_agrees_with_the_cpu():
    tasks = varied_tasks()
    on_cpu, on_cuda = (Trainer(0.02, 10, torch.device(d)).train(tasks) for d in ("cpu", "cuda"))
    for first, second in zip(on_cpu, on_cuda, strict=True):
        assert first.epochs == second.epochs
        for left, right in zip(first.layers, second.layers, strict=True):
            np.testing.assert_allclose(left, right, atol=1e-3)
    panel = returns_panel()
    models = (
        fit(AsymmetricAE(**QUICK | {"device": d}, precision="float32"), panel)
        for d in ("cpu", "cuda")
    )
    np.testing.assert_allclose(*(m.factors(panel).portfolios for m in models), atol=1e-3)


@every_generator
def test_a_window_is_fitted_alike_in_any_batch(generator):
    table = returns_table(18, 60)
    table.iloc[:20, 14:] = np.nan
    table.iloc[45:, 0] = table.iloc[33, 1] = np.nan
    whole = returns_panel(table)
    panels = [whole.until(date, 30) for date in table.index[[29, 32, 44, 50, 59]]]

    def batch(positions):
        rngs = [np.random.default_rng(i) for i in positions]
        models = generator.fit_many([panels[i] for i in positions], rngs)
        return {i: parts(model, panels[i]) for i, model in zip(positions, models, strict=True)}

    full = batch(range(5))
    assert len({len(tables[1]) for tables in full.values()}) == 3
    for i, tables in batch([3, 1]).items():
        assert_identical(tables, full[i])
    assert_identical(parts(fit(generator, panels[4], 4), panels[4]), full[4])


@every_generator
def test_the_order_of_assets_and_pickling_change_nothing(generator):
    table = returns_table()
    panel, reversed_panel = returns_panel(table), returns_panel(table.iloc[:, ::-1])
    copy = pickle.loads(pickle.dumps(fit(generator, reversed_panel)))
    assert_identical(parts(fit(generator, panel), panel), parts(copy, reversed_panel))


@every_generator
def test_each_portfolio_earns_its_factor(generator):
    table = returns_table()
    table.iloc[52:, 2] = table.iloc[10, 3] = np.nan
    panel = returns_panel(table)
    model = fit(generator, panel.until(table.index[50]))
    np.testing.assert_allclose(
        model.factors(panel.until(table.index[50])).portfolios.abs().sum(), 1
    )
    for today, tomorrow in pairwise(table.index[50:55]):
        portfolios = model.factors(panel.until(today)).portfolios
        earned = table.loc[tomorrow, portfolios.index].fillna(0) @ portfolios
        np.testing.assert_allclose(model.factors(panel).returns.loc[tomorrow], earned, atol=1e-14)


@every_generator
def test_gaps_constants_entrants_and_leavers(generator):
    table = returns_table(10, 44)
    table["A000"] = 0.01
    table.iloc[20, 1] = table.iloc[:36, 2] = table.iloc[41:, 3] = np.nan
    table.iloc[:36, 4] = 0.0
    strategy = Strategy(generator=generator, selector="all", allocator=MinVariance())
    result = backtest(returns_panel(table), {"s": strategy}, start="2003-04", window=30)
    weights = result.weights("s").fillna(0)
    np.testing.assert_allclose(weights.sum(axis=1), 1)
    assert not weights.reindex(columns=["A000", "A002"], fill_value=0).to_numpy().any()
    assert weights["A003"].iloc[0] != 0 == weights["A003"].iloc[-1]
    messages = set(result.repairs["message"])
    assert "a gap in the window took the asset's mean" in messages
    assert "an asset with too few or constant returns was left out" in messages


@every_generator
@pytest.mark.parametrize("assets", [1, 2])
def test_fewer_assets_than_factors(generator, assets):
    panel = returns_panel(returns_table(assets))
    assert 1 <= parts(fit(generator, panel), panel)[1].shape[1] <= assets


def test_the_papers_covariance_is_reachable():
    table = returns_table()
    panel = returns_panel(table)
    generator = AsymmetricAE(average=False, precision="float32", **QUICK)
    window = Window(table.columns, table.to_numpy())
    whole = Trials(
        window, window.returns[:0], generator.grid, np.random.default_rng(0).integers(2**62)
    )
    (task,) = generator.tasks(generator.finalists([whole], [{}])[0])
    *encoder, decoder = separate_network(task, np.inf, 0.03)[0]
    scores = ((table - table.mean()) / table.std()).to_numpy()
    code = scores
    for depth, layer in enumerate(encoder):
        code = np.column_stack([np.tanh(code) if depth else code, np.ones(60)]) @ layer.numpy().T
    loadings = decoder.numpy()[:, :-1]
    specific = (scores - code @ loadings.T).var(axis=0, ddof=1)
    expected = (loadings @ np.cov(code.T) @ loadings.T + np.diag(specific)) * np.outer(
        table.std(), table.std()
    )
    factors = fit(generator, panel).factors(panel)
    estimate = FactorCovariance().estimate(panel, factors, factors.names)
    np.testing.assert_allclose(estimate.dense(), expected, rtol=1e-3, atol=1e-7)
    np.testing.assert_allclose(factors.portfolios.T @ factors.loadings, np.eye(3), atol=1e-8)


@pytest.mark.parametrize("long_only", [False, True])
@pytest.mark.parametrize("seed", [1, 2])
def test_the_setting_of_least_validation_variance_is_chosen(long_only, seed):
    returns = returns_table(seed=seed).to_numpy()
    generator = SymmetricAE(long_only=long_only, validation=15, **QUICK)
    whole = Trials(Window(pd.RangeIndex(12), returns), returns[:0], generator.grid, 10 + long_only)
    split = whole._replace(window=Window(pd.RangeIndex(12), returns[:45]), held_out=returns[45:])
    encodings, variances = generator.encode([split])[0], []
    for encoding in encodings:
        codes = encoding.encoder(returns)
        slopes = sm.OLS(returns[:45], sm.add_constant(codes[:45])).fit().params[1:]
        training, validation = (
            slopes.T @ np.cov(codes[rows].T) @ slopes
            + np.diag((returns - codes @ slopes)[rows].var(axis=0, ddof=1))
            for rows in (slice(45), slice(45, None))
        )
        weights = minimize(
            lambda w, matrix=training: 1e3 * w @ matrix @ w,
            np.full(12, 1 / 12),
            bounds=[(0 if long_only else None, None)] * 12,
            constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
            tol=1e-12,
        ).x
        variances.append(weights @ validation @ weights)
    (finalist,) = generator.finalists([whole], [{}])
    assert finalist.settings == [generator.grid[np.argmin(variances)]]
    assert finalist.epochs == encodings[np.argmin(variances)].epochs


def test_both_constraints_share_one_training(monkeypatch):
    panel, counts, train = returns_panel(returns_table(seed=5)), [], Trainer.train

    def counted(self, tasks):
        counts.append(len(tasks))
        return train(self, tasks)

    monkeypatch.setattr(Trainer, "train", counted)
    free, long_only = (AsymmetricAE(average=False, long_only=b, **QUICK) for b in (False, True))
    assert free.statistical_settings() == long_only.statistical_settings()
    fit(free, panel)
    shared, alone = fit(long_only, panel), fit(long_only, panel)
    assert counts == [12, 1, 0, 1, 12, 1]
    assert_identical(parts(shared, panel), parts(alone, panel))


def test_averaging_takes_the_components_of_the_mean_reconstruction():
    table = returns_table()
    panel, generator = returns_panel(table), GENERATORS["averaged"]
    window = Window(table.columns, table.to_numpy())
    seed = np.random.default_rng(0).integers(2**62)
    (members,) = generator.encode([Trials(window, window.returns[:0], generator.grid, seed)])
    mean = np.mean([m.intercepts + m.encoder(window.returns) @ m.loadings.T for m in members], 0)
    left, sizes, right = np.linalg.svd((mean - mean.mean(axis=0)) / window.deviation)
    expected = mean.mean(axis=0) + left[:, :3] * sizes[:3] @ right[:3] * window.deviation
    residuals = fit(generator, panel).factors(panel).residuals
    np.testing.assert_allclose(table - residuals, expected, atol=1e-10)


def test_the_papers_grids_and_layers():
    assert [len(g().grid) for g in (AsymmetricAE, SymmetricAE, RankAE)] == [12, 12, 27]
    assert layer_widths(100, 5, 1, symmetric=False) == [100, 22, 5, 100]
    assert layer_widths(100, 5, 2, symmetric=True) == [100, 37, 14, 5, 14, 37, 100]


def test_ranks_average_ties_and_keep_gaps():
    ranks = centred_ranks(np.array([[0.3, np.nan, -0.1, 0.3]]))
    np.testing.assert_array_equal(ranks, [[0.125, np.nan, -0.25, 0.125]])


@pytest.mark.parametrize(
    "bad", [{"dropouts": [1.0]}, {"weight_decays": []}, {"validation": 1}, {"factors": 0}]
)
def test_impossible_settings_are_refused(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        AsymmetricAE(**bad)


def test_the_spanning_portfolios_keep_all_distances_between_periods():
    inputs = np.random.default_rng(0).normal(size=(12, 40))
    narrow = inputs @ spanning_portfolios(inputs)
    assert narrow.shape == (12, 12)
    np.testing.assert_allclose(narrow @ narrow.T / 12, inputs @ inputs.T / 40, atol=1e-12)


@pytest.mark.parametrize("average", [True, False])
def test_a_wide_window_with_gaps_gives_the_true_loadings(average):
    rng = np.random.default_rng(0)
    betas = rng.uniform(0.5, 1.5, 150)
    values = np.outer(rng.normal(0, 0.05, 60), betas) + rng.normal(0, 0.01, (60, 150))
    values[:10, :50] = np.nan
    table = pd.DataFrame(values, pd.date_range("2000-01-31", periods=60, freq="ME"))
    panel = returns_panel(table.rename(columns="S{:03}".format))
    one = {"hidden_layers": [1], "weight_decays": [1e-4], "dropouts": [0.0], "max_epochs": 200}
    generator = AsymmetricAE(factors=1, widest=100, average=average, device="cpu", **one)
    ratios = fit(generator, panel).factors(panel).loadings.to_numpy()[:, 0] / betas
    assert ratios.std() < 0.05 * abs(ratios.mean())
    assert ratios[:50].mean() == pytest.approx(ratios[50:].mean(), rel=0.05)
