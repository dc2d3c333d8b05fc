"""Every example runs at a small size, on made-up files in the layout that it names."""

import re
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from factorsieve import Result, recommended
from factorsieve_adapters.experiments.experiment import read_experiment
from handbook import EXAMPLES, JKP_MEMBERS, SMALL, enter_workplace, jkp_export, run_command

ENGEL = EXAMPLES / "engel_jkp.toml"


@pytest.fixture(autouse=True)
def _workplace(tmp_path, monkeypatch):
    enter_workplace(tmp_path, monkeypatch)


def first_words(capsys):
    return [line.split()[0] for line in capsys.readouterr().out.splitlines() if line.strip()]


def test_every_example_is_listed_and_run():
    files = {path.name for path in EXAMPLES.glob("[!._]*")} - {"README.md"}
    assert files == {Path(name).parts[0] for name in SMALL}
    assert files == set(re.findall(r"\]\((?!\.\./)(.+?)\)", (EXAMPLES / "README.md").read_text()))
    runners = Path(__file__).read_text() + (EXAMPLES / "factorsieve-garch/README.md").read_text()
    assert set(SMALL) <= set(re.findall(r"(?:python|run) examples/([\w./-]+)", runners))


def test_the_programmatic_run():
    run_command("python examples/programmatic_run.py")
    assert list(Result.load("programmatic-run").returns) == ["cae", "control"]
    assert Path("programmatic-run/report.html").exists()


def test_the_two_funds():
    run_command("python examples/two_funds.py")
    result = Result.load("two-funds")
    assert result.weights("long only").min(axis=None) == 0
    np.testing.assert_allclose(result.weights("market neutral").sum(axis=1), 0, atol=1e-7)


def test_the_ensemble_experiment(capsys):
    run_command("python examples/ensemble_experiment.py")
    assert {"choice", "luckiest", "stack", "leader"} <= set(first_words(capsys))
    assert Path("ensemble-experiment/report.html").exists()


def test_the_french_portfolios(capsys):
    run_command("python examples/french_portfolios.py")
    assert {"asymmetric_ae", "pca", "observed", "equal_weight"} <= set(first_words(capsys))


def test_the_minimum_variance_study(capsys):
    run_command(
        "python examples/minimum_variance_study.py us_returns.parquet french_factors.parquet "
        "--price prc --sector sector"
    )
    lines = capsys.readouterr().out.splitlines()
    assert sum(line.startswith(("FF5", "AE ", "CCK", "VW")) for line in lines) == 8
    assert sum(line.endswith("banks") for line in lines) == 50


def test_huynh_and_lenhard_on_crsp(capsys):
    run_command("python examples/huynh_lenhard_crsp.py crsp.csv")
    printed = capsys.readouterr().out
    assert len(re.findall(r"(?m)^(FF5|AE|SPCA|VW) ", printed)) == 8
    held = set(map(int, re.findall(r"\b100\d\d\b", printed.partition("Top loadings")[2])))
    assert {permno % 2 for permno in held} == {0, 1}  # the even ones have negative prices
    assert not held & {10000, 10001}


def test_a_crsp_export_may_be_parquet_and_must_be_whole(monkeypatch, capsys):
    monkeypatch.syspath_prepend(EXAMPLES)
    read_crsp = runpy.run_path(str(EXAMPLES / "huynh_lenhard_crsp.py"))["read_crsp"]
    export = pd.read_csv("crsp.csv")
    export.rename(columns=str.lower).to_parquet("crsp.parquet")
    np.testing.assert_allclose(read_crsp("crsp.parquet")["me"], read_crsp("crsp.csv")["me"])
    export.drop(columns="SHROUT").to_csv("crsp.csv")
    with pytest.raises(SystemExit, match="2"):
        run_command("python examples/huynh_lenhard_crsp.py crsp.csv")
    assert "crsp.csv lacks SHROUT" in capsys.readouterr().err


def test_crsps_current_format_is_screened_as_the_older_one_is(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    read_crsp = runpy.run_path(str(EXAMPLES / "huynh_lenhard_crsp.py"))["read_crsp"]
    older = pd.read_csv("crsp.csv")
    passing = {"ShareType": "NS", "SecurityType": "EQTY", "SecuritySubType": "COM"}
    passing |= {"USIncFlg": "Y", "IssuerType": "CORP", "PrimaryExch": "N"}
    current = older.drop(columns=["SHRCD", "EXCHCD"]).assign(**passing)
    current = current.rename(columns={"date": "MthCalDt", "RET": "MthRet", "PRC": "MthPrc"})
    for permno, name in enumerate(passing, 10000):
        current.loc[current["PERMNO"] == permno, name] = "X"
    current.to_csv("current.csv", index=False)
    found, expected = read_crsp("current.csv"), read_crsp("crsp.csv")
    expected.loc[expected["permno"].astype(int) < 10006, "me"] = np.nan
    pd.testing.assert_frame_equal(found, expected)
    older.assign(DLRET="S").to_csv("crsp.csv", index=False)
    assert "dlret" in read_crsp("crsp.csv")


def test_engel_on_jkp(tmp_path):
    jkp_export().to_csv(export := tmp_path / "usa.csv", index=False, na_rep="NA")
    run_command(f"factorsieve run examples/engel_jkp.toml --out out --set data.path={export}")
    returns = Result.load("out").returns
    assert set(returns) == {*JKP_MEMBERS, "ensemble_b", "control"}
    assert list(returns.index.strftime("%Y-%m")) == ["2000-01", "2000-02", "2000-03"]
    assert (returns.abs() > 0).all(axis=None)


def test_engel_with_a_benchmark():
    Path("a.toml").write_text(re.sub(r"(?m)^# (?=\w+ = |\[ens)", "", ENGEL.read_text()))
    run_command(f"factorsieve run a.toml --out out {SMALL[ENGEL.name]}")
    assert "<benchmark>" in Result.load("out").weights("ensemble_a")


def test_engels_models_see_the_153_characteristics_of_six_months_before(tmp_path):
    panel = read_experiment(ENGEL, [f"data.path={tmp_path / 'jkp_usa.parquet'}"]).read_panel()
    names, export = list(panel.characteristic_names), jkp_export()
    assert len(set(names)) == 153
    assert not set(names) & set(export.columns[: export.columns.get_loc("ret_exc_lead1m") + 1])
    export = export.set_index([export["eom"].astype(str), export["id"].astype(int).astype(str)])
    known = panel.until("1999-12")
    for name, date in {**dict.fromkeys(names, "1999-06-30"), "me": "1999-12-31"}.items():
        expected = export.loc[date, name].reindex(known.assets)
        np.testing.assert_allclose(known.column(name), expected, rtol=1e-6)
    earned = export.loc["1999-11-30", "ret_exc_lead1m"].reindex(known.assets)
    np.testing.assert_allclose(known.returns.iloc[-1], earned)


def test_engel_leaves_no_setting_to_a_default():
    strategies = read_experiment(ENGEL).strategies
    for name, part in strategies.items():
        for component in part.components:
            assert component.kind in part.model_fields_set, (name, component.kind)
            unset = type(component).model_fields.keys() - component.model_fields_set
            assert unset <= {"device"}, f"Give {name}'s {component.kind} the paper's value."
    assert len({strategies[name].generator for name in JKP_MEMBERS}) == 1
    assert strategies["control"].components == recommended()["control"].components
