"""The page in Chromium, opened as a file."""

from urllib.parse import urlencode

import pytest
from history import chromium
from history.browsing import DESKTOP, PHONE, Page, card, chart, strip
from history.recordings import (
    ERROR,
    EXCERPT,
    HOSTILE,
    LONG,
    TEAM_SUITE,
    commit_id,
    failed,
    hostile,
    passed,
    ratio,
    results,
    size,
    team,
    timing,
)
from selenium.webdriver import Keys
from selenium.webdriver.support.ui import Select
from support import need

from regress_action import history

pytestmark = pytest.mark.heavy

MATMUL, ANCHORED = "matmul latency", "matmul latency against the anchor"
WHOLE_ERROR = f"compile: {ERROR}\n{EXCERPT}\ntileToSharedMemory"
SCREENS = pytest.mark.parametrize("screen", [DESKTOP, PHONE], ids=["desktop", "phone"])


def short(index):
    return commit_id(index)[:7]


def linked(index):
    return commit_id(index)[:12]


def url(index):
    return f"https://example.invalid/commit/{commit_id(index)}"


@pytest.fixture(scope="module")
def browser():
    need("chromium", "chromedriver")
    with chromium.start() as driver:
        yield driver


@pytest.fixture(scope="module")
def teams():
    return history.build(team(), suite=TEAM_SUITE)


@pytest.fixture
def show(browser, teams, tmp_path):
    def show(recorded=None, screen=DESKTOP, scheme="light", title="History", **address):
        file = tmp_path / "page.html"
        built = teams if recorded is None else history.build(recorded)
        file.write_text(history.as_html(built, title), encoding="utf-8")
        return Page(browser, f"{file.as_uri()}#{urlencode(address)}".rstrip("#"), screen, scheme)

    yield show
    # A script error shows here, and so does any request, since the page's policy refuses them all.
    assert [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"] == []
    assert len(browser.window_handles) == 1


def test_filters_live_in_the_address_through_reload_and_back(show):
    page = show()
    everything = page.texts(".card h3")
    page.click(page.middle("#filter"))
    page.press("LATENCY mat")
    page.click(page.middle("#eventful"))
    Select(page.browser.find_element("id", "range")).select_by_visible_text("Last 30 commits")
    assert page.address == {"filter": "LATENCY mat", "only": "changes", "last": "30"}

    def state():
        return page.controls, page.texts(".card h3")

    both = [f"{MATMUL} host", f"{ANCHORED} host"]
    assert state() == (["LATENCY mat", "30", True], both[1:])
    page.browser.refresh()
    assert state() == (["LATENCY mat", "30", True], both[1:])
    page.browser.get("about:blank")
    for expected in [
        (["LATENCY mat", "30", True], both[1:]),
        (["LATENCY mat", "0", True], both),
        (["LATENCY mat", "0", False], both),
        (["", "0", False], everything),
    ]:
        page.browser.back()
        page.until(lambda expected=expected: state() == expected)


def test_a_link_keeps_its_zoom_and_point_when_the_page_is_rebuilt(show):
    address = {"from": linked(60), "to": linked(79), "show": f"chart:{MATMUL} on host", "at": linked(70)}
    page = show(list(team())[50:], **address)
    assert page.text("#count").endswith(" 20 commits") and "Change 70" in page.text(".detail")
    assert 0 < page.boxes(".detail")[0]["bottom"] < DESKTOP["height"]

    page = show(list(team())[65:], **address)
    assert f"commit {linked(60)}" in page.text("#notice")
    assert page.text("#count").endswith(" 15 commits")
    assert show(last="-x", at="?", **{"from": ""}).text("#count").endswith(" 120 commits")


@SCREENS
def test_what_fails_is_plain_text_on_the_first_screen(show, screen):
    page = show(screen=screen)
    entry = page.text("#failing article")
    assert entry.startswith(f"llama host failing since {short(100)} Change 100 ")
    assert f"Last passed at {short(99)}." in entry
    assert page.each("#failing pre", "[node.innerText, node.scrollWidth <= node.clientWidth]") == [
        [WHOLE_ERROR, True]
    ]
    assert page.each("#failing a", "node.href") == [url(100), url(99)]
    assert page.boxes("#failing pre")[0]["top"] < screen["height"]


def test_a_click_on_a_cell_names_its_case_and_stays_as_the_pointer_moves(show):
    page = show()
    page.click(page.middle(f"{page.bring(strip('llama'))} .failed"))
    said = page.text(".detail")
    assert said.startswith(f"failed llama host {short(82)} Change 82")
    assert page.each(".detail pre", "node.innerText") == [WHOLE_ERROR]
    for place in page.middle(strip("llama")), page.middle(strip("softmax")), page.middle(".detail a"):
        page.mouse("Moved", place)
    assert page.text(".detail") == said
    page.click(page.middle(".strip .skipped"))
    assert short(42) in page.text(".detail") and page.text(".detail pre") == "no CUDA device"


def test_the_mouse_selects_zooms_and_opens_nothing(show, teams):
    page = show()
    points = f"{page.bring(chart(MATMUL))} .point"
    (series,) = [one for one in teams.series if f"{one.case} {one.metric}" == MATMUL]
    for at in 10, 71:
        page.click(page.middle(points, at))
        assert page.text(".detail b") == f"{series.values[at]:.5g} ms" == page.text(".hover text")
        assert page.each(".detail a", "node.href") == [url(at)]
    page.mouse("Moved", page.middle(points, 20))
    assert "Change 71" in page.text(".detail")

    page.drag(page.middle(points, 27), page.middle(points, 21))
    assert page.address == {"from": linked(21), "to": linked(27), "show": f"chart:{MATMUL} on host"}
    assert len(page.boxes(points)) == 7 and not page.texts(".detail, #failing")
    labels = page.texts(f"{chart(MATMUL)} .x-label")[::2]
    assert len(labels) >= 3 and set(labels) <= set(map(short, range(21, 28)))
    ticks = list(map(float, page.texts(f"{chart(MATMUL)} .y-label")))
    assert len(set(ticks)) == len(ticks) >= 2 and min(ticks) > 9

    page.browser.back()
    page.until(lambda: len(page.boxes(points)) == 120)
    page.browser.forward()
    page.until(lambda: len(page.boxes(points)) == 7)
    top = page.boxes(page.bring(chart(MATMUL)))[0]["top"]
    page.click(page.middle(points, 3), times=2)
    assert len(page.boxes(points)) == 120 and "from" not in page.address
    assert page.boxes(chart(MATMUL))[0]["top"] == pytest.approx(top, abs=1)


def test_a_finger_selects_and_zooms_by_taps_and_scrolls_by_swipes(show):
    page = show(screen=PHONE)
    x, y = page.middle(f"{page.bring(strip('softmax'))} .flaky")
    page.tap((x + 9, y))
    assert page.text(".detail").startswith(f"flaky softmax host {short(20)}")

    page.tap(page.middle(f"{page.bring(chart(ANCHORED))} .point", 14))
    assert page.each(".detail a", "node.href") == [url(74)]
    assert page.boxes(".detail .reading")[0]["bottom"] <= PHONE["height"]
    assert all(min(box["width"], box["height"]) >= 44 for box in page.boxes("button"))
    page.tap(page.middle('[title="Select the one after"]'))
    page.tap(page.middle('[title="Zoom in here"]'))
    address = page.address
    assert (address["from"], address["at"], address["to"]) == (linked(60), linked(79), linked(99))

    for track in strip("llama"), chart(MATMUL):
        start = page.middle(page.bring(track))
        before = page.run("return scrollY")
        page.swipe(start, right=40, down=-200)
        page.until(lambda before=before: page.run("return scrollY") > before + 100)
    page.swipe(page.middle(page.bring(chart(MATMUL))), right=-120)
    assert page.address == address


def test_the_keyboard_reaches_every_cell_and_point(show):
    page = show()
    page.tab_to(strip("llama"))
    page.press(Keys.LEFT * 21)
    assert page.text(".detail").startswith(f"passed llama host {short(99)}")
    assert page.each(":focus", "node.ariaValueText")[0].startswith(f"passed llama host. {short(99)}")
    page.press(Keys.ESCAPE)
    assert not page.texts(".detail") and "at" not in page.address

    page.tab_to(chart(MATMUL))
    assert page.each(":focus", "getComputedStyle(node).outlineStyle") == ["solid"]
    page.press(Keys.HOME, Keys.RIGHT, "+++")
    assert page.address == {
        "from": linked(0),
        "to": linked(4),
        "show": f"chart:{MATMUL} on host",
        "at": linked(1),
    }
    page.press(Keys.RIGHT * 4)
    assert page.address["at"] == linked(5) and page.address["from"] != linked(0)
    page.press("0", Keys.END, "\t")
    assert "from" not in page.address and page.each(":focus", "node.href") == [url(119)]
    page.press("\t", Keys.ENTER, Keys.ENTER)
    assert "Change 117" in page.text(".detail")
    page.press(Keys.ESCAPE)
    assert page.each(":focus", "node.ariaLabel") == [f"{MATMUL} on host"]


@pytest.mark.parametrize(
    "screen", [DESKTOP, DESKTOP | {"width": 820}, PHONE], ids=["wide", "narrow", "phone"]
)
def test_all_fits_the_screen_and_a_change_leads_to_its_uncovered_chart(show, screen):
    page = show(screen=screen)
    assert page.run("return document.documentElement.scrollWidth") <= screen["width"]
    assert all(box["right"] <= screen["width"] for box in page.boxes("td, h3, .name, .badge, #bar > *"))
    assert page.texts("#changes tr:last-child td.number") == ["7.05 ms", "9.11 ms", "+29.2%"]
    assert min(box["width"] for box in page.boxes(".strip")) >= 320
    assert min(box["width"] for box in page.boxes(".strip span")) >= 3
    for names in ".row .name", ".card h3":
        assert sum(text.startswith((LONG.format(1), LONG.format(2))) for text in page.texts(names)) == 2
        assert all(page.each(names, "node.scrollWidth <= node.clientWidth"))

    link = page.middle(page.bring("#changes tr:last-child a.name b"))
    page.tap(link) if screen["mobile"] else page.click(link)
    (title,), (bar,) = page.boxes(f"{card(MATMUL)} h3"), page.boxes("#bar")
    assert max(0, bar["bottom"]) <= title["top"] < screen["height"] / 2
    assert "+29.2%, from 7.05 ms to 9.11 ms" in page.text(".detail")


def test_a_failing_case_says_so_on_its_chart_and_a_removed_one_does_not(show):
    page = show()
    assert page.texts(".row .state")[:2] == [f"failing since {short(100)}", f"removed after {short(59)}"]
    assert page.text(f"{card('old size_bytes')} .state") == f"removed after {short(59)}"
    assert page.text(f"{card('llama latency')} .state").startswith(f"failing since {short(100)} compile: ")
    assert page.text(f"{card('llama latency')} .latest") == f"203 ms at {short(99)}"

    llama = page.bring(chart("llama latency"))
    # The line breaks at the new CPU, at the skips and at the failures.
    assert page.each(f"{llama} .line", "node.getAttribute('d').split('L').length") == [30, 10, 35, 15]
    page.click(page.middle(f"{llama} .band"))
    assert page.text(".detail").startswith(f"No value failed llama {short(82)}")
    assert page.each(".detail pre", "node.innerText") == [WHOLE_ERROR]


def test_badges_follow_the_filter(show):
    def badges(**address):
        page = show(**address)
        return page.text("#headline"), page.texts(".card .badge"), page.texts(".row .badge")

    assert badges() == (
        "1 failing · 1 stepped worse · 1 worse than the anchor · 1 crept",
        ["failing", "worse", "worse than the anchor", "creep", "removed"],
        ["failing", "removed"],
    )
    assert badges(last=30, filter="matmul latency") == (
        "1 worse than the anchor in this view",
        ["worse than the anchor"],
        [],
    )
    assert badges(to=linked(55), filter="l") == (
        "1 failing · 1 crept in this view",
        ["creep", "failing"],
        ["failing"],
    )


def test_an_empty_result_says_so_and_offers_the_way_back(show):
    page = show(filter="softmax", only="changes", last=30)
    assert page.text("#empty span") == "No change or failure matches “softmax” in these commits."
    assert page.texts("h2, #headline") == []
    page.click(page.middle("#empty button"))
    assert (page.controls, page.address, len(page.texts("h2"))) == (["", "0", False], {}, 4)


def test_ratios_are_drawn_with_their_intervals_and_break_at_a_new_anchor(show):
    ratios = [ratio(0.0), ratio(0.04), ratio(0.08, verdict="regressed"), ratio(0.0, "v2.0", interval=None)]
    ratios[3:] = [ratios[3].changed(name=f"{days} days back") for days in (28, 29)]
    page = show(results(at, passed("matmul", timing(1), anchored=[one])) for at, one in enumerate(ratios))
    drawn = page.bring(chart(ANCHORED))
    points = [page.middle(f"{drawn} .point", index) for index in range(4)]
    per_percent = (points[0][1] - points[2][1]) / 8
    assert per_percent > 5 and points[1][1] == pytest.approx(points[0][1] - 4 * per_percent, abs=0.1)
    assert [box["height"] for box in page.boxes(f"{drawn} .whisker")] == pytest.approx(
        [2 * per_percent] * 3, abs=2
    )
    assert [page.middle(f"{drawn} .zero", index)[1] for index in (0, 1)] == pytest.approx(
        [points[0][1]] * 2, abs=0.1
    )
    line, _ = page.boxes(f"{drawn} .line")
    assert line["right"] < page.middle(f"{drawn} .break")[0] < points[3][0]
    assert page.texts(f"{drawn} .break-label") == ["v1.0", short("v2.0")]

    page.click(points[2])
    assert page.text(".detail").startswith(
        f"+8% against v1.0 ({short('v1.0')}) regressed interval +7% to +9% · 40 pairs"
    )


def test_a_metric_that_is_gone_is_no_longer_worse_than_its_anchor(show):
    slow = passed("matmul", timing(1), anchored=[ratio(0.1, verdict="regressed")])
    recorded = [results(at, case) for at, case in enumerate([slow, failed("matmul"), passed("matmul")])]
    assert "1 worse than the anchor" in history.as_text(history.build(recorded[:2]))
    assert "1 worse than the anchor" in show(recorded, to=linked(1)).text("#headline")
    assert "anchor" not in history.as_text(history.build(recorded))
    page = show(recorded)
    assert page.text("#headline").startswith("Nothing is failing")
    drawn = page.bring(chart(ANCHORED))
    assert min(box["left"] for box in page.boxes(f"{drawn} text")) >= page.boxes(drawn)[0]["left"]


def test_tab_leaves_no_title_under_the_bar(show):
    page = show(screen=DESKTOP | {"height": 600})
    page.each(chart("llama latency"), "node.focus()")
    page.run("scrollBy(0, arguments[0] - 70)", page.boxes(chart(MATMUL))[0]["top"])
    page.press(Keys.TAB)
    assert page.boxes(".card:focus-within")[0]["top"] >= page.boxes("#bar")[0]["bottom"]


def test_a_link_to_the_last_commits_keeps_a_point_that_newer_ones_have_passed(show):
    page = show(last=10, show=f"chart:{MATMUL} on host", at=linked(100))
    assert page.controls[1] == "20" and short(100) in page.text(".detail")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_contrast(show, scheme):
    pool = (results(at, passed("pool", size(100 - 10 * at)), cpu=f"CPU {at // 2}") for at in range(10))
    tall = DESKTOP | {"height": 2600}
    measured = []
    for recorded, address in (None, {"show": "row:llama on host", "at": linked(82)}), (pool, {"to": "gone"}):
        page = show(recorded, tall, scheme, **address)
        page.until(lambda page=page: len(page.boxes("svg")) == len(page.boxes(".chart")))
        measured += page.contrasts
    kinds = {"span.badge better", "text.x-label muted", "path.line", "span.passed", "placeholder", "pre."}
    assert kinds <= {what for what, _ in measured}
    assert {what: contrast for what, contrast in measured if contrast < 4.5} == {}


def test_axes_tell_any_values_apart(show):
    values = {"huge": (-1e308, 1e308), "close": (10**12, 10**12 + 1), "tiny": (1e-30, 2e-30), "zero": (0, 0)}
    metrics = [[size(pair[at]).changed(name=name, unit="") for name, pair in values.items()] for at in (0, 1)]
    page = show((results(at, passed("case", *metrics[at])) for at in (0, 1)), PHONE)
    for name in values:
        drawn = page.bring(chart(f"case {name}"))
        labels = page.texts(f"{drawn} .y-label")
        assert len(set(labels)) == len(labels) >= 2, name
        assert min(box["left"] for box in page.boxes(f"{drawn} text")) >= page.boxes(drawn)[0]["left"]


def test_a_large_suite_is_drawn_as_it_is_needed(show):
    cases = [*(passed(f"case{n:03}", size(n)) for n in range(200)), *(failed(f"bad{n}") for n in range(12))]
    page = show(results(index, *cases) for index in range(3))
    assert len(page.boxes("#failing article")) == 10
    page.click(page.middle(page.bring("#failing .more")))
    assert len(page.boxes("#failing article")) == 12
    page.bring(chart("case000 size_bytes"))
    page.bring(chart("case199 size_bytes"))
    assert not page.boxes(".card:first-child svg") and len(page.boxes("svg")) < 20


def test_users_text_stays_text(show):
    page = show(hostile(), title="</title><img src=x>", show=HOSTILE, filter="<img")
    assert page.browser.title == "</title><img src=x>"
    for track in ".row:last-child .strip", ".card:first-child .chart", ".card:last-child .chart":
        page.click(page.middle(page.bring(track)))
        assert HOSTILE in page.each(".detail", "node.textContent")[0]
    page.browser.refresh()
    assert page.boxes(".card:last-child .detail")
    assert set(page.each("h3 b", "node.textContent")) == {HOSTILE}
    assert not page.run("return document.querySelector('img, a[href^=javascript]')")


def test_an_empty_history(show):
    page = show([])
    assert page.text("body") == "History No results are recorded"
