"""The page in Chromium, opened as a file."""

import pytest
from history import chromium
from history.recordings import HOSTILE, commit_id, hostile, passed, results, size, story
from selenium import webdriver
from selenium.webdriver import ActionChains
from selenium.webdriver.support.ui import Select, WebDriverWait
from support import need

from regress_action import history

pytestmark = pytest.mark.heavy


class Page:
    def __init__(self, browser):
        self.browser = browser

    def all(self, selector):
        return self.browser.find_elements("css selector", selector)

    def wait_for(self, selector):
        return WebDriverWait(self.browser, 60, 0.05).until(lambda _: self.all(selector))[0]

    def texts(self, selector):
        return [" ".join(node.text.split()) for node in self.all(selector) if node.is_displayed()]

    def click_to_open(self, node):
        """The address that a click asks for; nothing is loaded."""
        self.browser.execute_script("window.opened = null; window.open = (url) => { window.opened = url; }")
        ActionChains(self.browser).move_to_element(node).pause(0.3).click().perform()
        return WebDriverWait(self.browser, 30, 0.05).until(lambda b: b.execute_script("return window.opened"))


@pytest.fixture(scope="module")
def browser():
    need("chromium", "chromedriver")
    with chromium.start() as driver:
        yield driver


@pytest.fixture
def show(browser, tmp_path):
    def show(recorded, title="History"):
        file = tmp_path / "page.html"
        file.write_text(history.as_html(history.build(recorded), title), encoding="utf-8")
        browser.get(file.as_uri())
        return Page(browser)

    yield show
    # A script error shows here, and so does any request, since the page's policy refuses them all.
    assert [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"] == []


def test_charts_changes_and_grid_lead_to_their_commits(show):
    page = show(story())
    address = "https://example.invalid/commit/{}".format
    page.wait_for(".card:nth-child(3) .scatterlayer .point")
    assert page.texts(".card h3") == ["matmul latency host", "matmul size_bytes host", "softmax latency host"]
    assert page.texts("#changes .badge") == ["creep", "worse"]
    assert page.all("#changes tr:nth-child(2) td:last-child a")[0].get_attribute("href") == address(
        commit_id(70)
    )

    (amount,) = page.texts("#changes td.worse")
    assert amount in page.texts(".card:first-child .textpoint")
    assert page.texts(".card:first-child .shape-label-text") == ["new hardware"]
    assert "Xeon 8370C" in page.texts(".card:first-child .legend")[0]
    point = page.all(".card:first-child .scatterlayer .trace:first-child .point")[10]
    assert page.click_to_open(point) == address(commit_id(10))
    assert "Change 10 · Xeon 8370C" in page.texts(".card:first-child .caption")[0]

    assert page.texts("#grid .row > :last-child")[0] == f"failing since {commit_id(100)[:7]}"
    assert page.click_to_open(page.wait_for(".strip .skipped")) == address(commit_id(42))
    assert "no CUDA device" in page.texts("#grid .caption")[0]


def test_filters(show):
    page = show(story())
    page.wait_for("#filter").send_keys("LATENCY soft")
    assert page.texts(".card h3") == ["softmax latency host"]
    assert page.texts("#grid .row b") == ["softmax"]
    assert page.texts("#changes tr") == []
    page.wait_for(".card:not([hidden]) .scatterlayer .point")

    page.wait_for("#filter").send_keys(webdriver.Keys.BACKSPACE * 12)
    page.wait_for("#eventful").click()
    assert page.texts(".card h3") == ["matmul latency host", "matmul size_bytes host"]
    assert page.texts("#grid .row b") == ["llama"]
    Select(page.wait_for("#range")).select_by_visible_text("Last 30 commits")
    assert page.texts(".card h3") == ["matmul size_bytes host"]


def test_only_charts_near_the_window_are_drawn(show):
    page = show(results(index, *(passed(f"case{n:03}", size(n)) for n in range(200))) for index in range(3))
    page.wait_for(".card:first-child .scatterlayer .point")
    page.browser.execute_script("scrollTo(0, document.body.scrollHeight)")
    page.wait_for(".card:last-child .scatterlayer .point")
    assert not page.all(".card:first-child .scatterlayer")
    assert len(page.all(".card .scatterlayer")) < 20


def test_users_text_stays_text(show):
    page = show(hostile(), title="</title><img src=x>")
    page.wait_for(".scatterlayer .point")
    assert page.browser.title == "</title><img src=x>"
    assert page.wait_for(".card h3 b").get_attribute("textContent") == HOSTILE
    assert not page.all("img, a[href^=javascript]")


def test_an_empty_history(show):
    page = show([])
    assert page.texts("header .muted") == ["No results are recorded"]
    assert page.texts("h2") == []
