"""The audit's HTML file, in headless Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.audit import estate

pytestmark = pytest.mark.e2e

# Chromium otherwise calls home at every start.
QUIET = (
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync"),
)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "these tests need chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def open_report(browser, tool, tmp_path):
    """Also checks that the page fetched nothing and that the browser had no complaint."""
    report, requests, complaints = tmp_path / "audit.html", set(), []

    def open_report(**options):
        assert tool("audit", "--output", report).code == 0
        page = browser.new_page(**options)
        page.on("request", lambda request: requests.add(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.goto(report.as_uri(), timeout=120_000)
        return page

    yield open_report
    for context in browser.contexts:
        context.close()
    assert (requests, complaints) == ({report.as_uri()}, [])


def names(page):
    return page.locator("#groups tbody button").all_text_contents()


def test_the_table_is_searched_filtered_sorted_and_opened_by_keyboard(net, open_report):
    ids = estate.build(net)
    page = open_report()

    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert names(page) == ["old-bastion"]
    page.keyboard.press("Enter")

    page.get_by_role("searchbox").fill("THUMBNAILS storefront")
    assert names(page) == ["web"]
    page.get_by_role("searchbox").fill("no such thing")
    expect(page.get_by_role("status")).to_have_text("No groups match")
    page.get_by_role("searchbox").clear()

    by_name = page.get_by_role("button", name="Group", exact=True)
    by_name.press("Enter")
    assert names(page) == sorted(estate.VERDICTS)
    by_name.press("Enter")
    assert names(page) == sorted(estate.VERDICTS, reverse=True)
    page.get_by_role("button", name="Held by").press("Enter")
    assert names(page)[0] == "web"

    picture = page.locator(f"#{ids['web']} svg")
    expect(picture).to_be_hidden()
    page.get_by_role("button", name="web", exact=True).press("Space")
    expect(picture).to_be_visible()
    expect(picture).to_contain_text("thumbnails")
    expect(picture).to_contain_text("tcp/5432")


def test_hostile_text_stays_text(net, open_report):
    estate.build_hostile(net)
    page = open_report()

    page.get_by_role("button", name="Expand all").click()

    assert page.evaluate("window.hacked") is None
    assert page.locator("img").count() == 0
    for text in estate.HOSTILE[:3]:
        page.get_by_role("searchbox").fill(f"{text}={text}")
        assert names(page) == [text]
        expect(page.get_by_text(f"{text}={text}", exact=True)).to_be_visible()


def test_it_follows_the_colour_scheme_and_prints_dark_on_light(net, open_report):
    page = open_report(color_scheme="light")

    def ink():
        return page.evaluate("getComputedStyle(document.body).color")

    by_day = ink()
    page.emulate_media(color_scheme="dark")
    assert ink() != by_day
    page.emulate_media(media="print")
    assert ink() == by_day


def test_without_scripts_everything_is_shown(net, open_report):
    ids = estate.build(net)

    assert open_report(java_script_enabled=False).locator(f"#{ids['web']} svg").is_visible()


def test_ten_thousand_groups_are_shown_a_page_at_a_time(net, open_report):
    groups = [net.group(f"service-{number}") for number in range(9999)]
    for group, peer in zip(groups, groups[1:] + groups[:1], strict=True):
        net.allow(group, peer)
    page = open_report()

    assert len(names(page)) == 100
    page.get_by_role("button", name="Next").click()
    expect(page.get_by_role("status")).to_have_text("101\u2013200 of 10,000")

    page.get_by_role("searchbox").fill("service-7777")
    assert "service-7777" in names(page)

    page.get_by_role("link", name=min(groups)).click()
    expect(page.locator(f"#{min(groups)} svg")).to_be_in_viewport()

    page.get_by_role("searchbox").fill("service-12")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert {f"service-{number}" for number in range(1200, 1300)} < set(names(page))
