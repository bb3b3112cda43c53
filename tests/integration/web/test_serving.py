"""`harvester serve` as a process, with a real browser and with `submit --server`."""

import json
import os
import re
import signal

import openpyxl
import pytest
from playwright.sync_api import expect, sync_playwright

from harvester.browser import chromium as browser
from tests.support import archive
from tests.support.console import PASSWORD, Client
from tests.support.crawling import command, started
from tests.support.web import links, prose, tree


@pytest.fixture
def served(crawl):
    """The process, its address, and the link for the first admin."""
    with started("serve", "--workspace", crawl.folder, "--port", 0, "--allow-network", "127.0.0.1") as process:
        link = next(found[0] for line in process.stdout if (found := re.search(r"http://\S+/setup\S+", line)))
        yield process, link.partition("/setup")[0], link


def parish(hit):
    """The calendar slows down after a month, so that most of it is still queued however slow the console is."""
    if hit.path == "/":
        return links(*(f"/news/{n}" for n in range(6)), *(f"/calendar/{n}" for n in range(400)))
    day = re.fullmatch(r"/calendar/(\d+)", hit.path)
    return links(text=prose(hit.url), wait=5 if day and int(day[1]) > 30 else 0)


def test_from_the_first_sign_in_to_a_downloaded_warc(served, serve, crawl, tmp_path):
    (process, url, link), web = served, serve(parish)
    book = openpyxl.Workbook()
    for row in (("Subject", "URL"), ("Parish", f"{web.url}/"), ("Broken", "sftp://files.test/")):
        book.active.append(row)
    book.save(sheet := tmp_path / "seeds.xlsx")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(
            executable_path=browser.check(), args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        )
        page, complaints = chromium.new_page(), []
        expect.set_options(timeout=90_000)
        page.set_default_timeout(90_000)
        page.on(
            "console",
            lambda message: (
                complaints.append(message.text)
                if "status of 4" not in message.text and message.type == "error"
                else None
            ),
        )
        page.on("pageerror", lambda error: complaints.append(error))
        page.on("request", lambda request: request.url.startswith(url) or complaints.append(request.url))

        def press(name):
            page.get_by_role("button", name=name, exact=True).click()

        def open_(name):
            page.get_by_role("link", name=name).first.click()

        page.goto(link)
        expect(page.get_by_label("Name")).to_be_focused()
        page.keyboard.type("keeper")
        for text in (PASSWORD, PASSWORD):
            page.keyboard.press("Tab")
            page.keyboard.type(text)
        page.keyboard.press("Enter")
        expect(page.get_by_text("No job is running")).to_be_visible()

        open_("New harvest")
        page.get_by_label("Or choose a sheet").set_input_files(sheet)
        press("Check the seeds")
        expect(page.locator("#verdicts")).to_contain_text("1 rejected")
        with page.expect_download() as download:
            press("Download the rejected rows")
        assert "sftp://files.test/" in download.value.path().read_text()
        page.get_by_label("Would this address be taken?").fill("http://far.test/")
        page.keyboard.press("Enter")
        expect(page.locator("#trial")).to_contain_text("outside the scope")
        page.get_by_label("Pause between requests").fill("soon")
        page.get_by_label("Name", exact=True).fill("Parish news")
        press("Save and activate")
        expect(page.get_by_role("alert").last).to_contain_text("Pause between requests: must be")
        page.get_by_label("Pause between requests").fill("0.2")
        press("Save and activate")
        expect(page.get_by_text("without its 1 rejected row")).to_be_visible()

        open_("Home")
        open_("Job 1")
        expect(page.get_by_role("img", name=re.compile(r"Answers over time, now ([2-9]|\d\d)"))).to_be_visible()
        open_("Frontier")
        page.get_by_role("row").filter(has_text="/calendar/").get_by_role("link", name="Remove").click()
        press("Preview")
        expect(page.get_by_text(re.compile(r"It would remove [34]\d\d of"))).to_be_visible()
        press("Remove")
        expect(page.get_by_role("button", name="Undo")).to_be_visible()
        open_("Progress")
        expect(page.get_by_role("heading", level=1)).to_contain_text("finished")

        open_("Downloads")
        with page.expect_download() as download:
            open_(re.compile(r"00001\.warc\.gz"))
        download.value.save_as(tmp_path / "saved" / download.value.suggested_filename)
        page.set_viewport_size({"width": 360, "height": 700})
        for path in ("/", "/new", "/jobs/1", "/jobs/1/log", "/jobs/1/files", "/harvests/Parish%20news/seeds"):
            page.goto(url + path)
            assert page.locator("html").bounding_box()["width"] == page.locator("html").evaluate("it => it.scrollWidth")
        assert "Parish" in page.locator("table").inner_text()
        assert not complaints
    captured = {record.url for record in archive.captures(archive.read(tmp_path / "saved"))}
    # The removal ends the job, which does not wait for a slow day that it was fetching then.
    abandoned = {hit.url for hit in web.hits[-1:] if parish(hit).wait} - captured
    assert captured == set(web.pages) - abandoned >= {f"{web.url}/news/{n}" for n in range(6)}
    assert len(captured) < 100
    process.send_signal(signal.SIGTERM)
    assert process.wait(30) == 0, process.stdout.read()
    crawl.audit()


def test_submit_goes_through_a_server_with_only_a_token(served, serve, tmp_path):
    (_, url, link), web, barred = served, serve(tree(9)), serve(tree(3), address="127.0.0.2")
    client = Client(url)
    client.post("/setup", data={"token": link.partition("=")[2], "name": "a", "password": PASSWORD, "again": PASSWORD})
    token = re.search(r"hv_[\w-]+", client.submit("/account/tokens", name="laptop", days="").text)[0]
    (tmp_path / "traps.txt").write_text(".*/8\n")
    (tmp_path / "mine.toml").write_text("scope.traps_file = 'traps.txt'\nlimits.min_free_disk = 0")

    def submit(*arguments, token=token):
        common = ("--server", url, "--delay", 0, "--template", "mine.toml", "--wait", "--json")
        return command("submit", *common, *arguments, cwd=tmp_path, env=os.environ | {"HARVESTER_TOKEN": token})

    (tmp_path / "sheet.csv").write_text(f"URL,Title\n{web.url}/0,A tree")
    done = submit("--seeds", "sheet.csv", f"{barred.url}/0")
    summary = json.loads(done.stdout)
    assert done.returncode == 0
    assert summary["captured"] == 8 + 1  # One is the favicon.
    assert summary["metadata"]
    assert "private" in summary["failed_seeds"][f"{barred.url}/0"]
    assert barred.hits == []
    assert "A tree" in client.get(f"/jobs/{summary['job']}/description").text
    wrong = submit("a.test", token="hv_wrong")
    assert wrong.returncode == 2
    assert "does not accept the token" in wrong.stderr
    assert not (tmp_path / "harvest").exists()
