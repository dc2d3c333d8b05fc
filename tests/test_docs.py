"""Every page's code runs, in order, and its links lead somewhere."""

import re
from importlib import import_module

import pytest

from factorsieve.contracts import installed
from handbook import NOT_CODE, PAGES, ROOT, blocks, enter_workplace, install_garch, run_page

WITH_CODE = [page for page in PAGES if any(kind not in NOT_CODE for kind, _ in blocks(page))]


def name_of(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize("page", WITH_CODE, ids=name_of)
def test_the_code_runs(page, tmp_path, monkeypatch):
    enter_workplace(tmp_path, monkeypatch)
    if page.parent.name == "factorsieve-garch":
        install_garch(monkeypatch)
    assert run_page(page)


@pytest.mark.parametrize(
    ("block", "error"),
    [
        ("python\nfrom factorsieve import Nothing", ImportError),
        ("toml\n[strategies.s]\ngenerator = 'nothing'", Exception),
        ("sh\nfactorsieve run nothing.toml --out out", AssertionError),
        ("sh\nnothing --known", AssertionError),
        ("nothing\n1", AssertionError),
    ],
)
def test_a_broken_block_fails(block, error, tmp_path, monkeypatch):
    enter_workplace(tmp_path, monkeypatch)
    (page := tmp_path / "page.md").write_text(f"```{block}\n```\n")
    with pytest.raises(error, match=r"[Nn]othing"):
        run_page(page)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_no_block_goes_unseen(page):
    assert len(re.findall(r"```|~~~", page.read_text())) == 2 * len(blocks(page))


@pytest.mark.parametrize("page", ["architecture.md", "contributing.md"])
def test_the_files_named_exist(page):
    pattern = r"`((?:framework|plugins|adapters|tests|docs|manual)/[\w./]+)`"
    paths = re.findall(pattern, (ROOT / "docs" / page).read_text())
    assert paths
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_reference_has_every_public_name_and_parameter(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "manual")
    api, plugins = map(import_module, ["api_reference", "plugin_reference"])
    text = "\n".join(map(api.markdown, api.PACKAGES))
    described = set(re.findall(r"(?:^::: |\{#)([\w.]+)", text, re.M))
    for file in ROOT.glob("*/factorsieve*/**/*.py"):
        if "\n__all__ = " in file.read_text():
            parts = file.relative_to(ROOT).with_suffix("").parts[1:]
            module = import_module(".".join(parts).removesuffix(".__init__"))
            assert {f"{module.__name__}.{name}" for name in module.__all__} <= described
    sections = dict(re.findall(r"\{#(.*?)\}(.*?)(?=\n##)", plugins.markdown(), re.S))
    for entry in (entry for entry in installed().entries if entry.package == "factorsieve"):
        rows = re.findall(r"^\| `(\w+)`", sections[f"{entry.kind}-{entry.name}"], re.M)
        assert rows == list(entry.load().model_fields)
    assert api.undocumented() + plugins.undocumented() == []


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
