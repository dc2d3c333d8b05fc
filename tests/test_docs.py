"""The manual's Python runs, page by page and in order, and its experiment files are valid."""

import re
import tomllib
from pathlib import Path

import pytest

from factorsieve_adapters.cli import main
from markets import stock_table

DOCS = Path(__file__).parents[1] / "docs"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), re.M | re.S)


@pytest.mark.parametrize(
    ("page", "name"),
    [("experiments.md", "tune"), ("plugins.md", "outcome"), ("../README.md", "result")],
)
def test_the_python_runs(page, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        exec(block, names)
    assert names[name]


def test_the_experiment_files_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stock_table(periods=80).to_parquet("stocks.parquet")
    study, grid, search = blocks("experiments.md", "toml")
    Path("tuned.toml").write_text(study + search)
    Path("grid.toml").write_text(study.partition("[strategies")[0] + grid)
    assert main(["tune", "tuned.toml", "--out", "tuned"]) == 0
    assert main(["run", "grid.toml", "--out", "grid"]) == 0
    assert len(Path("grid/summary.csv").read_text().splitlines()) == 1 + 8
    assert "low_risk" in tomllib.loads(Path("tuned/best.toml").read_text())["strategies"]


@pytest.mark.parametrize(
    "page", [DOCS.parent / "README.md", *sorted(DOCS.rglob("*.md"))], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
