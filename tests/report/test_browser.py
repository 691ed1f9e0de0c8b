"""report.html in headless Chromium, opened as a file."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from runner.report.document import Document, Figure, Note, Table, TableCell
from runner.store import put_document
from tests.report.invented import AWKWARD, awkward_runs, report, stored, sweep

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM and not os.environ.get("CI"), reason="no chromium")


@pytest.fixture(scope="module")
def browser():
    assert CHROMIUM, "CI must install chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    folder = stored(tmp_path_factory.mktemp("page"), [*sweep(2, 6), *awkward_runs()])
    words = " ".join(AWKWARD)
    losses = {"a": 0.5, "b": 0.25, "c": None, "d": 10}
    rows = [[TableCell(name), TableCell(str(loss), loss)] for name, loss in losses.items()]
    blocks = [Note(words), Table(["<script>", "loss"], rows), Figure("charts/grid.png", words)]
    put_document(folder, "study:x", Document(words, blocks, words).to_json())
    return report(folder).as_uri()


@pytest.fixture(params=[1280, 375], ids=["desktop", "phone"])
def page(request, browser, address):
    """The open page. No test may cause an error, a dialog or a request."""
    page, faults = browser.new_page(viewport={"width": request.param, "height": 800}), []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda fault: faults.append(fault))
    page.on("request", lambda sent: sent.url.startswith(address) or faults.append(sent.url))
    page.goto(address)
    yield page
    page.close()
    assert faults == []


def test_it_fits_the_window_with_every_picture_and_link_whole_and_every_word_as_text(page):
    assert page.evaluate("""() => {
        document.querySelectorAll("details").forEach(each => each.open = true);
        return document.documentElement.scrollWidth <= innerWidth }""")
    assert page.evaluate("[...document.images].map(each => each.naturalWidth > 0)") == [True] * 11
    targets = page.evaluate("[...document.links].map(link => link.getAttribute('href'))")
    ids = page.evaluate("[...document.querySelectorAll('[id]')].map(each => '#' + each.id)")
    assert set(targets) <= set(ids)
    assert len(ids) == len(set(ids))
    assert page.locator("script").count() == 1
    for place in (".grid thead", ".task:has(pre) .example", "#document-study-x h2"):
        assert all(word in page.locator(place).first.inner_text() for word in AWKWARD)


def test_a_cell_leads_to_its_verdict_and_mistakes_and_on_to_the_curves(page):
    def in_view(locator):
        return 0 <= locator.bounding_box()["y"] < 400

    cell = page.locator(".grid td a:has(.why)").first
    cell.click()
    opened = page.locator("details[open]")
    assert cell.get_attribute("title") in opened.inner_text()
    assert in_view(opened)
    assert opened.locator(".example mark").first.is_visible()
    opened.get_by_text("Curves and diagnostics").click()
    assert in_view(page.locator(".task:has(details[open]) > div > figure").first)


def test_tables_sort_by_value_and_filter_by_name(page):
    def sorted_by(table, heading, column):
        table.get_by_role("button", name=heading).click()
        return table.locator(f"tbody tr > :nth-child({column})").all_inner_texts()

    table = page.locator(".task .sortable").first
    down = list(map(float, sorted_by(table, "Median", 2)))
    assert down == sorted(down, reverse=True) != down[::-1]
    assert list(map(float, sorted_by(table, "Median", 2))) == down[::-1]
    assert sorted_by(page.locator("#document-study-x table"), "loss", 1) == ["d", "a", "b", "c"]

    page.fill("#filter", "CELL3 delay=10")
    assert [name.strip() for name in table.locator("tbody th:visible").all_inner_texts()] == [
        "cell3"
    ]
    assert page.locator(".task:visible, .grid tbody tr:visible").count() == 2
