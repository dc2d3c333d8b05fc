"""The verdict on a grid, or on any set of results, allowing for the choice among them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pandas as pd

from factorsieve.arrays import Floats
from factorsieve.data.frequency import When
from factorsieve.errors import InputError, suggest
from factorsieve.results.confidence_set import confidence_set
from factorsieve.results.overfitting import overfitting_probability, superior
from factorsieve.results.result import Result
from factorsieve.results.significance import SHORTEST, deflated_sharpe
from factorsieve.results.variants import SEED, Repetition, base_name, effects, grouped

LEVEL = 0.05
"""Of every test here. The one-sided test for a discovery has half, as an end of a 95% interval."""


@dataclass(frozen=True, repr=False)
class Judgement:
    """What some strategies' net returns show. Runs that differ only in their seed count as one."""

    table: pd.DataFrame
    """A row for each, the best first: its `seeds`; their mean `score`, which ranges from `low` to
    `high`; its `turnover`; whether it is `tied` with the best, and the `p_value` of that; and
    whether it is a `discovery`."""
    effects: pd.DataFrame
    """By `grid` and `setting`: the number of `levels`, the `best` and `worst` of them, the `gap`
    between their mean scores, and the `share` of the scores' variance that the setting explains."""
    groups: dict[str, list[str]]
    """The runs behind each row of the table."""
    measure: str
    """What the score is: the yearly net Sharpe ratio, information ratio or volatility."""
    periods: int
    p_value: float
    """Of Hansen's test that no score is truly above zero. It allows for picking the best."""
    deflated_sharpe: float
    """The chance that the best one's true ratio is above that of the luckiest of so many."""
    overfitting: float
    """How often the best in half of the periods is below the median in the other half."""

    @property
    def best(self) -> str:
        """The row with the best score."""
        return str(self.table.index[0])

    @property
    def tied(self) -> list[str]:
        """The best, and those that cannot be told from it."""
        return list(self.table.index[self.table["tied"]])

    @property
    def discoveries(self) -> list[str]:
        """Those whose score is clearly above zero, allowing for the number tried."""
        return list(self.table.index[self.table["discovery"]])

    def sentences(self) -> list[str]:
        """The verdict in plain words."""
        said = [self._leader()]
        if self.periods < SHORTEST:
            return [
                *said,
                f"A test needs {SHORTEST} periods, so these {self.periods} show nothing.",
            ]
        said += self._discovery()
        if len(self.table) > 1:
            said += [self._ties(), self._overfitting()]
        return said + [self._effect(*each) for each in self.effects.groupby("grid", sort=False)]

    def _number(self, value: float) -> str:
        return format(value, ".1%" if self.measure == "volatility" else ".2f")

    def _leader(self) -> str:
        row, count = self.table.iloc[0], len(self.table)
        if np.isnan(row["score"]):
            return f"No strategy has a {self.measure}: their returns never vary, or end in ruin."
        most = "lowest" if self.measure == "volatility" else "highest"
        rank = f"the {most} {self.measure} of {count}," if count > 1 else f"a {self.measure} of"
        said = f"{self.best} had {rank} {self._number(row['score'])}"
        if row["seeds"] > 1:
            low, high = self._number(row["low"]), self._number(row["high"])
            said += f" on average over {row['seeds']} seeds ({low} to {high})"
        return f"{said}."

    def _discovery(self) -> list[str]:
        if np.isnan(self.p_value):
            return []
        found, test = self.discoveries, f"allowing for the number tried (p = {self.p_value:.3f}"
        if found:
            subject = f"{len(found)} of them are" if len(found) > 1 else f"{found[0]} is"
            said = f"{subject} clearly above zero, {test})"
        else:
            said = f"There is no discovery: none is clearly above zero, {test} > {LEVEL / 2})"
        short = ", short of the 0.95 that this stricter test asks" * (self.deflated_sharpe < 0.95)
        deflated = f"The best one's deflated Sharpe ratio is {self.deflated_sharpe:.2f}{short}."
        return [f"{said}.", deflated]

    def _ties(self) -> str:
        others = len(self.table) - 1
        if not (tied := len([name for name in self.tied if name != self.best])):
            return "It is clearly better than every other."
        who = "No other can" if tied == others else f"{tied} of the other {others} cannot"
        return f"{who} be told from it, so choose among them on other grounds, or hold them all."

    def _overfitting(self) -> str:
        said = f"The probability of overfitting is {self.overfitting:.2f}: "
        if self.overfitting >= 0.4:
            return said + "picking the winner did about as well as chance, or worse."
        if self.overfitting > 0.1:
            return said + "the winner of half the periods often fell behind in the rest."
        return said + "the winner of half the periods seldom fell below the median in the rest."

    def _effect(self, grid: object, rows: pd.DataFrame) -> str:
        first, where = rows.iloc[0], f"In {grid}, the" if grid else "The"
        if first["setting"] == SEED:
            most = "mattered more than any setting" if len(rows) > 1 else "mattered"
            gap = self._number(first["gap"])
            return f"{where} seed {most}: it alone moved the {self.measure} by {gap}."
        said = (
            f"{where} setting that mattered most was {first['setting']}: {first['best']} beat "
            f"{first['worst']} by {self._number(first['gap'])}"
        )
        seeds = rows["gap"][rows["setting"] == SEED]
        return said + "".join(f", and seeds differed by {self._number(g)}" for g in seeds) + "."

    def __repr__(self) -> str:
        tables = [self.table.round(3).to_string(max_rows=30)]
        tables += [self.effects.round(3).to_string(index=False)] if len(self.effects) else []
        return "\n\n".join([*tables, "\n".join(self.sentences())])


def judge(
    results: Result | Mapping[str, Result],
    strategies: Iterable[str] | None = None,
    *,
    baseline: str | None = None,
    start: When | None = None,
    end: When | None = None,
) -> Judgement:
    """Say whether the best of some strategies is any good, and whether it is truly the best.

    Args:
        results: A result, or several by name. Give all that were tried, or the verdict flatters.
        strategies: Names, or grids' base names. By default all, but for yardsticks such as
            `equal_weight`. If all aim at low risk, they are judged by their volatility.
        baseline: A strategy, or `"benchmark"` for each one's mandate's or else the data's.
            Returns are then measured over the baseline's.
        start: The first period that counts. By default, the first that all results have.
        end: The last such period.
    """
    named = {"": results} if isinstance(results, Result) else results
    if not isinstance(named, Mapping) or not named:
        raise InputError("Give a result, or several as a dict by name, such as {'first': result}.")
    if len({result.data["frequency"] for result in named.values()}) > 1:
        raise InputError("The results differ in frequency, so they cannot be compared.")
    counts = Counter(name for result in named.values() for name in result.returns.columns)
    offered = {
        f"{key}/{name}" if counts[name] > 1 else name: (key, name)
        for key, result in named.items()
        for name in result.returns.columns
    }
    goals = {label: named[key].data["goals"].get(name) for label, (key, name) in offered.items()}
    labels = [each for each in _chosen(offered, goals, strategies) if each != baseline]
    if not labels:
        raise InputError("There is no strategy to judge.")
    tables = {key: result.excess_returns(start, end) for key, result in named.items()}
    dates = reduce(pd.Index.intersection, (table.index for table in tables.values()))
    if len(dates) < 2:
        raise InputError("The results have fewer than two periods in common.")
    excess = pd.DataFrame({k: tables[key][name] for k, (key, name) in offered.items()}).loc[dates]
    sources = [(named[offered[label][0]], offered[label][1]) for label in labels]
    values = excess[labels].to_numpy(copy=True)
    if baseline == "benchmark":
        values = values - _benchmarks(sources, named.values(), dates)
    elif baseline in offered:
        values = values - excess[[baseline]].to_numpy()
    elif baseline is not None:
        hint = suggest(baseline, [*offered, "benchmark"])
        raise InputError(f"There is no baseline {baseline!r}. {hint}")

    runs = [Repetition.of(*source, label) for source, label in zip(sources, labels, strict=True)]
    turnover = np.array([result.turnover[name][dates].mean() for result, name in sources])
    measure = f"information ratio against {baseline}" if baseline else "net Sharpe ratio"
    if not baseline and {goals[label] for label in labels} - {None, "index"} == {"risk"}:
        measure = "volatility"
    else:  # one that lost everything, under any seed, has no score, whatever its mean
        lost = np.array([(result.returns[name][dates] <= -1).any() for result, name in sources])
        for places in grouped(runs).values():
            values[:, places] *= not lost[places].any()
    return _judged(values, runs, turnover, measure, sources[0][0].periods_per_year)


def _chosen(
    offered: Mapping[str, tuple[str, str]], goals: Mapping[str, object], asked: Iterable[str] | None
) -> list[str]:
    if asked is None:
        return [label for label in offered if goals[label] != "index"] or list(offered)
    chosen = []
    for each in [asked] if isinstance(asked, str) else asked:
        found = [k for k, (_, n) in offered.items() if each in (k, n, base_name(k), base_name(n))]
        if not found:
            raise InputError(f"No result has {each!r}. {suggest(each, offered)}")
        chosen += found
    return list(dict.fromkeys(chosen))


def _benchmarks(
    sources: Sequence[tuple[Result, str]], results: Iterable[Result], dates: pd.Index
) -> Floats:
    """Dates × strategies: the excess return of each one's benchmark, or else of any result's."""
    shared = next((r.market["benchmark"] for r in results if "benchmark" in r.market), None)
    columns = []
    for result, name in sources:
        index = shared if (own := result.benchmark_of(name)) is None else own
        if index is None:
            raise InputError(f"{name!r} has no benchmark, in its mandate or in the data.")
        columns.append((index - result.market["risk_free"]).loc[dates])
    return np.column_stack(columns)


def _judged(
    excess: Floats,
    runs: Sequence[Repetition],
    turnover: Floats,
    measure: str,
    periods_per_year: int,
) -> Judgement:
    groups, low_risk, spread = grouped(runs), measure == "volatility", excess.std(axis=0, ddof=1)
    # At one volatility, a mean is a Sharpe ratio, and the mean over seeds is that of their ratios.
    scaled = excess / np.where(spread > 1e-12, spread, np.inf)
    scores = spread if low_risk else np.where(spread > 1e-12, scaled.mean(axis=0), np.nan)
    yearly = pd.Series(scores * np.sqrt(periods_per_year))
    each = -np.square(excess - excess.mean(axis=0)) if low_risk else scaled
    gains = pd.DataFrame({name: each[:, places].mean(axis=1) for name, places in groups.items()})
    group_of = pd.Series({place: name for name, places in groups.items() for place in places})
    table = yearly.groupby(group_of).agg(seeds="size", score="mean", low="min", high="max")
    table = table.assign(turnover=pd.Series(turnover).groupby(group_of).mean()).loc[gains.columns]
    ties = confidence_set(-gains)
    table = table.assign(tied=~(ties <= LEVEL), p_value=ties, discovery=False)
    p_value = deflated = np.nan
    if not low_risk and len(gains) >= SHORTEST and table["score"].notna().any():
        p_value, table["discovery"] = superior(gains.to_numpy(), LEVEL / 2)
        ratios = (gains.mean() / gains.std().where(lambda spread: spread > 1e-9)).to_numpy()
        deflated = deflated_sharpe(gains[table["score"].idxmax()].to_numpy(), ratios)
    return Judgement(
        table.sort_values("score", ascending=low_risk, kind="stable").rename_axis("strategy"),
        effects(runs, groups, yearly, low_risk),
        {name: [runs[place].label for place in places] for name, places in groups.items()},
        measure,
        len(excess),
        p_value,
        deflated,
        overfitting_probability(excess, list(groups.values()), low_risk),
    )
