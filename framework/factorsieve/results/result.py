"""What a backtest gives back."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from html import escape
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from factorsieve.data.frequency import FREQUENCIES, When
from factorsieve.errors import InputError, suggest
from factorsieve.repairs import Repair
from factorsieve.results import control_tests, metrics, selection, spells, storage
from factorsieve.results.attribution import Source, Trait, attribution, contributions, exposure
from factorsieve.results.cautions import cautions
from factorsieve.results.league import league_table
from factorsieve.results.long_tables import repair_table
from factorsieve.results.migration import migrated
from factorsieve.results.plugin_metrics import with_plugin_metrics
from factorsieve.results.realised_risk import realised_risk
from factorsieve.results.signal import Signal
from factorsieve.results.significance import BLOCK_SIZES, Difference, Statistic, difference, holm
from factorsieve.results.tables import Tables


@dataclass(frozen=True, eq=False, repr=False)
class Result(Tables):
    """A run's tables, and the statistics that follow from them."""

    def summary(
        self, start: When | None = None, end: When | None = None, *, gross: bool = False
    ) -> pd.DataFrame:
        """The metrics, a row per strategy, net of costs unless `gross`. Turnover is per period.

        Where any wealth was `frozen` or earned an `assumed` return, their mean shares follow.
        """
        returns = self.between(start, end, gross=gross)
        risk_free, per_year = self.market["risk_free"], self.periods_per_year
        rows = [
            metrics.performance(returns[name], per_year, risk_free, self.benchmark_of(name))
            | {"turnover": self.turnover[name].loc[returns.index].mean()}
            for name in returns.columns
        ]
        ledger = self.ledger[self.ledger["date"].isin(returns.index)]
        shares = ledger.groupby("strategy")[["frozen", "assumed"]].mean()
        table = pd.DataFrame(rows, returns.columns.rename("strategy"))
        table = table.join(shares) if (shares > 0).any(axis=None) else table
        return with_plugin_metrics(table, returns, self)

    def cautions(self) -> list[str]:
        """A sentence for each reason to doubt the returns: assumed, wild or too good to be true."""
        return cautions(self.excess_returns(), self.ledger, self.holdings(), self.periods_per_year)

    def between(
        self, start: When | None = None, end: When | None = None, *, gross: bool = False
    ) -> pd.DataFrame:
        """The returns of a sub-period."""
        returns = self.gross_returns if gross else self.returns
        dates = pd.DatetimeIndex(returns.index)
        returns = returns.iloc[FREQUENCIES[self.data["frequency"]].between(dates, start, end)]
        if returns.empty:
            raise InputError(
                f"No return lies between {start or 'the start'} and {end or 'the end'}. "
                f"The result runs from {dates[0]:%F} to {dates[-1]:%F}."
            )
        return returns

    def excess_returns(
        self, start: When | None = None, end: When | None = None, *, gross: bool = False
    ) -> pd.DataFrame:
        """The returns less the risk-free rate."""
        returns = self.between(start, end, gross=gross)
        return returns - self.market.loc[returns.index, ["risk_free"]].to_numpy()

    def compare(
        self,
        baseline: str | None,
        statistic: Statistic = "sharpe",
        strategies: Sequence[str] | None = None,
        *,
        gross: bool = False,
        block_size: int | None = None,
        resamples: int = 4999,
    ) -> pd.DataFrame:
        """Ledoit and Wolf's bootstrap test of each strategy against a baseline.

        The baseline is a strategy, `"benchmark"`, or None to test Sharpe ratios against zero.
        `estimate`, with its 95% interval from `low` to `high`, is the difference in annualised
        Sharpe ratio or in log variance. `holm` corrects `p_value` for the strategies compared.
        A `block_size` saves calibrating one, which is most of the work.
        """
        if resamples < 1 or (block_size is not None and block_size < 1):
            raise InputError("block_size and resamples must be at least 1.")
        excess = self.excess_returns(gross=gross)
        names = [name for name in excess.columns if name != baseline]
        names = names if strategies is None else list(strategies)
        if "benchmark" in self.market:
            index = self.market["benchmark"] - self.market["risk_free"]
            excess = pd.concat([excess, index.rename("benchmark")], axis=1)
        for name in [*names, *([] if baseline is None else [baseline])]:
            if name not in excess:
                raise InputError(f"The result has no {name!r}. {suggest(name, excess.columns)}")
        other = None if baseline is None else excess[baseline].to_numpy()
        sizes = BLOCK_SIZES if block_size is None else [block_size]
        # One block size gives every strategy the same resamples, which are slow to draw.
        drawn = None if block_size is None else dict[int, Any]()
        test = partial(difference, block_sizes=sizes, resamples=resamples, drawn=drawn)
        rows = [
            test(excess[name].to_numpy(), other, statistic, np.random.default_rng(0))
            for name in names
        ]
        table = pd.DataFrame(rows, pd.Index(names, name="strategy"), list(Difference._fields))
        if statistic == "sharpe":
            table[["estimate", "low", "high"]] *= np.sqrt(self.periods_per_year)
        return table.assign(holm=holm(table["p_value"].to_numpy(float)))

    def controls(self, start: When | None = None, end: When | None = None) -> pd.DataFrame:
        """Each strategy that selects factors beside its controls, net of costs.

        Its `sharpe` has `beaten` some of the `draws`: random rankings, whose ratios run from
        `random_low` to `random_high` with the median `random_sharpe`. `p_value` is
        (1 + the draws not beaten) / (1 + draws). For `all` factors and for the `volatility`
        ranking there are the control's `_sharpe`, the strategy's `_difference` from it, and
        Ledoit and Wolf's two-sided `_p_value`.
        """
        self._require("controls", "controls")
        return control_tests.against_controls(
            self.excess_returns(start, end),
            self.turnover,
            self.control_returns,
            self.market["risk_free"],
            self.periods_per_year,
        )

    def selection(self, *names: str) -> pd.DataFrame:
        """By strategy that chose among several κ, from its `record` of targets: the Sharpe ratio
        of those chosen and of the one with the `most` factors, Ledoit and Wolf's two-sided
        `p_value` for their difference, and its `mean_kappa`. Unlike `controls` it needs no
        further runs, but it is before the trader and costs.
        """
        records = {name: self.record(name) for name in names or self.kappa.columns}
        rows = {
            name: selection.selection(record, self.kappa[name], self.decisions_per_year(name))
            for name, record in records.items()
            if record.shape[1] > 1
        }
        index = pd.Index(list(rows), name="strategy")
        return pd.DataFrame(list(rows.values()), index, selection.COLUMNS)

    def r_squared(self, start: When | None = None, end: When | None = None) -> pd.DataFrame:
        """Out-of-sample `total` and `predictive` R², by strategy whose generator has loadings."""
        self._require("explain", "R²")
        rows = self.squares[self.squares["date"].isin(self.between(start, end).index)]
        return control_tests.r_squared(rows, self.data["factors_under"])

    def importance(self, name: str) -> "pd.Series[float]":
        """The fall in total R² when a characteristic is 0 in the loadings, the largest first."""
        self._require("explain", "importance")
        owner = self.data["factors_under"].get(self._known(name))
        rows = self.importances[self.importances["strategy"] == owner]
        if rows.empty:
            raise InputError(
                f"The result has no importance for {name!r}. That needs a generator whose "
                "loadings are a function of the characteristics, such as 'cae' or 'ipca'."
            )
        falls: pd.Series[float] = rows.set_index("characteristic")["importance"]
        return falls.sort_values(ascending=False, kind="stable")

    def _require(self, switch: str, what: str) -> None:
        if not self.settings["backtest"][switch]:
            raise InputError(
                f"The result has no {what}. Run the backtest with {switch}=True, or --{switch}."
            )

    def alphas(
        self, start: When | None = None, end: When | None = None, *, gross: bool = False
    ) -> pd.DataFrame:
        """Each strategy's alpha and Newey–West t-statistic as the observed factors are added."""
        if self.observed.columns.empty:
            raise InputError("Alphas need observed factors. Give read_panel some as `factors`.")
        excess = self.excess_returns(start, end, gross=gross)
        tables = [metrics.alphas(excess[n], self.observed, self.periods_per_year) for n in excess]
        return pd.DataFrame(pd.concat(tables, keys=list(excess), names=["strategy"]))

    def weights(self, name: str) -> pd.DataFrame:
        """The dates of its trades × assets ever held. The last row is the latest portfolio."""
        table = self._wide(self.positions, name, self.returns.columns, "asset", "weight")
        traded = self.calendar[(self.calendar["strategy"] == name) & self.calendar["traded"]]
        return table.reindex(pd.DatetimeIndex(traded["date"])).fillna(0.0)

    def drawdowns(self, name: str) -> pd.DataFrame:
        """Each fall from a peak, the deepest first: its `depth`, the dates of its `peak`, `trough`
        and `recovery` (NaT if it has not ended), and how many `periods` it lasted.
        """
        return spells.drawdown_spells(self.returns[self._known(name)], self.decisions[0])

    def calendar_returns(self, by: Literal["month", "year"] = "year") -> pd.DataFrame:
        """Net returns by month or by year. A period counts where it ends."""
        return spells.calendar_returns(self.returns, by)

    def attribution(self, name: str, by: Source = "factor") -> pd.DataFrame:
        """Dates × the parts of the net return, which add up to it.

        The holdings' excess return is split by `"leg"`, `"sector"` or `"factor"`, and what is left
        is `unclassified` or `specific`. Then come the `risk-free` rate, each kind of cost, what
        was `recovered` from write-offs, and the loss that `ruin` cut short. A part that is always
        zero is left out.
        """
        return attribution(self, name, by)

    def contributions(self, name: str, by: Source = "factor") -> pd.DataFrame:
        """Each part of `attribution`: its yearly `return`, and its `risk`, which add up to the
        strategy's yearly return and volatility.
        """
        return contributions(self.attribution(name, by), self.periods_per_year)

    def exposure(self, name: str, by: Trait = "leg") -> pd.DataFrame:
        """The holdings after each date, as fractions of wealth.

        By `"leg"`: `long`, `short`, the number of `positions`, `net`, `gross` and `frozen`. By
        `"sector"`: the net weight of each. For the last date of each month, by `"beta"`:
        Σ weight × past beta; by `"characteristic"`: Σ weight × rank, with ranks from −1 to 1.
        """
        return exposure(self, name, by)

    def signal(self, name: str) -> Signal:
        """How well its expected returns ranked the assets: their `information_coefficient` and
        `deciles` by date, their `decay`, and a `summary()`.
        """
        if (rows := self._rows("expected_returns", name)).empty:
            raise InputError(f"The result has no expected returns for {name!r}.")
        return Signal(rows)

    def risk(self, name: str) -> pd.DataFrame:
        """By date, the yearly volatility over the trailing year, or 24 periods if that is more:
        as its trader `forecast` it, and as `realised`. With a benchmark in its mandate, it is the
        tracking error.
        """
        return realised_risk(self, name)

    def member_weights(self, name: str) -> pd.DataFrame:
        """Decision dates × members, for an ensemble."""
        table = self._wide(self.shares, name, self.shares["strategy"].unique(), "member", "weight")
        return table.reindex(columns=self.settings["ensembles"][name]["members"])

    def record(self, name: str) -> pd.DataFrame:
        """Dates × κ: the excess return, before costs, that each κ's target earned."""
        return self._wide(self.records, name, self.kappa.columns, "kappa", "return")

    def trust(self, name: str) -> pd.DataFrame:
        """Decision dates × the forecast's `center` and `spread`: 0 is ignored, 1 taken as given."""
        return self._wide(self.trusts, name, self.trusts["strategy"].unique(), "part", "trust")

    def loadings(self, name: str) -> pd.DataFrame:
        """Assets × factors on the last decision date."""
        return self._factor_part(name, "loadings")

    def tilts(self, name: str) -> pd.DataFrame:
        """Characteristics × factors: how each factor's last portfolio correlates with each rank."""
        return self._factor_part(name, "tilts")

    def _factor_part(self, name: str, part: str) -> pd.DataFrame:
        owner = self.data["factors_under"].get(name)
        rows = self.factors[(self.factors["strategy"] == owner) & (self.factors["part"] == part)]
        if rows.empty:
            raise InputError(f"The result has no {part} for {name!r}.")
        table: pd.DataFrame = rows.pivot(index="name", columns="factor", values="value")
        return table.reindex(columns=rows["factor"].unique())

    def calibration(self, start: When | None = None, end: When | None = None) -> pd.DataFrame:
        """By strategy and level: the share of outcomes `below` the quantile, and the mean
        `pinball` loss; and both for the history's plain quantiles. Only predictive ones count.
        """
        rows = self._forecasts_for(start, end)
        rows = rows[rows["predictive"].astype(bool)].dropna(subset="outcome")
        scores = rows[["strategy", "level"]].copy()
        for suffix, column in {"": "quantile", "_historical": "historical"}.items():
            miss = rows["outcome"] - rows[column]
            scores[f"below{suffix}"] = miss < 0
            scores[f"pinball{suffix}"] = miss * (rows["level"] - (miss < 0))
        return scores.groupby(["strategy", "level"], sort=False).mean()

    def league(self, start: When | None = None, end: When | None = None) -> pd.DataFrame:
        """The strategies' forecasters, ranked among those on the same `factors`.

        `gain` is the share of the `pinball` loss saved against the history's plain quantiles
        (`baseline_pinball`), with a 95% interval and a `p_value`. Those `among_best` are the 90%
        model confidence set. `coverage` is of the stated `interval`, and `center_r_squared` is
        against the long-run mean. `factorsieve.score` measures against a moving volatility.
        """
        rows = self._forecasts_for(start, end)
        return league_table(rows, "historical", self.data["factors_under"])

    def _forecasts_for(self, start: When | None, end: When | None) -> pd.DataFrame:
        decided, earned = self.decisions, self.between(start, end).index
        return self.forecasts[
            self.forecasts["date"].isin(decided[decided.searchsorted(earned) - 1])
        ]

    def save(self, folder: str | PathLike[str], extra: Mapping[str, str] | None = None) -> None:
        """Write to a folder, whole or not at all, with any `extra` text files by name."""
        derived = {"summary": self.summary(), "cautions": self.cautions()}
        storage.save(Path(folder), vars(self) | derived, extra or {})

    @classmethod
    def load(cls, folder: str | PathLike[str]) -> "Result":
        """Read what `save` wrote. No code in the folder is run."""
        fields = migrated(*storage.load(Path(folder)))
        fields["repairs"] = repair_table(Repair(**row) for row in fields["repairs"])
        return cls(**fields)

    @staticmethod
    def _wide(
        table: pd.DataFrame, name: str, known: Iterable[str], columns: str, values: str
    ) -> pd.DataFrame:
        if name not in (names := list(known)):
            raise InputError(f"The result has no such table for {name!r}. {suggest(name, names)}")
        return table[table["strategy"] == name].pivot(index="date", columns=columns, values=values)

    def __repr__(self) -> str:
        return "\n".join([self.summary().round(3).to_string(), *self.cautions()])

    def _repr_html_(self) -> str:
        notes = "".join(f"<p>{escape(caution)}</p>" for caution in self.cautions())
        return self.summary().round(3).to_html() + notes
