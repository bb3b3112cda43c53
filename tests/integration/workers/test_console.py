"""The console of a fleet whose archive is in S3, in a real browser."""

import re
import zipfile

import pytest
from playwright.sync_api import expect, sync_playwright

from harvester.browser import chromium
from tests.support import archive
from tests.support.console import PASSWORD
from tests.support.crawling import wait_until
from tests.support.web import tree, tree_urls


@pytest.mark.tools
def test_a_harvest_is_edited_from_two_tabs_run_downloaded_and_deleted(fleet, bucket, serve, tmp_path):
    def press(name, tab=None):
        (tab or page).get_by_role("button", name=name, exact=True).click()

    fleet.env |= bucket.env | {"HARVESTER_ARCHIVE": "s3://archive/warcs"}
    server, web = fleet.start("serve", "--port", 0), serve(tree(5))
    fleet.start("scheduler")
    fleet.worker()
    link = wait_until(lambda: re.search(r"http://\S+/setup\S+", server.output))[0]
    with sync_playwright() as playwright:
        only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = playwright.chromium.launch(executable_path=chromium.check(), args=[only_loopback])
        context = browser.new_context(base_url=link.partition("/setup")[0])
        context.set_default_timeout(90_000)
        expect.set_options(timeout=90_000)
        page, other = context.new_page(), context.new_page()
        page.goto(link)
        for name, text in (("name", "keeper"), ("password", PASSWORD), ("again", PASSWORD)):
            page.locator(f"input[name={name}]").fill(text)
        press("Make the admin")
        expect(page.get_by_text("No job is running")).to_be_visible()

        page.goto("/harvests")
        page.get_by_text("Apply a harvest file").click()
        options = f"[options]\nproxy = '{web.url}'\ndelay = 0"
        page.get_by_label("Paste it").fill(f"name = 'news'\nactive = false\nseeds = ['http://a.test/0']\n{options}")
        press("Apply")
        expect(page.get_by_text("news is created")).to_be_visible()

        for tab, cap in ((page, "3"), (other, "4")):
            tab.goto("/harvests/news/settings")
            tab.get_by_label("Most URLs from a domain").fill(cap)
        press("Save", other)
        expect(other.get_by_text("Saved. Runs")).to_be_visible()
        other.goto("/harvests/news/definition")
        press("Save")
        expect(page.locator(".question")).to_contain_text("objects_per_domain: 4")
        assert fleet.json("harvest", "show", "news")["definition"]["options"]["objects_per_domain"] == "4"
        press("Save mine anyway")
        expect(page.get_by_text("Saved. Runs")).to_be_visible()

        press("Activate", other)
        expect(other.locator(".question")).to_contain_text("has changed since you opened it")
        press("Save mine anyway", other)
        expect(other.get_by_role("link", name="Run 1")).to_be_visible()
        assert fleet.finished(1).objects == 3

        page.goto("/jobs/1/changes")
        expect(page.get_by_text("Now 3", exact=True)).to_be_visible()
        page.get_by_label("Most URLs from a domain").fill("50")
        press("Change and carry on")
        wait_until(lambda: fleet.job(1).objects == 5 and fleet.job(1).closed)
        wait_until(lambda: not fleet.rows("SELECT id FROM files WHERE state != 'stored'"))
        page.goto("/jobs/1/qa")
        press("Accept")
        expect(page.get_by_text("1 seed accepted")).to_be_visible()

        page.goto("/harvests/news/definition")
        page.locator("summary", has_text="Delete").click()
        press("Delete this harvest")
        press("Delete it")
        expect(page.get_by_text("Its runs are kept, under news (deleted).").first).to_be_visible()
        page.get_by_text("Deleted harvests").click()
        page.get_by_role("link", name="news (deleted)").click()
        expect(page.get_by_role("link", name="Run 1")).to_be_visible()

        page.goto("/jobs/1/files")
        for file in page.get_by_role("link", name=re.compile(r"\d{5}\.warc\.gz")).all():
            with page.expect_download() as download:
                file.click()
            download.value.save_as(tmp_path / "saved" / download.value.suggested_filename)
        with page.expect_download() as download:
            page.locator("a[href$='/exports/wacz']").click()
        with zipfile.ZipFile(download.value.path()) as package:
            assert b"http://a.test/0" in package.read("pages/pages.jsonl")
    archive.assert_each_once(archive.read(tmp_path / "saved"), tree_urls(["a.test"], 5))
