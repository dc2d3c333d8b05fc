"""Brings the fields of a result that was saved in an earlier format up to date."""

from typing import Any

import numpy as np
import pandas as pd

from factorsieve.contracts.weights import drifted
from factorsieve.data.market import BENCHMARK_ASSET
from factorsieve.results.long_tables import stacked

_GOALS = {"min_variance": "risk", "equal_weight": "index", "value_weight": "index"}
_FACTOR_KINDS = {"managed": "named", "observed": "observed"}


def migrated(fields: dict[str, Any], version: int) -> dict[str, Any]:
    """The fields as today's format has them."""
    return _from_format_1(fields) if version == 1 else fields


def _from_format_1(fields: dict[str, Any]) -> dict[str, Any]:
    """Every strategy traded on every date, at one rate, and sold an asset whose rows stopped."""
    net, gross, positions = fields["returns"], fields["gross_returns"], fields["positions"]
    decided, settings = fields["kappa"].index, fields["settings"]
    events = pd.MultiIndex.from_product([net.columns, decided], names=["strategy", "date"])
    calendar = events.swaplevel().to_frame(index=False).assign(decided=True, traded=True)
    ledger = stacked(gross - net, "date", "strategy", "spread")[["date", "strategy", "spread"]]
    ledger = ledger.assign(impact=0.0, borrow=0.0, recovered=0.0, frozen=0.0, assumed=np.nan)

    paid = positions.dropna()
    paid = paid.assign(end=net.index[net.index.searchsorted(paid["date"], "right")])
    last = paid[paid["end"].isin(net.loc[: decided[-1]].index[-1:])]
    outcome = gross.where(net > -1).reindex(last["end"].unique()).max()[last["strategy"]]
    weights = drifted(*(each.to_numpy() for each in (last["weight"], last["return"], outcome)))

    rows = [paid[["end", "asset", "return"]].rename(columns={"end": "date"})]
    quotes = pd.concat([*rows, positions[["date", "asset"]]]).drop_duplicates(["date", "asset"])
    quotes = quotes[quotes["asset"] != BENCHMARK_ASSET].sort_values(["date", "asset"])
    quotes = quotes.assign(tradable=True, shortable=True, halted=False, delisted=False)
    quotes = quotes.reset_index(drop=True)

    allocators = {name: each.get("allocator") for name, each in settings["strategies"].items()}
    data = fields["data"] | {
        "live": bool(decided[-1] >= net.index[-1]) and settings["backtest"]["end"] is None,
        "factor_kinds": {
            name: _FACTOR_KINDS.get(each["generator"]["use"], "latent")
            for name, each in settings["strategies"].items()
            if each.get("generator")
        },
        "goals": {n: _GOALS.get(each["use"], "return") for n, each in allocators.items() if each},
    }
    return fields | {
        "calendar": calendar,
        "ledger": ledger,
        "last_holdings": last[["strategy", "asset"]].assign(weight=weights).dropna(),
        "quotes": quotes[fields["quotes"].columns],
        "data": data,
    }
