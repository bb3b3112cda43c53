"""What a page that stays open does in a real browser, as things change behind it."""

import pytest
from playwright.sync_api import expect, sync_playwright

from harvester.accounts import users
from harvester.browser import chromium
from tests.support.console import PASSWORD


@pytest.fixture
def page(console):
    """A tab in which an admin has signed in."""
    users.add(console.database, "keeper", "admin", PASSWORD)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium.check(), args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        )
        tab, errors = browser.new_context(base_url=console.url).new_page(), []
        expect.set_options(timeout=30_000)
        tab.on("pageerror", lambda error: errors.append(error))
        tab.goto("/sign-in")
        sign_in(tab)
        expect(tab.get_by_text("No job is running")).to_be_visible()
        yield tab
        assert not errors


def sign_in(within):
    within.get_by_label("Name").fill("keeper")
    within.get_by_label("Password").fill(PASSWORD)
    within.get_by_role("button", name="Sign in").click()


def test_a_form_outlasts_a_sign_in_and_an_outage_and_then_shows_its_result(page, console):
    other = page.context.new_page()
    other.goto("/domains")
    page.goto("/account")
    purpose, make = page.get_by_label("What it is for"), page.get_by_role("button", name="Make a token")
    purpose.fill("laptop")
    users.change(console.database, users.get(console.database, "keeper"), password=PASSWORD)
    make.click()
    expect(page.get_by_role("dialog")).to_contain_text("has expired")
    sign_in(page.get_by_role("dialog"))
    expect(page.locator("dialog")).to_have_count(0)

    page.set_viewport_size({"width": 390, "height": 300})
    page.context.set_offline(True)
    make.click()
    expect(page.get_by_text("The server does not answer")).to_be_in_viewport()
    page.context.set_offline(False)

    make.click()
    expect(page.get_by_role("cell", name="laptop")).to_be_visible()
    expect(page.locator("#token")).to_contain_text("hv_")
    expect(purpose).to_have_value("")
    expect(page.get_by_text("The server does not answer")).to_be_hidden()

    other.get_by_role("button", name="Sign out").click()
    expect(other.get_by_role("heading", name="Sign in")).to_be_visible()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_when_every_seed_has_a_verdict_the_buttons_wait_for_a_tick(page, console, crawl, serve):
    crawl("http://a.test/", via=serve({"/": "page"}))
    page.goto("/jobs/1/qa")
    (accept := page.get_by_role("button", name="Accept")).click()
    expect(page.get_by_text("Every seed has a verdict")).to_be_visible()
    expect(accept).to_be_hidden()
    page.get_by_label("http://a.test/").check()
    expect(accept).to_be_visible()


def test_pages_follow_a_run_and_keep_the_focus(page, console):
    curator = console.client("curator")
    curator.ask("POST /harvests", 'name = "h"\nseeds = ["a.test"]')
    page.goto("/harvests/h")
    expect(page.get_by_text("It has not run yet")).to_be_visible()
    curator.ask("POST /harvests/h/runs", {})
    expect(page.get_by_role("link", name="Run 1")).to_be_visible()
    expect(page.get_by_role("button", name="Run now")).to_have_count(0)

    page.goto("/")
    page.keyboard.press("Tab")
    link = page.locator("main").get_by_role("link", name="h", exact=True).last
    link.focus()
    curator.submit("/runs/1/actions/pause")
    expect(page.locator(".badge.paused").first).to_be_visible()
    expect(link).to_be_focused()

    page.goto("/jobs/1/qa")
    curator.submit("/runs/1/actions/resume")
    expect(page.get_by_role("heading", level=1)).to_contain_text("running")
    page.get_by_role("button", name="Pause").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("paused")
