import pickle
import random

import numpy as np
import pandas as pd
import pytest

pytest.importorskip("gluonts")

import torch
from gluonts.dataset.pandas import PandasDataset
from gluonts.dataset.split import split
from gluonts.ev.metrics import MSE, MeanWeightedSumQuantileLoss
from gluonts.model import Predictor, SampleForecast, evaluate_model
from gluonts.model.seasonal_naive import SeasonalNaivePredictor
from gluonts.model.trivial.mean import MeanEstimator
from gluonts.torch import SimpleFeedForwardEstimator
from gluonts.torch.distributions import QuantileOutput

from factorsieve import Forecast, Forecaster, InputError, Strategy, backtest, record_repair
from factorsieve.checks import conformance_test
from factorsieve_adapters.gluon import GluonTS, as_gluonts_predictor
from handbook import PAGES, blocks, enter_workplace, run_page
from known_factors import led_by_covariate
from markets import returns_panel, returns_table

HISTORY = returns_table(assets=3)
BRIEF = {"num_batches_per_epoch": 2, "batch_size": 8, "trainer_kwargs": {"max_epochs": 1}}
DEEP_AR = GluonTS(
    estimator="gluonts.torch:DeepAREstimator",
    arguments={"context_length": 6, "hidden_size": 4, "num_layers": 1, "dropout_rate": 0, **BRIEF},
)

test_predictor_conforms = conformance_test(GluonTS())


def rng(seed=0):
    return np.random.default_rng(seed)


def network(**options):
    return SimpleFeedForwardEstimator(prediction_length=1, context_length=6, **BRIEF | options)


test_estimator_conforms = conformance_test(GluonTS(estimator=network()))


def entries(history):
    return PandasDataset(dict(history.to_period("M").astype("float32")))


class Pooled(Forecaster):
    """Would show it at once if a series met another date's."""

    def forecast(self, history, rng):
        record_repair("pooled")
        center = history.iloc[-1] + history.to_numpy().mean()
        return Forecast(center, pd.DataFrame([center - 1, center, center + 1], [0.1, 0.5, 0.9]))


def test_a_predictor_gives_the_first_step_of_its_own_forecast():
    predictor = SeasonalNaivePredictor(prediction_length=3, season_length=12)
    forecast = GluonTS(estimator=predictor).forecast(HISTORY, rng())
    np.testing.assert_allclose(forecast.center, HISTORY.iloc[-12], rtol=1e-6)


def test_a_trained_network_agrees_with_gluonts():
    trained = GluonTS(estimator=network(), center="mean").train(HISTORY[:-5], rng())
    ours = pickle.loads(pickle.dumps(trained)).forecast(HISTORY, rng())
    for theirs in trained.predictor.predict(entries(HISTORY)):
        assert ours.center[theirs.item_id] == pytest.approx(theirs.mean[0])
        assert ours.quantiles.loc[0.9, theirs.item_id] == pytest.approx(theirs.quantile(0.9)[0])


@pytest.mark.parametrize("forecaster", [GluonTS(), DEEP_AR], ids=["npts", "deepar"])
def test_the_seed_decides_and_no_trace_is_left(forecaster, tmp_path, monkeypatch, capfd):
    def states():
        return random.getstate(), str(np.random.get_state()), torch.get_rng_state().tolist()

    monkeypatch.chdir(tmp_path)
    before = states()
    first = forecaster.forecast(HISTORY, rng()).quantiles
    assert states() == before
    random.random(), np.random.rand(), torch.rand(1)
    assert forecaster.forecast(HISTORY, rng()).quantiles.equals(first)
    assert not forecaster.forecast(HISTORY, rng(1)).quantiles.equals(first)
    assert not list(tmp_path.iterdir())
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("freq", ["B", "D", "W-FRI", "QE"])
def test_other_frequencies(freq):
    history = HISTORY.set_axis(pd.date_range("2001-01-01", periods=len(HISTORY), freq=freq))
    trained = DEEP_AR.train(history, rng())
    assert trained.freq == freq[0]
    assert np.isfinite(trained.forecast(history, rng()).quantiles).all(axis=None)


def test_later_returns_change_no_decision():
    def weights(table):
        strategy = Strategy(generator={"use": "pca", "factors": 2}, forecaster=DEEP_AR)
        result = backtest(returns_panel(table), {"a": strategy}, start="2004-07", refit_every=4)
        return result.weights("a")

    table = returns_table()
    altered = table.copy()
    altered.loc["2004-09":] *= -3
    ours, others = weights(table), weights(altered)
    assert ours[:"2004-08"].equals(others[:"2004-08"])
    assert not ours.equals(others)


def test_trained_predictors_dump_by_their_weights():
    def dump(seed):
        predictor = GluonTS(estimator=network()).train(HISTORY, rng(seed)).predictor
        return GluonTS(estimator=predictor).model_dump_json()

    assert dump(0) == dump(0) != dump(1)
    assert GluonTS(estimator=network()) == GluonTS(estimator=network())
    assert GluonTS(estimator=network()) != GluonTS(estimator=network(lr=0.1))


def test_an_estimator_without_a_network():
    forecaster = GluonTS(estimator=MeanEstimator(prediction_length=1, num_samples=5))
    center = forecaster.forecast(HISTORY, rng()).center
    np.testing.assert_allclose(center, HISTORY.iloc[-1].mean(), rtol=1e-5)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"estimator": "collections:OrderedDict"}, "OrderedDict"),
        ({"estimator": "gluonts.torch:DeepAR"}, "cannot be built"),
        ({"estimator": network(distr_output=QuantileOutput([0.1, 0.9])), "center": "mean"}, "mean"),
    ],
)
def test_mistakes_are_explained(settings, message):
    with pytest.raises(InputError, match=message):
        GluonTS(**settings).forecast(HISTORY, rng())


def test_gluonts_scores_a_forecaster_one_date_at_a_time():
    data = split(entries(HISTORY), offset=-6)[1].generate_instances(1, windows=6)
    predictor = as_gluonts_predictor(Pooled())
    metrics = [MSE(), MeanWeightedSumQuantileLoss([0.1, 0.5, 0.9])]
    scores = evaluate_model(predictor, test_data=data, metrics=metrics, seasonality=1).iloc[0]
    centers = [Pooled().forecast(HISTORY[:t], rng()).center for t in range(54, 60)]
    errors = HISTORY[54:].to_numpy() - centers
    shifts = {0.1: -1, 0.5: 0, 0.9: 1}
    losses = [np.maximum(q * (errors - d), (q - 1) * (errors - d)) for q, d in shifts.items()]
    weighted = 2 * np.mean(losses) / np.abs(HISTORY[54:].to_numpy()).mean()
    np.testing.assert_allclose(scores, [np.mean(errors**2), weighted], rtol=1e-5)
    assert [repair.date for repair in predictor.repairs] == [*HISTORY.index[53:59].strftime("%F")]


def test_a_forecaster_by_name_keeps_labels_and_refuses_gaps():
    predictor = as_gluonts_predictor("bootstrap")
    answers = list(predictor.predict(entries(HISTORY)))
    assert [answer.item_id for answer in answers] == list(HISTORY)
    assert answers[0].start_date == pd.Period("2005-01")
    np.testing.assert_allclose([answer.mean[0] for answer in answers], HISTORY.mean(), 1e-5)
    with pytest.raises(InputError, match="no gaps"):
        predictor.predict(entries(HISTORY.mask(HISTORY > 0.05)))


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if any("gluon" in text for _, text in blocks(page))],
    ids=lambda page: page.name,
)
def test_the_docs_that_need_it_run(page, tmp_path, monkeypatch):
    enter_workplace(tmp_path, monkeypatch)
    assert run_page(page) == len(blocks(page))


class Reading(Predictor):
    """Forecasts the first feature's value for the period ahead."""

    def predict(self, dataset, **_):
        for entry in dataset:
            ahead = entry["feat_dynamic_real"][:1, len(entry["target"]) :]
            yield SampleForecast(ahead, entry["start"] + len(entry["target"]))


def test_the_period_ahead_has_the_covariates_latest_figure():
    history, covariates, _ = led_by_covariate(40, 2)
    forecast = GluonTS(estimator=Reading(prediction_length=2)).forecast(history, rng(), covariates)
    lead = covariates["lead"]
    np.testing.assert_allclose(
        forecast.center, (lead.iloc[-1] - lead.mean()) / lead.std(ddof=0), 1e-6
    )


def test_an_estimator_is_built_for_the_covariates_and_reads_them():
    history, covariates, _ = led_by_covariate(40, 2)
    covariates.iloc[:5] = np.nan
    trained, changed = DEEP_AR.train(history, rng(), covariates), covariates.copy()
    changed.iloc[-1] += 1
    first, second = (
        trained.forecast(history, rng(), each).center for each in (covariates, changed)
    )
    assert (first != second).all()
