import os
import re
import shutil
import subprocess

import pandas as pd
import pytest

from factorsieve_adapters import write_report
from factorsieve_adapters.report import charts
from factorsieve_adapters.report.document import document
from factorsieve_adapters.report.layout import Section, Table
from pages import SCRIPT


def program(*names):
    found = next(filter(None, map(shutil.which, names)), None)
    if not found and not os.environ.get("CI"):
        pytest.skip(f"needs {names[0]} on PATH")
    assert found, f"CI must install {names[0]}"
    return found


@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium", "chromium-browser")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def address(result, tmp_path_factory):
    write_report(result, path := tmp_path_factory.mktemp("page") / "report.html")
    return path.as_uri()


@pytest.fixture
def visit(browser, address):
    """Opens the page, which must ask for nothing else and complain of nothing."""
    problems, requests, tabs = [], [], []

    def visit(width=1200, **options):
        tabs.append(tab := browser.new_page(viewport={"width": width, "height": 800}, **options))
        tab.on("console", lambda message: problems.append(message.text))
        tab.on("pageerror", lambda error: problems.append(error))
        tab.on("request", lambda request: requests.append(request.url))
        tab.goto(address)
        return tab

    yield visit
    tabs[0].close()
    assert problems == []
    assert requests == [address]


@pytest.mark.parametrize("width", [1200, 390])
def test_a_reader_isolates_zooms_and_reads_values(visit, result, width):
    from playwright.sync_api import expect

    expect.set_options(timeout=30_000)
    tab = visit(width, has_touch=width < 600)
    growth = tab.locator("figure", has_text="Growth of 1")
    growth.scroll_into_view_if_needed()
    clear = growth.locator("g.mark-line path[opacity='1']")
    expect(clear).to_have_count(6)
    growth.get_by_role("button", name="mix").click()
    expect(clear).to_have_count(1)
    expect(tab.locator("#only")).to_have_value("mix")
    assert clear.get_attribute("d").count("L") == len(result.returns)

    tab.select_option("#from", "2004")
    tab.select_option("#to", "2004")
    expect(clear).to_have_attribute("d", re.compile("^M[^L]*(L[^L]*){12}$"))
    plot = growth.locator(".plot")
    plot.scroll_into_view_if_needed()
    edge = {"x": plot.bounding_box()["width"] - 6, "y": 100}
    plot.hover(position=edge) if width > 600 else plot.tap(position=edge)
    wealth = (1 + result.returns.loc[:"2004", "mix"]).prod()
    expect(tab.locator("#tip")).to_contain_text("2004-12-31")
    expect(tab.locator("#tip")).to_contain_text(f"mix: {wealth:.2f}")

    late = tab.locator("figure", has_text="mix: volatility")  # it needs 24 periods first
    late.scroll_into_view_if_needed()
    expect(late).to_contain_text("Nothing in these years.")

    tab.select_option("#only", "=1+1")
    assert set(tab.locator("details[data-strategy][open]").evaluate_all(
        "folds => folds.map(fold => fold.dataset.strategy)"
    )) == {"=1+1"}  # fmt: skip
    tab.get_by_role("button", name="Reset").click()
    growth.scroll_into_view_if_needed()
    expect(clear).to_have_count(6)

    tab.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert tab.evaluate("document.documentElement.scrollWidth") <= width
    table = tab.locator("div:has(> h3:text-is('Net of costs')) .scroll")
    name = table.locator("tbody th").first
    before = name.bounding_box()["x"]
    assert table.evaluate("box => { box.scrollLeft = 999; return box.scrollLeft }") or width > 600
    assert name.bounding_box()["x"] == pytest.approx(before, abs=1)


def showing(exhibit, browser, folder):
    (folder / "page.html").write_text(document("", "", [Section("", "", [[exhibit]])]), "utf-8")
    tab = browser.new_page()
    tab.goto((folder / "page.html").as_uri())
    return tab


def test_a_name_that_means_something_to_javascript_keeps_its_line(browser, tmp_path):
    tab = showing(charts.lines("", pd.DataFrame({"__proto__": [1, 3, 2]})), browser, tmp_path)
    assert tab.locator("g.mark-line path").get_attribute("d").count("L") == 2


def test_a_long_table_sorts_by_a_column(browser, tmp_path):
    gains = pd.DataFrame({"gain": [(7 * i % 40 - 20) * 100 for i in range(40)]})
    tab = showing(Table.of("", gains, ",.0f"), browser, tmp_path)
    for first in ("1,900", "−2,000"):
        tab.get_by_role("button", name="gain").click()
        assert tab.locator("td").first.inner_text() == first


def test_a4_has_every_chart_and_every_tables_last_column(visit, tmp_path):
    # Without the page's own security policy, so that the escaping alone is on trial.
    tab = visit(bypass_csp=True)
    tables = tab.locator("table").count()
    tab.evaluate(
        """document.querySelectorAll('table').forEach((table, i) => {
            table.rows[table.rows.length - 1].lastElementChild.append(`\\u00a0@${i}@`)
        })"""
    )
    tab.pdf(path=tmp_path / "report.pdf", format="A4")
    command = [program("pdftotext"), "-raw", tmp_path / "report.pdf", "-"]
    printed = "".join(subprocess.run(command, capture_output=True, text=True).stdout.split())
    assert {int(mark) for mark in re.findall(r"@(\d+)@", printed)} == set(range(tables))
    assert "tradeslater" in printed  # an axis of a chart that was never in view
    assert tab.locator("figure svg").count() == tab.locator("figure").count()

    assert SCRIPT in tab.inner_text("main")
    assert tab.locator("img").count() == 0
    assert tab.evaluate("window.injected") is None


def test_the_verdict_and_the_tables_need_no_scripts(visit, result):
    tab = visit(java_script_enabled=False)
    assert "95% interval" in tab.inner_text("#s1")
    assert f"{result.summary()['volatility']['mix']:.1%}" in tab.inner_text("main")
    assert not tab.locator("#view").is_visible()
