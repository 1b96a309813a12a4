"""The audit's HTML file, in headless Chromium."""

import re
import shlex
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
        page.on("request", lambda request: requests.add(request.url.partition("#")[0]))
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.goto(report.as_uri(), timeout=120_000)
        return page

    yield open_report
    for context in browser.contexts:
        context.close()
    assert (requests, complaints) == ({report.as_uri()}, [])


def names(page):
    return page.locator("#groups tbody th button").all_text_contents()


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def search(page, text):
    page.get_by_role("searchbox").fill(text)
    return names(page)


def opened(page):
    return page.locator("#groups button[aria-expanded=true]").all_text_contents()


def in_sight(page, locator):
    """Wholly in the window, and not behind the bar."""
    box, bar = locator.bounding_box(), page.locator(".controls").bounding_box()
    across = box["x"] >= 0 and box["x"] + box["width"] <= page.viewport_size["width"]
    top, bottom = box["y"], box["y"] + box["height"]
    return across and top >= bar["y"] + bar["height"] and bottom <= page.viewport_size["height"]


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

    picture = page.locator(f"#{ids['web']} .picture")
    expect(picture).to_be_hidden()
    page.get_by_role("button", name="web", exact=True).press("Space")
    expect(picture).to_be_visible()
    expect(picture).to_contain_text("thumbnails")
    expect(picture).to_contain_text("tcp/5432")


def test_what_can_go_today_has_a_command_that_deletes_it(net, tool, open_report):
    tool.config = tool.config.rename(tool.folder / "it's $(my) policy.yaml")
    ids = estate.build(net)
    page = open_report(permissions=["clipboard-read", "clipboard-write"])

    button(page, "Can go today: 4").click()
    assert names(page) == ["old-bastion", "blue", "green", "old-nodes"]
    button(page, "blue").click()
    button(page, "Copy").click()
    expect(button(page, "Copied")).to_be_visible()

    program, *arguments = shlex.split(page.evaluate("navigator.clipboard.readText()"))
    assert (program, arguments[-1]) == ("sg-unblocker", str(tool.config))
    assert tool(*arguments, "--yes").code == 0
    assert not net.exists(ids["blue"])


def test_a_search_finds_what_an_instance_has_and_says_why(net, open_report):
    ids = estate.build(net)
    instance = net.instance(ids["database"], {"owner": "dba"})
    page = open_report()

    assert search(page, instance) == ["database"]
    expect(page.locator(".why")).to_have_text(re.compile(f"^held by .*{instance}"))
    assert search(page, "owner=dba") == ["database"]
    expect(page.locator(".why")).to_have_text(re.compile(f"{instance}.*tagged owner=dba"))
    assert search(page, "held") == []


def test_the_address_holds_the_view(net, open_report):
    groups = [net.group(f"service-{number:03}") for number in range(250)]
    page = open_report()
    report = page.url

    page.get_by_role("searchbox").press_sequentially("serv")
    button(page, "Group").click()
    button(page, "Group").click()
    button(page, "Next").click()
    button(page, "service-120").click()
    view = names(page)
    page.reload()
    assert (names(page), view[0], opened(page)) == (view, "service-149", ["service-120"])
    expect(page.get_by_role("searchbox")).to_have_value("serv")

    page.goto(f"{report}#{groups[240]}")
    expect(button(page, "service-240")).to_be_focused()
    assert opened(page) == ["service-240"]
    page.go_back()
    expect(button(page, "service-120")).to_be_focused()
    assert names(page) == view

    for _ in range(5):
        page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("")
    button(page, "service-007").click()
    assert page.url == f"{report}#{groups[7]}"

    page.goto(f"{report}#sg-12345678")
    expect(page.get_by_role("alert")).to_have_text("sg-12345678 is not in this report.")
    page.goto(f"{report}#page=99&sort=%")
    expect(page.get_by_role("status")).to_have_text("201\u2013251 of 251")


def test_everything_follows_the_choice_of_a_vpc(aws, net, open_report):
    estate.build(net)
    other = aws.network()
    leftover = other.eni(other.group("nodes"), "cni")
    page = open_report()

    page.get_by_label("VPC", exact=True).select_option(other.vpc_id)
    page.emulate_media(media="print")

    assert names(page) == ["nodes", "default"]
    assert sum(map(int, page.locator(".totals b").all_text_contents())) == 2
    expect(page.locator("#leftovers tbody tr:visible")).to_have_text([re.compile(leftover)])
    expect(page.locator(".also")).to_contain_text("Leftover ENIs: 1")
    expect(page.locator("#cycles")).to_be_hidden()
    expect(page.get_by_text(f"Showing 2 of 11: {other.vpc_id}.")).to_be_visible()


@pytest.mark.parametrize("width", [390, 1280])
def test_what_is_asked_for_comes_into_sight(net, open_report, width):
    ids = estate.build(net)
    for number in range(80):
        net.instance(net.group(f"worker-{number}"))
    page = open_report(viewport={"width": width, "height": 700})

    page.goto(f"{page.url}#{ids['web']}")
    expect(button(page, "web")).to_be_focused()
    for part in ("th button", ".verdict", ".cuts", ".lost"):
        assert in_sight(page, page.locator(f"#{ids['web']} {part}").first)
    assert page.evaluate("document.documentElement.scrollWidth") == width

    for _ in range(4):
        page.keyboard.press("Shift+Tab")
        assert in_sight(page, page.locator(":focus"))

    page.evaluate("scrollTo(0, 3000)")
    page.get_by_role("searchbox").press_sequentially("worker")
    assert in_sight(page, button(page, names(page)[0]))


def test_equal_holders_are_one_box_that_names_them_all(net, open_report):
    fleet, pair, named = (net.group(name) for name in ("fleet", "pair", "named"))
    instances = [net.instance(fleet) for _ in range(200)]
    net.instance(pair), net.instance(pair)
    for port in range(10):
        net.allow(net.default_group, named, port)
    page = open_report()

    button(page, "Held by").click()
    assert names(page)[:3] == ["fleet", "named", "pair"]
    button(page, "fleet").click()
    assert page.pdf(prefer_css_page_size=True).count(b"/Type /Page\n") in (1, 2)

    page.get_by_text("200 resources", exact=True).click()
    listed = page.locator(".facts").inner_text()
    assert all(instance in listed for instance in instances)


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

    page = open_report(java_script_enabled=False)

    assert page.locator(f"#{ids['web']} .picture").is_visible()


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

    page.locator("#cycles").get_by_role("link", name=min(groups)).click()
    expect(page.locator(f"#{min(groups)} .picture")).to_be_in_viewport()

    page.get_by_role("searchbox").fill("service-12")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert {f"service-{number}" for number in range(1200, 1300)} < set(names(page))


def test_wide_spaces_and_joiners_are_found_as_typed(net, open_report):
    for name in estate.TYPED:
        net.group(name)
    page = open_report()

    for name in estate.TYPED:
        assert search(page, name) == [name]
