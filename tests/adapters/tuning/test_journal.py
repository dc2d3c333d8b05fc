import os

import pandas as pd
import pytest

from factorsieve import InputError, Strategy
from factorsieve_adapters import tune
from markets import stock_panel


def search(folder, trials):
    strategies = {"s": Strategy(generator="managed", allocator="tangency")}
    space = {"s.selector.margin": {"low": 0.0, "high": 3.0}}
    options = {"start": "2003-01", "until": "2003-06", "trials": trials, "folder": folder}
    return tune(stock_panel(), strategies, space, **options).trials


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    trials, journal = search(folder, 2), (folder / "study.journal").read_bytes()
    return trials, journal.replace(b",%d," % os.getpid(), b",4000000,")  # as if it had died


@pytest.mark.parametrize("tail", [b'{"op_code": 4, "wor', b'{"op_code": 4, "wor\n', bytes(90)])
def test_a_torn_last_line_costs_no_trial(whole, tmp_path, tail):
    (tmp_path / "study.journal").write_bytes(whole[1] + tail)
    pd.testing.assert_frame_equal(search(tmp_path, 3)[:2], whole[0])
    assert len(search(tmp_path, 4)) == 4


def test_a_record_written_onto_a_torn_one_is_kept(whole, tmp_path):
    lines = whole[1].splitlines(keepends=True)
    lines[5] = b'{"op_code": 4, "wor' + lines[5]
    (tmp_path / "study.journal").write_bytes(b"".join(lines))
    pd.testing.assert_frame_equal(search(tmp_path, 2), whole[0])


@pytest.mark.parametrize("lines", [0, 4, 8])
def test_a_journal_that_is_cut_anywhere_resumes(whole, tmp_path, lines):
    kept = whole[1].splitlines(keepends=True)[: lines + 1]
    (tmp_path / "study.journal").write_bytes(b"".join(kept)[:-9])
    assert search(tmp_path, 2)["state"].tolist() == ["COMPLETE"] * 2


def test_damage_in_the_middle_is_named_and_left_alone(whole, tmp_path):
    damaged = whole[1].replace(b'{"op_code":4', b"????", 1)
    (tmp_path / "study.journal").write_bytes(damaged)
    with pytest.raises(InputError, match=r"Line 5 of .*study\.journal"):
        search(tmp_path, 3)
    assert (tmp_path / "study.journal").read_bytes() == damaged
