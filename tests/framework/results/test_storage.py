import json
from pathlib import Path

import pandas as pd
import pytest

from factorsieve import InputError, Result, Strategy, backtest
from factorsieve.results import storage
from markets import returns_panel


def result(name="s", cost=0):
    panel = returns_panel({"NA": [0.1, 0.2, 0.3], "=2+2": [0.0, 0.1, -0.1]})
    return backtest(
        panel, {name: Strategy(allocator="equal_weight")}, start="2000-02", cost_bps=cost
    )


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("name", ["=1+1", "'=1+1", "NA", "007", 'a,"b"\nü'])
def test_names_survive_and_stay_text(name, tmp_path):
    result(name).save(tmp_path)
    loaded = Result.load(tmp_path)
    assert list(loaded.returns) == list(loaded.summary().index) == [name]
    assert list(loaded.weights(name)) == ["=2+2", "NA"]
    assert ",=" not in (tmp_path / "returns.csv").read_text()
    assert "\n=" not in (tmp_path / "summary.csv").read_text()


def test_saving_again_replaces_only_a_runs_own_files(tmp_path):
    result().save(tmp_path, {"old.txt": "from the first run"})
    (tmp_path / "notes.txt").write_text("mine")
    result(cost=50).save(tmp_path)
    assert Result.load(tmp_path).settings["backtest"]["cost_bps"] == 50
    assert (tmp_path / "notes.txt").read_text() == "mine"
    assert not (tmp_path / "old.txt").exists()


def test_a_users_file_is_never_overwritten(tmp_path):
    (tmp_path / "returns.csv").write_text("my data")
    with pytest.raises(InputError, match="not from an earlier run"):
        result().save(tmp_path)
    assert contents(tmp_path) == {"returns.csv": b"my data"}


def test_a_full_disk_leaves_things_as_they_were(tmp_path, monkeypatch):
    def full(*arguments, **options):
        raise OSError("No space left on device")

    result().save(tmp_path)
    before = contents(tmp_path)
    monkeypatch.setattr(pd.DataFrame, "to_parquet", full)
    for folder in (tmp_path, tmp_path / "new"):
        with pytest.raises(OSError, match="No space"):
            result(cost=50).save(folder)
    assert contents(tmp_path) == before


def test_a_save_that_was_killed_while_moving_in_is_finished_by_the_next_load(tmp_path, monkeypatch):
    result().save(tmp_path)
    replace, moved = Path.replace, []

    def dies(self, target):
        moved.append(target)
        if len(moved) == 3:
            raise KeyboardInterrupt
        return replace(self, target)

    monkeypatch.setattr(Path, "replace", dies)
    with pytest.raises(KeyboardInterrupt):
        result(cost=50).save(tmp_path)
    pd.testing.assert_frame_equal(Result.load(tmp_path).returns, result(cost=50).returns)


def test_what_is_no_result_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"no run\.json"):
        Result.load(tmp_path)
    (tmp_path / "run.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match="newer factorsieve"):
        Result.load(tmp_path)


def test_a_table_that_was_added_since_the_save_opens_empty(tmp_path, monkeypatch):
    result().save(tmp_path)
    monkeypatch.setitem(storage.LATER_TABLES, "later", storage.Stored("later.parquet", ["x"]))
    monkeypatch.setitem(storage._PARQUET, "later", "later.parquet")
    assert storage.load(tmp_path)[0]["later"].shape == (0, 1)
