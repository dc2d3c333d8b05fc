"""The audit reaches back through the reader."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from factorsieve import Strategy
from factorsieve.data import characteristics
from factorsieve_adapters import Experiment
from factorsieve_adapters.cli import main
from factorsieve_adapters.reading import assembling
from factorsieve_adapters.reading.loading import load
from factorsieve_adapters.reading.shaping import from_returns, joining
from factorsieve_adapters.reading.varying import leaks

DAYS = pd.bdate_range("2019-01-01", "2020-06-30", name="date")
CALENDARS = {
    "daily": DAYS,
    "fridays": DAYS[DAYS.day_of_week == 4],
    "last trading days": pd.date_range("2018", "2020-07", freq="BME", name="date"),
    "the fifteenth": pd.date_range("2018", "2020-07", freq="MS", name="date")
    + pd.Timedelta(days=14),
    "the first": pd.date_range("2018", "2020-07", freq="MS", name="date"),
}


def noise(rng, dates, *columns, gaps=0.0):
    index = pd.MultiIndex.from_product([dates, list("ABCDEF")], names=["date", "id"])
    table = pd.DataFrame(rng.normal(0, 0.02, (len(index), len(columns))), index, columns)
    return table[(rng.random(len(index)) >= gaps) | (np.arange(len(index)) % 6 == 0)].reset_index()


def files(calendar, kind, seed=0, second="month ends", gaps=0.1):
    rng = np.random.default_rng(seed)
    main = noise(rng, CALENDARS[calendar], "r", "own", gaps=gaps)
    main["open"] = rng.random(len(main)) > gaps
    if kind == "prices":
        main["r"] = 50 * (1 + main["r"]).groupby(main["id"]).cumprod()
    dates = {
        "month ends": pd.date_range("2018", "2020-07", freq="ME"),
        "first days": pd.date_range("2018", "2020-07", freq="MS"),
        "announcements": DAYS[np.sort(rng.choice(len(DAYS), 9, replace=False))],
    }[second]
    long_days = pd.bdate_range("2017-11", "2020-09")
    index = pd.Series(rng.normal(0, 0.01, len(long_days)), long_days).sample(
        frac=0.95, random_state=0
    )
    spells = [
        ("A", "2018-01-01", None),
        ("B", "2019-03-20", "2019-11-05"),
        ("C", "2019-10-09", None),
    ]
    return {
        "path": main,
        "kind": kind,
        "asset": "id",
        "value": "r",
        "tradable": "open",
        "characteristics_file": noise(rng, dates, "book", gaps=gaps),
        "covariates": {"path": pd.DataFrame({"x": rng.random(len(dates))}, dates), "lag": 1},
        "members": pd.DataFrame(
            [*spells, *((n, None, None) for n in "DEF")], columns=["id", "start", "end"]
        ),
        "benchmark": index,
        "risk_free": {"path": index.abs(), "kind": "yields"},
        "derive": ["reversal", "momentum_6"],
    }


@settings(max_examples=8)
@given(
    calendar=st.sampled_from(list(CALENDARS)),
    kind=st.sampled_from(["returns", "forward_returns", "prices"]),
    second=st.sampled_from(["month ends", "first days", "announcements"]),
    flags=st.sets(st.sampled_from(["compounded", "lagged", "lag"])),
    seed=st.integers(0, 999),
)
def test_no_later_row_of_any_file_reaches_back(calendar, kind, second, flags, seed):
    data = files(calendar, kind, seed, second)
    data["lagged"] = "lagged" in flags and kind == "returns"
    data["lag"] = {"book": 2, "own": 1} if "lag" in flags else 0
    if "compounded" in flags and calendar != "fridays":
        data["frequency"] = "monthly" if calendar == "daily" else "quarterly"
    market, inputs = load(**data)
    cut = market.dates[2 + seed % (len(market.dates) - 4)]
    assert not list(leaks(inputs, [cut]))


def audited():
    strategies = {"s": Strategy(allocator="equal_weight")}
    data = files("last trading days", "returns", gaps=0) | {"lag": {"own": 1}}
    return Experiment(data, {"start": "2019-06"}, strategies).audit(cuts=2)


def test_a_sound_experiment_passes_from_its_files():
    outcome = audited()
    assert outcome.from_files
    assert str(outcome).startswith("Passed: no decision moved when the data's files")


def _join_a_month_early(patch):
    latest = joining._latest
    early = pd.Timedelta(days=31)
    patch.setattr(joining, "_latest", lambda r, days, *more: latest(r, days + early, *more))


def _forget_the_lag(patch):
    patch.setattr(characteristics.Publication, "known", lambda s, n, c: c[s._sources[0]])


def _derive_from_all_dates(patch):
    patch.setitem(
        from_returns.DERIVED, "reversal", lambda p: p.returns - np.nanmean(p.returns, axis=0)
    )


def _shift_the_covariates(patch):
    on = assembling.covariates_on
    patch.setattr(assembling, "covariates_on", lambda *given: on(*given).shift(-1))


@pytest.mark.parametrize(
    ("fault", "what"),
    [
        (_join_a_month_early, "characteristics_file"),
        (_forget_the_lag, "main table"),
        (_derive_from_all_dates, "main table"),
        (_shift_the_covariates, "covariates"),
    ],
)
def test_a_fault_planted_in_the_reader_is_found(fault, what, monkeypatch):
    fault(monkeypatch)
    outcome = audited()
    assert (bool(outcome), outcome.component) == (False, "reader")
    assert what in str(outcome)


PEEKS = """
from pathlib import Path
import pandas as pd
import pyarrow.parquet as pq
from factorsieve import Allocator

EARLY = pd.read_csv(Path(__file__).with_name("early.csv"))
NATIVE = Path(__file__).with_name("native.parquet")

class Peeks(Allocator):
    needs = frozenset()

    def allocate(self, panel, factors, forecast, chosen):
        return pd.Series(1 / len(EARLY) / pq.read_table(NATIVE).num_rows, panel.assets[:1])
"""


def test_the_command_names_files_read_on_import_or_by_a_compiled_library(tmp_path, capsys):
    table = pd.DataFrame({"A": 0.01, "B": 0.02}, CALENDARS["the first"])
    table.to_csv(tmp_path / "returns.csv")
    table.to_csv(tmp_path / "early.csv")
    table.to_parquet(tmp_path / "native.parquet")
    (tmp_path / "peeking.py").write_text(PEEKS)
    (tmp_path / "study.toml").write_text(
        'data = { path = "returns.csv", kind = "returns" }\nbacktest.start = "2020-04"\n'
        'strategies.s.allocator = "peeking:Peeks"'
    )
    assert main(["audit", str(tmp_path / "study.toml"), "--cuts", "1"]) == 0
    printed = "".join(capsys.readouterr().out.split())
    assert re.findall(r"Nottested:(\w+)reads[^,]*?(\w+\.\w+),", printed) == [
        ("peeking", "early.csv"),
        ("Peeks", "native.parquet"),
    ]
