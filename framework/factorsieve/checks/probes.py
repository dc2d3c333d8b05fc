"""How the conformance kit calls each kind of component, and what it compares.

A trial runs a component in a scene, holds it to its contract, and gives labelled tables.
"""

import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from factorsieve.checks.scenes import CAPITAL, FACTORS, PERIODS_AFTER_FIT, Scene, plain_forecast
from factorsieve.checks.trading_scenes import calls_to_a_trader
from factorsieve.contracts.answers import (
    checked_candidates,
    checked_mix,
    checked_rates,
    checked_selection,
    factors_of,
)
from factorsieve.contracts.covariance import LowRankCovariance, checked_covariance
from factorsieve.contracts.forecast import checked_forecast
from factorsieve.contracts.forecaster import Forecaster, first_extras, handing
from factorsieve.contracts.kinds import (
    Allocator,
    Combiner,
    Covariance,
    Generator,
    Model,
    Ranker,
    Selector,
)
from factorsieve.contracts.labelled import finite_values, positions_of, side_by_side
from factorsieve.contracts.trading import CostModel, CostRates, Inputs, Trader, TradingInputs
from factorsieve.contracts.undeclared import NO_FACTORS, NO_FORECAST
from factorsieve.data.panel import Panel
from factorsieve.errors import PluginError

Answer = dict[str, Any]


class EditedInputError(PluginError):
    """The component changed what it was given."""


def trial(component: Any, scene: Scene, seed: int = 0, fast: bool = False) -> Answer:
    """The component's answers in the scene, by its one-date method or by its fast path."""
    answer = _TRIALS[component.kind](component, scene, lambda: np.random.default_rng(seed), fast)
    return {name: scene.unshuffled(table) for name, table in answer.items()}


_Rng = Callable[[], np.random.Generator]


@contextmanager
def _watching(**tables: Any) -> Iterator[None]:
    before = {name: table.copy(deep=True) for name, table in tables.items()}
    try:
        yield
    except ValueError as error:
        if "read-only" in str(error):
            raise EditedInputError("it writes to an array that it was given.") from error
        raise
    for name, table in tables.items():
        if not table.equals(before[name]):
            raise EditedInputError(f"it changed its argument {name}.")


def _generator(generator: Generator, scene: Scene, rng: _Rng, fast: bool) -> Answer:
    with _watching():
        if fast and generator.windows_per_batch > 1:
            count = min(generator.windows_per_batch, PERIODS_AFTER_FIT + 1)
            pasts = [scene.past(step) for step in range(count)]
            model = generator.fit_many(pasts, [rng() for _ in pasts])[0]
        else:
            model = generator.fit(scene.past(), None, rng())
        answer = _described(generator, model, scene.past())
        later = _described(generator, model, scene.past(PERIODS_AFTER_FIT))
        if generator.warm_starts:
            refit = generator.fit(scene.past(PERIODS_AFTER_FIT), model, rng())
            answer["returns after a refit"] = factors_of(
                refit, scene.past(PERIODS_AFTER_FIT)
            ).returns
    if not _described(generator, model, scene.past())["returns"].equals(answer["returns"]):
        raise EditedInputError("its model gives other factors once it has been used or refitted.")
    if "portfolios" in answer and not scene.ragged:
        tomorrow = scene.past(1)
        earned = tomorrow.returns_of(answer["portfolios"].index).iloc[-1] @ answer["portfolios"]
        if not np.allclose(earned, factors_of(model, tomorrow).returns.iloc[-1], 1e-4, 1e-7):
            raise PluginError(
                "a factor's portfolio does not earn that factor's next return. Give both the same "
                "order, scale and sign, and take no mean off the returns."
            )
    return answer | {f"later {name}": table for name, table in later.items()}


def _described(generator: Generator, model: Model, past: Panel) -> Answer:
    factors = factors_of(model, past)
    if factors.dates[-1] != past.date:
        raise PluginError("the factor returns must end on panel.date, not on the date of the fit.")
    answer = {"returns": factors.returns, "covariance": factors.covariance}
    for part in sorted(generator.provides):
        try:
            answer[part] = getattr(factors, part)
        except PluginError as error:
            raise PluginError(
                f"{error} If it has none, leave {part!r} out of `provides`."
            ) from None
    if "portfolios" in answer:
        _tradable(answer["portfolios"], past)
    return answer


def _tradable(weights: pd.DataFrame, past: Panel) -> pd.DataFrame:
    held = weights.index[np.abs(finite_values(weights, pd.DataFrame, "the weights")).sum(1) > 0]
    if len(wrong := held.difference(past.listed)):
        raise PluginError(
            f"it gives weight to {wrong[:5].tolist()}, which cannot be held on this date. "
            "Label the weights with assets of panel.listed."
        )
    return weights.reindex(past.listed, fill_value=0.0)


def _forecaster(forecaster: Forecaster, scene: Scene, rng: _Rng, fast: bool) -> Answer:
    history, covariates = scene.series(), scene.covariates()
    with _watching(history=history, covariates=covariates):
        extras = first_extras(forecaster, history, rng(), covariates)
        predictor = handing(forecaster.train, history, rng(), extras) if fast else forecaster
        answer = handing(predictor.forecast, history, rng(), extras)
        forecast = checked_forecast(answer, history.columns)
    joint = {} if forecast.covariance is None else {"covariance": forecast.covariance}
    return {"center": forecast.center, "quantiles": forecast.quantiles, **joint}


def _ranker(ranker: Ranker, scene: Scene, rng: _Rng, fast: bool) -> Answer:
    history = scene.series()
    forecast = plain_forecast(history)
    with _watching(history=history, center=forecast.center, quantiles=forecast.quantiles):
        order = pd.Index(ranker.rank(forecast, history, rng()))
    return {"ranks": pd.Series(positions_of(history.columns, order, "the order"), history.columns)}


def _allocator(allocator: Allocator, scene: Scene, rng: _Rng, fast: bool) -> Answer:
    past, factors, kappas = scene.past(PERIODS_AFTER_FIT), scene.factors(), [1, 3, FACTORS]
    forecast, order = plain_forecast(factors.returns), factors.names[[1, 4, 0, 3, 2]]
    # As in the loop, it gets only what it says it needs.
    given = (
        past,
        factors if allocator.needs else NO_FACTORS,
        forecast if "forecast" in allocator.needs else NO_FORECAST,
    )
    with _watching(center=forecast.center, quantiles=forecast.quantiles):
        if fast:
            targets = allocator.allocate_nested(*given, order, kappas)
        else:
            targets = side_by_side([allocator.allocate(*given, order[:k]) for k in kappas], kappas)
    targets = _tradable(targets, past)
    target, holdings = targets.iloc[:, -1].copy(), targets.iloc[:, 0].copy()
    decided = Inputs(*given, order)
    inputs = TradingInputs.of(decided, holdings, allocator.limits(None), allocator.outlook(decided))
    with _watching(target=target, holdings=holdings):
        final = allocator.rebalance(target, holdings, inputs)
    return {"targets": targets, "rebalanced weights": _tradable(side_by_side([final], [0]), past)}


def _covariance(covariance: Covariance, scene: Scene, rng: _Rng, fast: bool) -> Answer:
    past, factors = scene.past(PERIODS_AFTER_FIT), scene.factors()
    given = factors if covariance.needs else NO_FACTORS
    with _watching():
        estimate = covariance.estimate(past, given, factors.names[[1, 4, 0]])
    checked = checked_covariance(estimate)
    table = checked.dense() if isinstance(checked, LowRankCovariance) else checked
    if not table.index.isin(past.listed).all():
        raise PluginError("the covariance must be labelled with assets of panel.listed.")
    return {"covariance": table}


def _trader(trader: Trader, scene: Scene, rng: _Rng, fast: bool) -> Answer:
    answer = {}
    for step, (target, holdings, inputs) in enumerate(calls_to_a_trader(scene)):
        with _watching(target=target, holdings=holdings, frozen=inputs.frozen):
            weights = trader.rebalance(target, holdings, inputs)
        held = _tradable(side_by_side([weights], [0]), inputs.panel)
        answer[f"weights on date {step + 1}"] = held
    return answer


def _cost_model(model: CostModel, scene: Scene, rng: _Rng, fast: bool) -> Answer:
    past = scene.past()
    with _watching():
        rates = checked_rates(model.rates(past, CAPITAL), past.listed)
    return {n: pd.Series(row, past.listed) for n, row in zip(CostRates._fields, rates, strict=True)}


def _selector(selector: Selector, scene: Scene, rng: _Rng, fast: bool) -> Answer:
    kappas, state, chosen = checked_candidates(selector, FACTORS), None, []
    record = scene.with_(shuffled=False).series().set_axis(range(1, FACTORS + 1), axis=1)[kappas]
    for count in range(min(len(record), 30) + 1):
        with _watching(record=(so_far := record[:count].copy())):
            kappa, state = checked_selection(selector.select(so_far, state), kappas)
        chosen.append(kappa)
    return {"kappa": pd.Series(chosen)}


def _combiner(combiner: Combiner, scene: Scene, rng: _Rng, fast: bool) -> Answer:
    returns, answer, state = scene.series("member"), {}, None
    for count in sorted({0, 1, 2, len(returns)}):
        with _watching(returns=(so_far := returns[:count].copy())):
            given = combiner.update(so_far, state)
        weights, state = checked_mix(given, returns.columns)
        answer[f"weights after {count} periods"] = pd.Series(weights, returns.columns)
        if state is not None:
            try:
                state = pickle.loads(pickle.dumps(state))
            except Exception as error:
                raise PluginError(f"its state must pickle, and does not: {error}") from None
    return answer


_TRIALS: dict[str, Callable[[Any, Scene, _Rng, bool], Answer]] = {
    "generator": _generator,
    "forecaster": _forecaster,
    "ranker": _ranker,
    "allocator": _allocator,
    "covariance": _covariance,
    "selector": _selector,
    "trader": _trader,
    "cost_model": _cost_model,
    "combiner": _combiner,
}
