"""The report's tables, as text."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise

import numpy as np
import pandas as pd

from factorsieve import InputError, Result, risk_table
from factorsieve.data import FREQUENCIES, When
from factorsieve.engine import BENCHMARK
from factorsieve.results import break_even_costs
from factorsieve.results import performance as metrics_of
from factorsieve_adapters.report.layout import Fold, Table
from factorsieve_adapters.report.lineup import best_first
from factorsieve_adapters.report.verdict import Evidence
from factorsieve_adapters.report.wording import number

_METRICS = {
    "sharpe": ("Sharpe", ".2f"),
    "annual_return": ("return", ".1%"),
    "volatility": ("volatility", ".1%"),
    "cagr": ("CAGR", ".1%"),
    "total_return": ("total", ",.1%"),
    "sortino": ("Sortino", ".2f"),
    "omega": ("Omega", ".2f"),
    "max_drawdown": ("drawdown", ".1%"),
    "beta": ("beta", ".2f"),
    "alpha": ("alpha", ".1%"),
    "turnover": ("turnover", ".2f"),
}


def verdict(evidence: Evidence) -> Table:
    """Every strategy, best first: its interval, and its test against each baseline."""
    low_risk, names = evidence.low_risk, best_first(evidence.result)
    form, rows = ".2%" if low_risk else ".2f", []
    for name, (estimate, *ends) in zip(names, evidence.levels(names).to_numpy(), strict=True):
        interval = " to ".join(number(end, form) for end in ends) if np.isfinite(ends[0]) else "–"
        cells = [name, number(estimate, form), interval]
        for tests in evidence.against.values():
            if name not in tests.index or tests["finding"][name] == "not tested":
                cells.append("–")
                continue
            gap = tests["estimate"][name]
            size = number(np.expm1(gap / 2), "+.0%") if low_risk else number(gap, "+.2f")
            p = "p < 0.001" if tests["holm"][name] < 0.001 else f"p = {tests['holm'][name]:.3f}"
            cells.append(f"{tests['finding'][name]} ({size}, {p})")
        rows.append(cells)
    rivals = [f"against {name}" for name in evidence.against]
    return Table("", ["strategy", evidence.measure, "95% interval", *rivals], rows)


def performance(result: Result, *, gross: bool) -> Table:
    """Every metric of every strategy, and of any benchmark."""
    summary = result.summary(gross=gross)
    if BENCHMARK in result.market:
        index, risk_free = result.market[BENCHMARK], result.market["risk_free"]
        row = metrics_of(index, result.periods_per_year, risk_free)
        summary.loc[BENCHMARK] = pd.Series(row)
    return Table.of("Before costs" if gross else "Net of costs", summary, _METRICS)


def risk(evidence: Evidence) -> Table:
    """Huynh and Lenhard's columns, with stars for the test against the first baseline."""
    baseline = next(iter(evidence.baselines), None)
    table = risk_table(
        {"": evidence.result},
        baseline,
        block_size=evidence.block_size,
        resamples=evidence.resamples,
    ).droplevel(0, axis=1)
    title = f"Stars: the variance differs from that of {baseline}" if baseline else ""
    return Table(
        title, ["strategy", "SD, %", "rank", "Sharpe"], table.reset_index().to_numpy().tolist()
    )


def controls(comparison: pd.DataFrame) -> Table:
    """The rows of `Result.controls`."""
    columns = {
        "sharpe": _METRICS["sharpe"],
        "random_sharpe": ("random, median", ".2f"),
        "p_value": ("p", ".3f"),
        "all_sharpe": ("all factors", ".2f"),
        "all_p_value": ("p", ".3f"),
        "volatility_sharpe": ("by volatility", ".2f"),
        "volatility_p_value": ("p", ".3f"),
        "turnover": _METRICS["turnover"],
        "random_turnover": ("random turnover", ".2f"),
    }
    return Table.of("Net Sharpe ratios", comparison, columns)


def r_squared(result: Result) -> Table:
    """Each strategy's out-of-sample R²."""
    columns = {
        "total": ("total R²", ".1%"),
        "predictive": ("predictive R²", ".2%"),
        "observations": ("returns scored", ",.0f"),
    }
    return Table.of("", result.r_squared(), columns)


def alphas(result: Result) -> Table:
    """Yearly net alpha and its t-statistic, as each observed factor is added."""
    table = result.alphas()
    cells = [
        f"{number(alpha, '.1%')} ({number(t, '.1f')})"
        for alpha, t in table[["alpha", "t_statistic"]].to_numpy()
    ]
    rows = np.column_stack(
        [result.returns.columns, np.reshape(cells, (result.returns.shape[1], -1))]
    )
    first, *rest = result.observed.columns
    return Table("", ["strategy", first, *(f"+ {name}" for name in rest)], rows.tolist())


def check_splits(
    splits: Iterable[When], start: When | None = None, end: When | None = None
) -> None:
    """Refuse a split that is no date, or that is not after `start` and up to `end`."""
    for split in splits:
        day = _period(split).start_time
        if (start and day <= _period(start).start_time) or (end and day > _period(end).end_time):
            raise InputError(_outside(split, start, end or "the end of the data"))


def _period(when: When) -> pd.Period:
    with suppress(ValueError):
        if isinstance(period := pd.Period(str(when)), pd.Period):
            return period
    raise InputError(f"{when!r} is not a date. Write it as 2018, 2018-02 or 2018-02-28.")


def _outside(split: When, start: object, end: object) -> str:
    return f"The split {split} is outside the test. Choose a date after {start}, up to {end}."


def sub_periods(result: Result, splits: Sequence[When]) -> list[Table]:
    """The main net metrics between the splits or, without any, in the halves of a long test."""
    check_splits(splits)
    dates, frequency = pd.DatetimeIndex(result.returns.index), FREQUENCIES[result.data["frequency"]]
    cuts = {frequency.between(dates, split, None).start: split for split in splits}
    for cut in {0, len(dates)} & cuts.keys():
        raise InputError(_outside(cuts[cut], dates[0].date(), dates[-1].date()))
    if not cuts and len(dates) < 2 * max(result.periods_per_year, 12):
        return []
    columns = {k: _METRICS[k] for k in ("sharpe", "annual_return", "volatility", "max_drawdown")}
    spans = pairwise([0, *sorted(cuts or [len(dates) // 2]), len(dates)])
    edges = [(f"{dates[first]:%F}", f"{dates[last - 1]:%F}") for first, last in spans]
    return [Table.of(" to ".join(edge), result.summary(*edge), columns) for edge in edges]


def pinball(result: Result) -> Table:
    """Each predictive forecaster's mean pinball loss beside that of historical quantiles."""
    scores = result.calibration().groupby("strategy", sort=False).mean()
    scores["change"] = scores["pinball"] / scores["pinball_historical"] - 1
    columns = {
        "pinball": ("forecast", ".3%"),
        "pinball_historical": ("historical", ".3%"),
        "change": ("difference", "+.1%"),
    }
    return Table.of("Pinball loss, lower is better", scores, columns)


def make_up(result: Result, strategy: str) -> Fold:
    """Each factor's three strongest tilts and three largest positions."""
    factors, owner, header = result.factors, result.data["factors_under"][strategy], ["factor"]
    cells: dict[str, list[str]] = {}
    parts = {"tilts": ("strongest tilts", "+.2f"), "portfolios": ("largest positions", "+.1%")}
    for part, (label, form) in parts.items():
        rows = factors[(factors["strategy"] == owner) & (factors["part"] == part)]
        names, values = rows["name"].array, rows["value"].to_numpy()
        codes, labels = rows["factor"].factorize()
        header += [label] if len(rows) else []
        for code, factor in enumerate(labels):
            own = np.flatnonzero(codes == code)
            largest = own[np.argsort(-np.abs(values[own]))[:3]]
            texts = [f"{names[i]}\xa0{number(values[i], form)}" for i in largest]
            cells.setdefault(factor, []).append(", ".join(texts))
    lines = [[factor, *texts] for factor, texts in cells.items()]
    return Fold(f"{strategy}: factor by factor", [[Table("", header, lines, prose=True)]])


def costs(result: Result) -> Table:
    """Turnover, what it cost, and the cost at which no profit is left."""
    year = result.periods_per_year
    table = {
        "turnover": result.turnover.mean(),
        "drag": (result.gross_returns - result.returns).mean() * year,
        "limit": break_even_costs(result),
    }
    columns = {
        "turnover": _METRICS["turnover"],
        "drag": ("cost a year", ".2%"),
        "limit": ("break-even, bp", ",.0f"),
    }
    return Table.of("", pd.DataFrame(table), columns)


def trades(strategy: str, rows: pd.DataFrame, *, folded: bool, count: int = 15) -> Fold:
    """One strategy's largest trades, under a line that sums up its portfolio."""
    target = rows["target"]
    title = (
        f"{strategy}: {(target > 0).sum()} long ({target.clip(lower=0).sum():.0%}) and "
        f"{(target < 0).sum()} short ({target.clip(upper=0).abs().sum():.0%}), "
        f"after trading {rows['trade'].abs().sum():.0%} of wealth"
    )
    columns = {"current": ("now", ".2%"), "target": ("target", ".2%"), "trade": ("trade", "+.2%")}
    table = Table.of("", rows.head(count).set_index("asset"), columns, "asset")
    return Fold(title, [[table]], not folded, strategy)


def repairs(result: Result) -> Table:
    """Every sort of repair: whose it was, how often it was made and when."""
    rows = []
    grouped = result.repairs.fillna("").groupby(["strategy", "source", "message"], sort=False)
    for (strategy, source, message), each in grouped:
        dates = sorted(set(each["date"]) - {""})
        when = ", ".join(dates) if len(dates) < 3 else f"{dates[0]} to {dates[-1]}"
        times = f"{each['times'].sum():,}"
        rows.append([str(strategy or "the data"), str(message), times, when, str(source)])
    return Table("", ["strategy", "what happened", "times", "when", "source"], rows, prose=True)


def settings(title: str, values: Mapping[str, object]) -> Fold:
    """Settings by name, each on one line."""
    rows = [[name, _spelt(value)] for name, value in values.items()]
    return Fold(title, [[Table("", [], rows, prose=True)]])


def _spelt(value: object) -> str:
    if isinstance(value, Mapping):
        pairs = [f"{key} = {_spelt(each)}" for key, each in value.items() if key != "use"]
        return f"{value.get('use', '')}({', '.join(pairs)})".removesuffix("()")
    return "unset" if value is None else str(value)
