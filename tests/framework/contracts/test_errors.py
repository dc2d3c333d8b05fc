"""Mistakes get a message that names the cause, as early as it can be known."""

import numpy as np
import pandas as pd
import pytest

from factorsieve import (
    Covariance,
    Ensemble,
    Forecast,
    Forecaster,
    InputError,
    PluginError,
    Ranker,
    Selector,
    Strategy,
    backtest,
    hookimpl,
)
from factorsieve_plugins import CAE, PCA, Bootstrap, EqualWeight, Managed
from markets import month_ends, returns_panel, stock_panel


class Fits:
    count = 0

    @hookimpl
    def factorsieve_fit_done(self):
        self.count += 1


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"forecaster": "bootstrp"}, "no forecaster called 'bootstrp'. Did you mean 'bootstrap'"),
        (
            {"generator": {"use": "cae", "factor": 5}},
            "no parameter 'factor'. Did you mean 'factors'",
        ),
        ({"generator": {"use": "cae", "factors": 0}}, "generator: factors: .* greater than 0"),
        ({"generator": {"factors": 5}}, "under 'use'"),
        ({"generator": CAE}, r"instance, CAE\(\)"),
        ({"generator": Bootstrap()}, "Expected a generator"),
        ({"generator": "none"}, "'sparse_tangency' needs factors"),
        ({"generator": "nowhere:Model"}, "cannot be imported"),
        ({"generater": "cae"}, "Did you mean 'generator'"),
        ({"allocator": "tangent"}, "^allocator: There is no allocator .* 'tangency'\\?$"),
        ({"universe": {"largest": 5}}, "'largest' and 'by' go together"),
    ],
)
def test_a_bad_strategy_is_refused_when_it_is_made(parts, message):
    with pytest.raises(InputError, match=message):
        Strategy(**parts)


def test_a_generator_that_lacks_a_part_is_refused():
    class Untraded(PCA):
        provides = frozenset({"loadings"})

    with pytest.raises(InputError, match="needs the factors' portfolios"):
        Strategy(generator=Untraded())


@pytest.mark.parametrize(
    ("second", "options", "message"),
    [
        (Strategy(), {"start": "2000-08"}, "'cae' of 'bad'.*needs 12 periods.*has 6"),
        (Strategy(window=5), {}, "needs a window of 12"),
        (Strategy(), {"start": "1990"}, "no history before it"),
        (Strategy(), {"start": "2030"}, "nothing to test"),
        (Strategy(), {"start": "soon"}, "not a date"),
        (Strategy(), {"cost_bps": -1}, "cost_bps"),
        (Strategy(universe={"largest": 5, "by": "c11"}), {}, "no column 'c11'"),
        (Strategy(universe={"at_least": {"c1": 99}}), {}, "No asset passes"),
        (Strategy(generator=CAE(device="cuda:99")), {}, "CUDA devices"),
        (Ensemble(members=["god"]), {}, "unknown member 'god'. Did you mean 'good'"),
        (Ensemble(members=["bad"]), {}, "contains itself"),
        (Ensemble(members=["good", "benchmark"]), {}, "the data has none"),
        ("cae", {}, "must be a Strategy"),
    ],
)
def test_a_bad_experiment_is_refused_before_any_fit(second, options, message):
    fits, pair = Fits(), {"good": Strategy(generator="managed"), "bad": second}
    with pytest.raises(InputError, match=message):
        backtest(stock_panel(), pair, **{"start": "2003"} | options, observers=[fits])
    assert fits.count == 0


def test_a_cae_needs_characteristics():
    with pytest.raises(InputError, match=r"needs characteristics.*'pca'"):
        backtest(returns_panel(), {"s": Strategy(generator="cae")}, start="2003")


@pytest.mark.parametrize("series", ["risk_free", "benchmark"])
def test_a_series_must_cover_the_run(series):
    panel = returns_panel(**{series: pd.Series(0.001, month_ends(57))})
    equal = {"s": Strategy(allocator="equal_weight")}
    with pytest.raises(InputError, match=f"{series} series lacks 3 .* from 2004-10-31"):
        backtest(panel, equal, start="2003")
    assert len(backtest(panel, equal, start="2003", end="2004-09").returns) == 21


def forecasting(change):
    class Changed(Forecaster):
        def forecast(self, history, rng):
            return change(history.mean(), history.quantile([0.1, 0.5, 0.9]))

    return {"forecaster": Changed()}


class Repeats(Ranker):
    def rank(self, forecast, history, rng):
        return [history.columns[0]] * history.shape[1]


class TooMany(Selector):
    def select(self, record, previous):
        return 99, None


class Stranger(EqualWeight):
    def allocate(self, panel, factors, forecast, chosen):
        return pd.Series({"UNLISTED": 1.0})


class Forgetful(Managed):
    def fit(self, panel, previous, rng):
        return None


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        (forecasting(lambda c, q: Forecast(c * np.nan, q)), "center must be finite"),
        (forecasting(lambda c, q: Forecast(c, q + np.inf)), "quantiles must be finite"),
        (forecasting(lambda c, q: Forecast(c[:2], q)), "each of these 5 labels"),
        (forecasting(lambda c, q: Forecast(c, q.T)), "a column per factor"),
        (forecasting(lambda c, q: Forecast(c.to_numpy(), q)), "must be a pandas Series"),
        (forecasting(lambda c, q: Forecast(c, q.reset_index(drop=True))), "levels between 0 and 1"),
        (forecasting(lambda c, q: q), "must return a factorsieve.Forecast"),
        ({"ranker": Repeats()}, "the order must have each"),
        ({"selector": TooMany()}, "1 to 5"),
        ({"allocator": Stranger()}, "UNLISTED.*cannot be held"),
        ({"generator": Forgetful()}, "fit must return a model"),
    ],
)
def test_a_broken_contract_stops_the_run_on_its_first_date(parts, message):
    fits, strategy = Fits(), Strategy(**{"generator": "managed"} | parts)
    with pytest.raises(PluginError, match=f"of 'mine' on 2001-12-31: .*{message}"):
        backtest(stock_panel(), {"mine": strategy}, start="2002", observers=[fits])
    assert fits.count <= 1


def test_an_exception_names_the_plugin_and_keeps_its_traceback():
    strategy = Strategy(generator="managed", **forecasting(lambda c, q: 1 / 0))
    with pytest.raises(
        PluginError, match=r"Changed' of 'mine' on 2001-12-31 raised Zero"
    ) as caught:
        backtest(stock_panel(), {"mine": strategy}, start="2002")
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


def test_crossed_quantiles_are_sorted_and_counted():
    seen = []

    class Spy(Ranker):
        def rank(self, forecast, history, rng):
            seen.append(forecast.quantiles["c1"].tolist())
            return history.columns

    crossed = forecasting(lambda c, q: Forecast(c, q.assign(c1=[0.02, -0.01, 0.03])))
    strategy = Strategy(generator="managed", ranker=Spy(), **crossed)
    repairs = backtest(stock_panel(), {"s": strategy}, start="2003-12").repairs
    assert seen == [[-0.01, 0.02, 0.03]] * 2
    assert repairs.loc[repairs["message"].str.contains("crossed"), "times"].tolist() == [1, 1]


class Correlated(Covariance):
    needs = set()  # noqa: RUF012
    correlation: float = 0.5
    labelled: bool = True

    def estimate(self, panel, factors, chosen):
        values = self.correlation + (1 - self.correlation) * np.eye(len(panel.assets))
        return pd.DataFrame(values, *[panel.assets] * 2 * self.labelled)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [({"correlation": -0.5}, "negative eigenvalue"), ({"labelled": False}, "cannot be held")],
)
def test_a_faulty_covariance_is_refused_and_named(parameters, message):
    strategy = Strategy(allocator={"use": "min_variance", "covariance": Correlated(**parameters)})
    with pytest.raises(PluginError, match=f"with the covariance '.*Correlated' .*{message}"):
        backtest(returns_panel(), {"s": strategy}, start="2003")


@pytest.mark.filterwarnings("ignore:Field name")
def test_a_contracts_attribute_is_set_plainly_and_never_ignored():
    class Patient(Bootstrap):
        min_periods = 30

    assert Patient().min_periods == 30
    with pytest.raises(InputError, match="with no annotation"):

        class Annotated(Bootstrap):
            min_periods: int = 30
