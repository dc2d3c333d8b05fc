"""What follows the strategies as they walk, and the rows of a result that come of it."""

from collections.abc import Collection, Mapping

import pandas as pd

from factorsieve.engine.controls import Controls
from factorsieve.engine.exposure_tables import exposure_rows
from factorsieve.engine.factor_attribution import factor_attributions
from factorsieve.engine.loop import Follower, StrategyRun
from factorsieve.engine.plan import Plan
from factorsieve.results.long_tables import joined, stacked

Rows = dict[str, pd.DataFrame]
"""One strategy's rows, without its name, by the field of `Result` that they belong to."""


class Followers:
    """For some of a plan's runs: their controls, attribution, exposures and outlooks' dates."""

    def __init__(
        self, plan: Plan, names: Collection[str], controls: Mapping[str, Collection[int]]
    ) -> None:
        self._plan = plan
        self._runs = {name: run for name, run in plan.strategy_runs.items() if name in names}
        self._controls = {
            name: Controls(name, run, controls[name])
            for name, run in self._runs.items()
            if controls.get(name)
        }
        self._attributions = factor_attributions(self._runs, plan.exchange)
        self.stated: dict[str, set[int]] = {name: set() for name in names}
        """The dates on which each one's trader had its allocator's outlook."""

    def step(self, t: int) -> None:
        """Follow the runs through date t."""
        followers: list[Follower] = [*self._controls.values(), *self._attributions]
        for follower in followers:
            follower.step(t)
        for name, run in self._runs.items():
            if run.desk.stated:
                self.stated[name].add(t)

    def rows(self) -> dict[str, Rows]:
        """By strategy."""
        plan = self._plan
        books = {name: plan.runs[name].desk.account.bookings for name in self.stated}
        rows = exposure_rows(plan.panel, plan.settings.universe, books, plan.times) if books else {}
        for name, own in own_rows(self._runs).items():
            rows[name] |= own
        for attribution in self._attributions:
            for name, table in attribution.tables().items():
                rows[name]["attributions"] = pd.concat([table, rows[name].get("attributions")])
        for name, controls in self._controls.items():
            rows[name]["control_returns"] = controls.table()
        return rows


def own_rows(runs: Mapping[str, StrategyRun]) -> dict[str, Rows]:
    """Each strategy's forecasts, and its factors on the last date. Equal ones are one table."""
    rows: dict[str, Rows] = {name: {} for name in runs}
    made: dict[object, pd.DataFrame] = {}
    for name, run in runs.items():
        if forecasts := run.steps.forecast_feed:
            if forecasts not in made:
                table = forecasts.scorecard.table()
                made[forecasts] = table.assign(predictive=forecasts.forecaster.predictive)
            rows[name]["forecasts"] = made[forecasts]
        if (feed := run.steps.factor_feed) and run.seen:
            past, factors = run.seen[:2]
            if (feed, past.date) not in made:
                with feed.caller.collecting(past.date):
                    parts = factors.description(past.section)
                tables = (
                    stacked(table, "name", "factor", "value").assign(part=part)
                    for part, table in parts.items()
                )
                made[feed, past.date] = joined(tables, ["part", "factor", "name", "value"])
            rows[name]["factors"] = made[feed, past.date]
    return rows
