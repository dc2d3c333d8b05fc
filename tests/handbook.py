"""Runs what the docs and the examples tell a user to type, at a small size on made-up files."""

import os
import re
import runpy
import shlex
import sys
import tomllib
import zipfile
from contextlib import ExitStack, chdir
from functools import cache
from importlib.metadata import EntryPoint
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from unittest import mock

import numpy as np
import pandas as pd
import tomli_w

from factorsieve.contracts import registry
from factorsieve_adapters import french, read_panel
from factorsieve_adapters.cli import demo, main
from factorsieve_adapters.experiments.experiment import read_experiment
from factorsieve_plugins.forecasters.chronos import forecaster as chronos
from factorsieve_plugins.forecasters.chronos import model_files
from markets import month_ends, returns_table, small_demo_market, stock_table

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"
PAGES = [ROOT / "README.md", *sorted([*ROOT.glob("docs/**/*.md"), *EXAMPLES.glob("**/README.md")])]
PAGES = [page for page in PAGES if ".pytest_cache" not in page.parts]
FRENCH_FILE = "F-F_Research_Data_5_Factors_2x3_CSV.zip"
JKP_MEMBERS = ["bootstrap", "quantile_boost", "chronos"]

_SMALL_CAE = ["factors=3", "experts=2", "max_epochs=2", "validation=6"]
_SMALL_JKP = [
    "backtest.end=2000-03",
    "backtest.universe.largest=25",
    *(f"strategies.{name}.generator.{each}" for name in JKP_MEMBERS for each in _SMALL_CAE),
]
SMALL = {
    "engel_jkp.toml": " ".join(f"--set {each}" for each in _SMALL_JKP),
    "ensemble_experiment.py": "--assets 30 --months 52 --seeds 2",
    "factorsieve-garch/compare.py": "",
    "french_portfolios.py": "--start 2018-04 --window 36",
    "huynh_lenhard_crsp.py": "--end 1983-03 --assets 12 --epochs 5",
    "minimum_variance_study.py": "--start 2010-02 --end 2010-04 --assets 12 --epochs 5",
    "programmatic_run.py": "--assets 30 --months 48",
    "two_funds.py": "--assets 70 --months 30",
}
"""For each example, the arguments that make it small. They come last, and so prevail."""

NOT_RUN = ["make", "pip", "source", "cd", "pytest", "python example.py", "dask", ".ci/run"]
"""tests/installs.sh and CI itself run these; a Dask cluster is replaced by one in this process."""
NOT_CODE = ["", "text", "csv"]

STUDY = """
data = { path = "stocks.parquet", kind = "forward_returns", asset = "id", value = "ret_lead1m" }
backtest = { start = "2007-12", cost_bps = 10 }
strategies.bootstrap.generator = "managed"
strategies.control = { generator = "managed", selector = "all" }
ensembles.ensemble.members = ["bootstrap"]
"""
"""study.toml, until a page writes its own."""


def jkp_export():
    """As `contrib.global_factor`: identifiers, flags and other returns beside the 153."""
    rng = np.random.default_rng(0)
    data = tomllib.loads((EXAMPLES / "engel_jkp.toml").read_text())["data"]
    stocks = stock_table(assets=30, periods=40)
    number, months = stocks["asset"].factorize()[0], stocks["date"].factorize()[0]
    eom, lead = month_ends(40, "1997-01-31")[months], stocks["next_return"]
    own = lead.groupby(number).shift()
    size = (1 + own.fillna(0)).groupby(number).cumprod() * rng.lognormal(7, 1, 30)[number]
    columns = {
        "id": 10001.0 + number,
        "date": (eom - pd.offsets.BDay(1)).date,
        "eom": eom.date,
        **dict.fromkeys(["source_crsp", "obs_main", "exch_main", "primary_sec", "common"], 1.0),
        "size_grp": "large",
        "excntry": "USA",
        "curcd": "USD",
        "fx": 1.0,
        "iid": "01",
        **dict.fromkeys(["gvkey", "permno", "permco", "gics", "sic", "ff49"], 10001.0 + number),
        "crsp_shrcd": 11.0,
        "crsp_exchcd": 1.0,
        "ret_lag_dif": 1.0,
        "me": size,
        "me_company": size,
        "ret": own + 0.002,
        "ret_exc": own,
        "ret_exc_lead1m": lead.where(months < 39),
        **{name: rng.normal(size=len(stocks)) for name in data["characteristics"]},
        "market_equity": size,
        "ret_1_0": own + 0.002,
    }
    return pd.DataFrame(columns)


def crsp_export():
    """As WRDS writes the monthly stock file. 10000 is no common share, and 10001 costs $2."""
    returns = returns_table(assets=16, periods=126).set_axis(10000 + np.arange(16), axis=1)
    returns.index = pd.date_range("1972-12", periods=126, freq="BME", name="date")
    table = returns.melt(var_name="PERMNO", value_name="RET", ignore_index=False).reset_index()
    price = 500 * (1 + table["RET"]).groupby(table["PERMNO"]).cumprod()
    table = table[["PERMNO", "date"]].assign(
        SHRCD=np.where(table["PERMNO"] == 10000, 31, 11),
        EXCHCD=1,
        PRC=price.mask(table["PERMNO"] == 10001, 2) * np.where(table["PERMNO"] % 2, 1, -1),
        RET=table["RET"].map("{:.6f}".format).mask(table["date"] < "1973", "C"),
        SHROUT=np.where(table["PERMNO"] < 10002, 10**9, 1000),
    )
    table.loc[700, ["PRC", "RET"]] = np.nan, "B"
    return pd.concat([table, table.iloc[[300]]])


def _publish(path, tables):
    """As a file of Kenneth French's library."""
    text = "This file was created using a made-up CRSP database.\n"
    for title, table in tables.items():
        rows = (100 * table).rename_axis(None).to_csv(date_format="%Y%m", float_format="%7.2f")
        text += f"\n{title}\n{rows}"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("a.csv", text)


@cache
def _made_up_files():
    """Every file that a page or an example names, as bytes."""
    rng = np.random.default_rng(0)
    stocks = stock_table(assets=30, periods=222)
    stocks = stocks.rename(columns={"asset": "id", "next_return": "ret_lead1m", "c4": "beta"})
    stocks = stocks.assign(
        beta=1 + stocks["beta"] / 10,
        me=rng.lognormal(size=len(stocks)),
        sector="sector " + (stocks["id"].factorize()[0] % 6).astype(str).astype(object),
    )
    accounts = stocks[["id", "date"]].set_axis(["permno", "available"], axis=1)
    returns = returns_table(14, 222)
    long = returns.melt(var_name="id", value_name="ret", ignore_index=False)
    size = rng.lognormal(size=len(long))
    names = ["Mkt-RF", "SMB", "HML", "RMW", "CMA"]
    factors = pd.DataFrame(rng.normal(0, 0.03, (660, 5)), month_ends(660, "1970-01"), names)
    factors["RF"] = 0.002
    days = pd.bdate_range("2000-01-03", periods=900, name="date")
    prices = 50 * np.exp(rng.normal(0, 0.01, (900, 8)).cumsum(axis=0))
    titles = [f"Average {way} Weighted Returns -- Monthly" for way in ("Value", "Equal")]
    with TemporaryDirectory() as folder, chdir(folder):
        Path("study.toml").write_text(STUDY)
        Path("mine.csv").write_text("asset,weight\nSIM00001,0.05\nSIM00002,-2.5%\n")
        stocks.to_parquet("stocks.parquet")
        stocks.to_parquet("china_stocks.parquet")
        stocks.to_parquet("us_stocks.parquet")
        accounts.assign(book=rng.normal(size=len(stocks))).to_csv("accounts.csv", index=False)
        long.assign(me=size, priority=size, prc=20, sector="banks").to_parquet("us_returns.parquet")
        pd.DataFrame(prices, days, list("ABCDEFGH")).to_csv("prices.csv")
        jkp_export().to_parquet("jkp_usa.parquet")
        crsp_export().to_csv("crsp.csv", index=False)
        factors.to_parquet("french_factors.parquet")
        _publish(FRENCH_FILE, {"": factors})
        _publish("F-F_Research_Data_Factors_CSV.zip", {"": factors.drop(columns=["RMW", "CMA"])})
        _publish("49_Industry_Portfolios_CSV.zip", dict.fromkeys(titles, returns))
        return {path.name: path.read_bytes() for path in Path().iterdir()}


def enter_workplace(folder, monkeypatch):
    """Move to a folder with the made-up files and the examples, and need no download."""
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setitem(sys.modules, "__main__", ModuleType("__main__"))  # as in a notebook
    for name, content in _made_up_files().items():
        Path(name).write_bytes(content)
    Path("examples").symlink_to(EXAMPLES)
    monkeypatch.setattr(french, "download_french", lambda name, **_: folder / f"{name}_CSV.zip")
    monkeypatch.setattr(demo, "simulate_market", small_demo_market)
    tiny = "amazon/chronos-bolt-tiny"
    monkeypatch.setattr(chronos, "model_files", lambda _: model_files.model_files(tiny))


def install_garch(monkeypatch):
    """As `pip install examples/factorsieve-garch` would."""
    monkeypatch.syspath_prepend(EXAMPLES / "factorsieve-garch" / "src")
    garch = registry.Registry([EntryPoint("garch", "factorsieve_garch", "factorsieve")])
    known = registry.installed()
    if not any(entry.name == "garch" for entry in known.entries):
        monkeypatch.setattr(known, "entries", known.entries + garch.entries)


def run_command(line):
    """A `factorsieve` command or an example script, in this process."""
    words = shlex.split(line, comments=True)
    if not words or any(words[: len(rule.split())] == rule.split() for rule in NOT_RUN):
        return
    for word in [word for word in words if word.startswith("examples/")]:
        words += SMALL[word.removeprefix("examples/")].split()
    match words:
        case ["factorsieve", *arguments]:
            _run_factorsieve(arguments)
        case ["python", script, *arguments] if script.startswith("examples/"):
            with (
                mock.patch.object(sys, "argv", [script, *arguments]),
                mock.patch.object(sys, "path", [str(EXAMPLES), *sys.path]),
            ):
                runpy.run_path(script, run_name="__main__")
            sys.modules.pop("minimum_variance_study", None)
        case ["python", script, *_] if script.startswith("benchmarks/"):
            assert (ROOT / script).is_file()  # they take minutes or hours
        case _:
            raise AssertionError(f"There is no rule for running {line!r}.")


def _run_factorsieve(arguments):
    with ExitStack() as stack:
        if "--scheduler" in arguments:
            from distributed import LocalCluster

            local = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
            cluster = stack.enter_context(LocalCluster(n_workers=1, processes=False, **local))
            arguments[arguments.index("--scheduler") + 1] = cluster.scheduler_address
        assert main(arguments) == 0, arguments


def _run_toml(block):
    """A whole experiment becomes study.toml. A fragment runs in the latest such experiment."""
    given = tomllib.loads(block)
    whole = "path" in given.get("data", {})
    document = {} if whole else tomllib.loads(Path("study.toml").read_text())
    if "strategies" in given:
        document.pop("ensembles", None)
    for key, value in given.items():
        if key in ("strategies", "tune"):
            document[key] = value
        elif key in ("data", "backtest", "ensembles"):
            document[key] = document.get(key, {}) | value
        else:
            document["data"][key] = value
    settings = document.setdefault("backtest", {})
    last = pd.Period(document.get("tune", {}).get("until", settings.get("start", "2005")), "M") + 3
    settings["end"] = str(last if "tune" in document or not whole else last + 12)
    file = Path("study.toml" if whole else "fragment.toml")
    file.write_text(tomli_w.dumps(document))
    if "tune" in document:
        run_command(f"factorsieve tune {file} --out tuned")
    else:
        assert read_experiment(file).run(cache="cache").returns.notna().all(axis=None)


def blocks(page):
    """The language and the text of each fenced block."""
    found = re.findall(r"^( *)```(\w*)\n(.*?)^\1```", page.read_text(), re.M | re.S)
    return [(language, re.sub(f"(?m)^{margin}", "", text)) for margin, language, text in found]


def run_page(page):
    """Run a page's blocks in order, and give how many ran.

    Beyond the README, Python may take a `panel` and the `result` of study.toml for granted.
    Blocks that need GluonTS run where it is installed, which `make test-gluonts` sees to.
    """
    names, count = vars(sys.modules["__main__"]), 0
    givens = {
        "panel": lambda: read_panel(**tomllib.loads(STUDY)["data"]),
        "result": lambda: read_experiment("study.toml").run(cache=os.environ["FACTORSIEVE_CACHE"]),
    }
    for language, block in blocks(page):
        if language in NOT_CODE or ("gluon" in block and not find_spec("gluonts")):
            continue
        if language == "python":
            for name, make in givens.items():
                used = re.search(rf"\b{name}\b", block) and not re.search(rf"\b{name} = ", block)
                if used and name not in names and page != ROOT / "README.md":
                    names[name] = make()
            exec(compile(block, f"{page.name}, block {count + 1}", "exec"), names)
        elif language == "toml":
            _run_toml(block)
        else:
            assert language in ("sh", "console"), f"There is no rule for {language} blocks."
            for line in block.replace("\\\n", " ").splitlines():
                if language == "sh" or line.startswith("$ "):
                    run_command(line.removeprefix("$ "))
        count += 1
    return count
