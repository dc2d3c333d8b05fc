"""One day's orders, and the folder that keeps a log of them all."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from factorsieve.errors import InputError
from factorsieve.results.storage import (
    FORMAT_VERSION,
    as_text,
    check_absent,
    folder_lock,
    write_whole,
)

ORDERS, LOG = "orders.csv", "decisions.jsonl"
DECISION_FILES = (ORDERS, LOG)
"""The files that `decide` writes."""
_DIGITS = 8


@dataclass(frozen=True, eq=False, repr=False)
class Decision:
    """What a strategy would trade today, from the holdings that it was given."""

    date: pd.Timestamp
    """The data's last date, on which the decision rests."""
    strategy: str
    orders: pd.DataFrame
    """A row for each `asset` to trade, sales first: signed `shares`, `price`, `value`, estimated
    `cost`, the `current`, `target` and `final` weight, and the reasons: `expected_return`,
    `volatility`, `drivers` and the `limit` that binds."""
    target: "pd.Series[float]"
    """The trader's weights before rounding, frozen positions included."""
    weights: "pd.Series[float]"
    """The weights once the orders are filled."""
    limits: pd.DataFrame
    """Each limit's `value` at those weights, its `low` and `high`, and its `state`."""
    wealth: float
    cash: float
    """What is left after the orders and their estimated cost."""
    notes: list[str]
    """Whatever a person should read before placing the orders."""
    settings: dict[str, Any]
    digests: list[str]
    """For each date, a digest of the data that was known by then."""

    def save(self, folder: str | PathLike[str]) -> None:
        """Add it to the folder's log, and then replace `orders.csv`, whole or not at all."""
        folder, texts = Path(folder), self.orders.select_dtypes(exclude="number").map(as_text)
        entry = {
            "format_version": FORMAT_VERSION,
            "made": datetime.now(UTC).isoformat(timespec="seconds"),
            "date": f"{self.date:%F}",
            "strategy": self.strategy,
            "fingerprint": self.digests[-1],
            "settings": self.settings,
            "notes": self.notes,
            **json.loads(pd.Series({"wealth": self.wealth, "cash": self.cash}).to_json()),
            "orders": json.loads(self.orders.to_json(orient="records", double_precision=15)),
            "weights": self.weights.to_dict(),
            "history": "".join(digest[:_DIGITS] for digest in self.digests),
        }
        with folder_lock(folder):
            check_decision_folder(folder)
            folder.mkdir(parents=True, exist_ok=True)
            with (folder / LOG).open("ab+") as log:
                log.seek(max(log.tell() - 1, 0))
                opening = b"" if log.read(1) in (b"", b"\n") else b"\n"  # after a torn line
                log.write(opening + json.dumps(entry, default=str).encode() + b"\n")
                log.flush()
                os.fsync(log.fileno())
            table = self.orders.assign(**texts).to_csv(index=False, lineterminator="\n")
            write_whole(folder / ORDERS, table)

    def __repr__(self) -> str:
        trades = self.orders["final"] - self.orders["current"]
        lines = [
            f"{self.strategy!r} on {self.date:%F}: {(trades > 0).sum()} purchases and "
            f"{(trades < 0).sum()} sales, {trades.abs().sum():.1%} of wealth in all."
        ]
        if pd.notna(self.wealth):
            lines.append(
                f"Wealth is {self.wealth:,.2f}. The orders cost about "
                f"{self.orders['cost'].sum():,.2f}, and leave {self.cash:,.2f} in cash."
            )
        if len(binding := self.limits.index[self.limits["state"] == "binding"]):
            lines.append(f"At their limits: {', '.join(binding)}.")
        return "\n".join(lines + self.notes)


def check_decision_folder(folder: Path) -> None:
    """Refuse a folder in which saving would replace a file that is not from a decision."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, so it cannot hold the orders. Name a folder.")
    if not (folder / LOG).exists():
        check_absent(folder, [ORDERS])


def logged_history(folder: Path) -> list[str]:
    """The start of each date's digest, as the log's last whole entry has them."""
    lines = (folder / LOG).read_bytes().splitlines() if (folder / LOG).is_file() else []
    for line in reversed(lines):
        with suppress(ValueError, KeyError, TypeError):
            text = json.loads(line)["history"]
            return [text[i : i + _DIGITS] for i in range(0, len(text), _DIGITS)]
    return []


def first_revised(earlier: list[str], digests: list[str]) -> int | None:
    """The first date whose data is not what it was, among those that both have."""
    pairs = enumerate(zip(earlier, digests, strict=False))
    return next((t for t, (old, new) in pairs if not new.startswith(old)), None)
