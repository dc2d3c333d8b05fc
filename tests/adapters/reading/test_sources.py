"""A package adds a data source through its entry point alone."""

import pytest
from numpy.testing import assert_allclose

from factorsieve import InputError, PluginError
from factorsieve.contracts import installed
from factorsieve_adapters import read_experiment, read_panel

PACKAGE = """
import pandas as pd
from factorsieve import hookimpl

def closes(tickers, growth=0.1):
    dates = pd.date_range("2020-01-31", periods=4, freq="ME")
    return pd.DataFrame({name: [(1 + growth) ** t for t in range(4)] for name in tickers}, dates)

@hookimpl
def factorsieve_sources():
    return {"warehouse": closes}
"""


@pytest.fixture(autouse=True)
def _installed(tmp_path, monkeypatch):
    (tmp_path / "acme_data.py").write_text(PACKAGE)
    (record := tmp_path / "acme_data-1.0.dist-info").mkdir()
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: acme-data\nVersion: 1.0\n")
    (record / "entry_points.txt").write_text("[factorsieve]\nacme = acme_data\n")
    monkeypatch.syspath_prepend(tmp_path)
    installed.cache_clear()
    yield
    installed.cache_clear()


def test_a_source_stands_wherever_a_path_does(tmp_path):
    (tmp_path / "study.toml").write_text(
        '[data]\npath = { use = "warehouse", tickers = ["A", "B"] }\nkind = "prices"\n'
        'covariates = { use = "acme_data:closes", tickers = ["M"], growth = 1 }\n'
        'benchmark.path = { use = "warehouse", tickers = ["I"], growth = 0.02 }\n'
        'benchmark.kind = "prices"'
    )
    panel = read_experiment(tmp_path / "study.toml").read_panel()
    assert_allclose(panel.returns[["A", "B"]], 0.1)
    assert_allclose(panel._market.benchmark[1:], 0.02)
    assert panel.covariates["M"].tolist() == [1, 2, 4, 8]


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        ({"use": "warehuose"}, InputError, "Did you mean 'warehouse'"),
        ({"use": "warehouse", "ticker": "A"}, InputError, "takes tickers, growth"),
        ({"tickers": ["A"]}, InputError, "names a data source"),
        ({"use": "warehouse", "tickers": 3}, PluginError, "'warehouse' raised TypeError"),
    ],
)
def test_a_wrong_request_names_its_cause(source, error, message):
    with pytest.raises(error, match=message):
        read_panel(source, kind="prices")


def test_the_french_library_is_a_source(tmp_path):
    from zipfile import ZipFile

    with ZipFile(tmp_path / "Small_CSV.zip", "w") as kept:
        kept.writestr("a.csv", "Copyright Kenneth R. French\n\n,Lo\n202001,1.5\n202002,-2.0\n")
    source = {"use": "french", "name": "Small", "folder": tmp_path, "base_url": tmp_path.as_uri()}
    assert read_panel(source, kind="returns").returns["Lo"].tolist() == [0.015, -0.02]
