"""How the data was read, for a person to check before trusting a run."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from factorsieve import Floats, InputError
from factorsieve.results import as_text
from factorsieve_adapters.reading.inputs import paths_in
from factorsieve_adapters.reading.loading import Described, Reading, load

_SHOWN = 5
_TIMING = {
    "returns": "each return was earned in the period that ends on its row's date",
    "forward_returns": "each return is earned in the period after its row's date",
    "prices": "returns are the changes between successive periods' prices",
}


class Inspection:
    """The data as it was read. Printed, it is the text of `factorsieve inspect`."""

    def __init__(self, reading: Reading, paths: Iterable[Path] = ()) -> None:
        self._market, self._inputs = reading
        self._paths = list(paths)

    @property
    def returns(self) -> pd.DataFrame:
        """Total returns by the end of the period earned, with the assets in the file's order."""
        market, order = self._market, self._inputs.rows.assets.categories
        values = market.returns if self._inputs.rows.kind == "prices" else market.payoffs
        table = pd.DataFrame(values, market.dates, market.names)[market.earned]
        return table[order[order.isin(market.names)]]

    def write_returns(self, path: str | PathLike[str], keep: Iterable[Path] = ()) -> None:
        """Save `returns` as CSV, with names that a spreadsheet will not run.

        It refuses to replace a file that the data came from, or one of those to `keep`.
        """
        target = Path(path).expanduser().resolve()
        for each in filter(Path.exists, [*self._paths, *keep]):
            if any(place.exists() and place.samefile(each) for place in (target, *target.parents)):
                raise InputError(f"{path} would change the input {each}. Choose another name.")
        table = self.returns.rename(columns=as_text)
        table.to_csv(path, date_format="%Y-%m-%d", float_format="%.12g", lineterminator="\n")

    def __repr__(self) -> str:
        facts = self._overview() | self._coverage() | self._extremes() | self._columns()
        facts["repairs"] = "\n".join(
            f"{repair.times:,} × {repair.message}" + f" ({repair.date})" * bool(repair.date)
            for repair in self._market.repairs
        )
        indent = "\n" + " " * 20
        return "\n".join(
            f"{name:<20}" + indent.join(map(_printable, (text or "none").split("\n")))
            for name, text in facts.items()
        )

    def _overview(self) -> dict[str, str]:
        market, layout = self._market, self._inputs.layout
        dates, frequency = market.dates[market.earned], market.frequency
        facts = {"file": layout.place.removesuffix(":") or "a frame"}
        facts["layout"] = "long" if layout.asset else "wide, a column per asset"
        facts["frequency"] = f"{frequency.name}, {frequency.per_year} periods a year"
        facts["timing"] = f"{layout.kind}: {_TIMING[layout.kind]}"
        if layout.lagged:
            facts["timing"] += "\ncharacteristics were known a period before their row's date"
        if layout.lag:
            facts["timing"] += f"\nperiods until characteristics are published: {layout.lag}"
        sort = "excess" if self._inputs.excess else "total"
        facts["returns"] = f"{sort}, {len(dates):,} periods, {dates[0]:%F} to {dates[-1]:%F}"
        facts["risk-free rate"] = self._series(market.risk_free) if market.risk_free.any() else ""
        facts["benchmark"] = "" if market.benchmark is None else self._series(market.benchmark)
        facts["factors"] = "\n".join(
            f"{name}: {self._series(values)}"
            for name, values in zip(market.observed_names, market.observed.T, strict=True)
        )
        facts["covariates"] = "\n".join(
            f"{name}: {each.dating.frequency.name if each.dating.frequency else 'uneven'}, known "
            f"{each.dating.known[0]:%F} to {each.dating.known[-1]:%F}, lag {each.lag}"
            for name, each in self._inputs.covariates.items()
        )
        return facts

    def _series(self, values: Floats) -> str:
        market = self._market
        if not (known := market.earned & ~np.isnan(values)).any():
            return "covers none of the periods"
        dates, yearly = market.dates[known], values[known].mean() * market.frequency.per_year
        return (
            f"{yearly:.2%} a year on average; covers {known.sum():,} of {market.earned.sum():,} "
            f"periods, {dates[0]:%F} to {dates[-1]:%F}"
        )

    def _coverage(self) -> dict[str, str]:
        market = self._market
        known, dates = ~np.isnan(market.returns[market.earned]), market.dates[market.earned]
        counts = known.sum(axis=1)
        begun = np.maximum.accumulate(known)
        lasting = np.maximum.accumulate(known[::-1])[::-1]
        gaps = (begun & lasting & ~known).sum(axis=0)
        worst = [i for i in np.argsort(-gaps, kind="stable")[:_SHOWN] if gaps[i]]
        entries, exits = (begun[-1] & ~begun[0]).sum(), (begun[-1] & ~lasting[-1]).sum()
        biased = "; no asset ever leaves, so the data may hold survivors only"
        return {
            "assets": f"{len(market.names):,}: {_listing(market.names, _SHOWN)}",
            "assets per period": f"least {counts.min():,} ({dates[counts.argmin()]:%F}), median "
            f"{np.median(counts):,.0f}, most {counts.max():,} ({dates[counts.argmax()]:%F})",
            "gaps": f"{gaps.sum():,} missing within an asset's life; most in "
            + ", ".join(f"{market.names[i]} ({gaps[i]})" for i in worst)
            if worst
            else "",
            "halts": f"{market.halted.sum():,} rows cannot be traded" * bool(market.halted.any()),
            "delistings": f"{market.delisted.sum():,}" * bool(market.delisted.any()),
            "members": f"{market.member.mean():.0%} of rows" * bool(self._inputs.members),
            "entries and exits": f"{entries:,} enter after the start, {exits:,} exit before the end"
            + biased * bool(not exits and len(market.names) >= 100),
        }

    def _extremes(self) -> dict[str, str]:
        market = self._market
        t, n = np.nonzero(~np.isnan(market.returns))
        values = pd.Series(market.returns[t, n])
        ends = {"highest": values.nlargest(_SHOWN), "lowest": values.nsmallest(_SHOWN)}
        return {
            f"{side} returns": "\n".join(
                f"{values[i]:+.1%}  {market.dates[t[i]]:%F}  {market.names[n[i]]}"
                for i in extreme.index
            )
            for side, extreme in ends.items()
        }

    def _columns(self) -> dict[str, str]:
        market, reading = self._market, self._inputs
        missing = [np.isnan(market.column(name)).mean() for name in market.characteristic_names]
        described = [
            f"{name} ({share:.0%} missing)" if share >= 0.005 else name
            for name, share in zip(market.characteristic_names, missing, strict=True)
        ]
        roles = {role: name or "the nameless column" for role, name in reading.notes.items()}
        used = {*reading.notes.values(), *market.characteristic_names, *market.attributes}
        used |= set() if reading.layout.asset else set(market.names)
        return {
            "columns used": "\n".join(f"{role}: {name}" for role, name in roles.items()),
            "characteristics": _listing(described),
            "attributes": _listing(market.attributes),
            "columns ignored": _listing(name for name in reading.columns if name not in used),
        }


def inspect_data(path: Described, **settings: Any) -> Inspection:
    """Read data with the arguments of `read_panel`, and describe it."""
    return Inspection(load(path, **settings), paths_in({"path": path} | settings))


def _printable(text: str) -> str:
    """A name from a file must not be able to steer the terminal."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def _listing(names: Iterable[str], most: int = 500) -> str:
    names = list(names)
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)
