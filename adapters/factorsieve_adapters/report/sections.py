"""What the report says, in its order. A section with nothing to show is left out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from factorsieve import Result
from factorsieve.data import When
from factorsieve_adapters.report import figures, selection, tables
from factorsieve_adapters.report.figure import Figure
from factorsieve_adapters.report.lineup import aiming_at, best_first, seeks_low_risk, shown, using
from factorsieve_adapters.report.tables import Table
from factorsieve_adapters.report.trading import next_trades
from factorsieve_adapters.report.verdict import Evidence, listed

TRADES_FILE = "trades.csv"
_MOST_FITS = 4


@dataclass(frozen=True)
class Section:
    """A heading, a note on how to read what follows, and rows of exhibits side by side."""

    title: str
    note: str
    rows: Sequence[Sequence[Figure | Table]]
    findings: Sequence[str] = field(default_factory=list)
    warnings: Sequence[str] = field(default_factory=list)


def sections(
    result: Result,
    trades: pd.DataFrame,
    holdings: "pd.Series[float] | None",
    splits: Sequence[When],
) -> list[Section]:
    """Every section that applies to a result."""
    evidence, names = Evidence(result, seeks_low_risk(result)), shown(result)
    every = [
        *_performance(evidence, names, splits),
        *_controls(result, names),
        *_selection(result, names),
        *_explanation(result, names),
        *_factors(result, names),
        *_trading(result, names, trades, holdings),
        *_provenance(result),
    ]
    every = [replace(each, rows=[row for row in each.rows if row]) for each in every]
    return [section for section in every if section.rows or section.findings]


def _performance(evidence: Evidence, names: list[str], splits: Sequence[When]) -> Iterator[Section]:
    result = evidence.result
    pictures = [figures.intervals_of(evidence, names), figures.cumulative_returns(result, names)]
    yield Section(
        "Verdict", evidence.method(), [pictures, [tables.verdict(evidence)]], evidence.sentences()
    )
    several = len(names) > 1 or "benchmark" in result.market
    yield Section(
        "Performance",
        "All but the total return, the drawdown and the turnover per period are annualised. "
        "Sharpe, Sortino, Omega, beta and alpha use returns over the risk-free rate, which is zero "
        "unless the data gave one. The first and last calendar years may be parts of years.",
        [
            [tables.performance(result, gross=False)],
            [tables.performance(result, gross=True)],
            [figures.drawdowns(result, names), *[figures.correlations(result, names)] * several],
            [figures.yearly_returns(result, names)],
        ],
    )
    if aiming_at(result, "risk"):
        yield Section(
            "Risk",
            "SD is the yearly standard deviation of net returns. One, two and three stars mark a "
            "difference in variance at 10%, 5% and 1%, after Holm's correction.",
            [[tables.risk(evidence if evidence.low_risk else Evidence(result, True))]],
        )
    if len(result.observed.columns):
        yield Section(
            "Alphas",
            "Yearly net alpha, and in brackets its Newey–West t-statistic, as each factor joins "
            "those to its left.",
            [[tables.alphas(result)]],
        )
    yield Section("Sub-periods", "Net of costs.", [tables.sub_periods(result, splits)])


def _controls(result: Result, names: list[str]) -> Iterator[Section]:
    title = "Did selection help?"
    if len(result.control_returns):
        comparison = result.controls()
        drawn = comparison[comparison.index.isin(names)]
        pictures = [figures.controls_of(drawn, name) for name in drawn.index]
        rows: list[Sequence[Figure | Table]] = [[tables.controls(comparison)], pictures]
        yield Section(title, selection.METHOD, rows, selection.sentences(result, drawn))
    elif result.data["selecting"]:
        yield Section(title, "", [], [selection.SWITCHED_OFF])


def _selection(result: Result, names: list[str]) -> Iterator[Section]:
    candidates = result.records.groupby("strategy")["kappa"].nunique()
    choosing = [name for name in names if candidates.get(name, 0) > 1]
    if choosing:
        chosen = replace(result, kappa=result.kappa[choosing])
        yield Section(
            "How many factors",
            "In a chart of risk and return, each point is what holding the first κ factors "
            "throughout would have earned in a year, before costs. The best is known only in "
            "hindsight.",
            [
                [figures.kappa_path(chosen, names)],
                [figures.frontier(result, name) for name in choosing],
            ],
        )
    mixes = [name for name in names if name in result.settings["ensembles"]]
    yield Section("Ensembles", "", [[figures.ensemble_weights(result, name) for name in mixes]])
    own = replace(result, forecasts=result.forecasts[result.forecasts["strategy"].isin(names)])
    forecasting, unselective = (
        set(own.forecasts["strategy"].unique()),
        using(own, "selector", "all"),
    )
    ranked = [name for name in names if name in forecasting and name not in unselective]
    yield Section(
        "Uncertainty",
        "The mean distance of a factor's forecast quantiles from their centre; darker is less "
        "certain. Latent factors change at each refit, so a row is not one portfolio throughout. "
        "A bootstrap's quantiles are of the mean return, and so are narrower than the others.",
        [[figures.uncertainty(own, name) for name in ranked]],
    )
    if (pinball := tables.pinball(own)).rows:
        yield Section(
            "Forecast quality",
            "A calibrated forecast lies on the diagonal. “Historical” is the plain quantile of "
            "the factor's past, which a forecaster should beat. Forecasters with different levels "
            "have losses that cannot be compared. A bootstrap describes the mean and not the next "
            "return, so it is not scored.",
            [[pinball], [figures.calibration(own, name) for name, *_ in pinball.rows]],
        )


def _explanation(result: Result, names: list[str]) -> Iterator[Section]:
    if result.squares.empty:
        return
    owners, ranked = result.data["factors_under"], set(result.importances["strategy"])
    fits = [fit for fit in dict.fromkeys(map(owners.get, names)) if fit in ranked]
    yield Section(
        "What the factors explain",
        "Out of sample: each date's loadings meet the next period's excess returns. Total R² uses "
        "the factor returns that then came about, and predictive R² their past mean. A "
        "characteristic's importance is the fall in total R², on a sample of the assets, when its "
        "rank is set to 0 in the loadings. Strategies that share a fit share these figures.",
        [[tables.r_squared(result)], [figures.importance(result, f) for f in fits[:_MOST_FITS]]],
    )


def _factors(result: Result, names: list[str]) -> Iterator[Section]:
    owners = result.data["factors_under"]
    # A managed factor is one characteristic by construction, and needs no explaining.
    users = [n for n in names if n in owners and n not in using(result, "generator", "managed")]
    risk_models = aiming_at(result, "risk")
    wide: list[list[Figure | Table]] = []
    pictures, sharing = [], ""
    for fit in list(dict.fromkeys(owners[name] for name in users))[:_MOST_FITS]:
        # A fit's rows lie together, and a slice of so large a table saves copying it.
        rows = np.flatnonzero(result.factors["strategy"] == fit)
        if not len(rows):
            continue
        own = replace(result, factors=result.factors.iloc[rows[0] : rows[-1] + 1])
        parts, sharers = own.factors["part"].unique(), [n for n in users if owners[n] == fit]
        if "loadings" in parts and ("tilts" not in parts or set(sharers) & set(risk_models)):
            pictures.append(figures.loadings(own, sharers[0]))
        if "tilts" in parts and not set(sharers) <= set(risk_models):
            wide.append([figures.tilts(own, sharers[0])])
        if "portfolios" in parts:
            wide.append([tables.make_up(own, sharers[0])])
        if len(sharers) > 1:
            sharing += f" {listed(sharers)} share their factors."
    yield Section(
        "What the factors are",
        "As fitted on the last decision date. A tilt is the correlation of a factor's weights "
        f"with the ranks of a characteristic. A latent factor's sign is arbitrary.{sharing}",
        [pictures, *wide],
    )


def _trading(
    result: Result, names: list[str], trades: pd.DataFrame, holdings: "pd.Series[float] | None"
) -> Iterator[Section]:
    yield Section(
        "Costs",
        "Turnover is the sum of the trades' sizes in a period, as a fraction of wealth. At the "
        "break-even cost the mean return falls to the risk-free rate; a dash means that there was "
        "no profit before costs. Borrowing fees and market impact are not modelled.",
        [[tables.costs(result), figures.turnover(result, names)]],
    )
    date, warnings = f"{result.decisions[-1]:%F}", []
    if not (live := next_trades(result)["live"].any()):
        warnings.append(
            f"This is not a live portfolio: it was decided on {date}, and the return that followed "
            "is already in the data. For a live one, run to the end of data that reaches today, "
            "with any forward returns of the last date left blank."
        )
    if holdings is not None:
        strangers = holdings.index.difference(pd.Index(result.positions["asset"].unique()))
        if len(strangers := strangers.difference(result.assets.index)):
            warnings.append(
                f"The result does not know {len(strangers)} of your {len(holdings)} holdings, such "
                f"as {strangers[0]}, so the trades close them. Check how they are spelt."
            )
    origin = "each strategy's own holdings, drifted" if holdings is None else "your holdings"
    order = [name for name in best_first(result) if name in names]
    yield Section(
        "Next portfolio" if live else "Last portfolio",
        f"Decided on {date}. These are the largest trades from {origin}. A saved run has every "
        f"position and trade in {TRADES_FILE}.",
        [
            [tables.trades(name, trades[trades["strategy"] == name], folded=name != order[0])]
            for name in order
        ],
        warnings=warnings,
    )


def _provenance(result: Result) -> Iterator[Section]:
    if result.repairs.empty:
        yield Section("Repairs", "", [], ["No repair or fallback was needed."])
    else:
        note = "Every repair and fallback. A saved run lists each date in run.json."
        yield Section("Repairs", note, [[tables.repairs(result)]])
    groups = dict(result.settings)
    strategies = groups.pop("strategies") | groups.pop("ensembles")
    groups["data"] = groups.get("data", {}) | {"fingerprint": result.data["fingerprint"]}
    titled = [*groups.items(), ("versions", result.versions)]
    if len(strategies) > len(shown(result)):
        titled.append(("strategies", strategies))
    else:
        titled += [(f"strategy {name}", parts) for name, parts in strategies.items()]
    yield Section("Settings", "", [[tables.settings(title, values)] for title, values in titled])
