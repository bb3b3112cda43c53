"""Every page in a real browser: accessible in light and dark, whole on a phone, and with times in the user's zone."""

import html
import re
from collections import deque
from urllib.parse import parse_qs, quote, urljoin, urlsplit

import pytest

from harvester.web import pages
from harvester.web.replays import Replays
from tests.support import readers
from tests.support.populated import HOST, URL, WORD, populate, site

WIDE, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 800}
ZONE = "Pacific/Auckland"
ROUTES = [route for group in pages.ALL for route in group.router.routes if "GET" in route.methods]
NOT_PAGES = {"/replay", "/health", "/complaints/extract", "/jobs/{job}/replay"}
# The walk also starts from these, which answer a search or a mistake.
SEARCHES = ["/reports?by=domain&by=day", "/domains?unregistered=true", "/explain?url=/a", "/nowhere"]
SEARCHES += [f"/captures?url={quote(URL)}", f"/captures?url=*.{HOST}&hidden=true"]
SEARCHES += ["/search?q=link", f"/search?q=link&domain={HOST}", "/search?q=%22link", "/search?q=nowhere"]
SEARCHES += [f"/explain?url={quote(URL)}", f"/complaints?site={HOST}"]
# Each has a page, what to type into its fields, and the button that then shows more.
FORMS = [
    ("/new", {"seeds": f"{URL}\n{URL}\nsftp:{WORD}"}, "Check the seeds"),
    (f"/harvests/{WORD}/definition", {}, "Show what it would do"),
    (f"/harvests/{WORD}/seeds?part=test", {"seeds": f"URL,Note\nsftp:{WORD},{WORD}"}, "Check the seeds"),
    ("/jobs/4/frontier", {"pattern": ".*"}, "Preview"),
    (f"/complaints?site={HOST}", {"reason": "case 12"}, "Block"),
    ("/account", {"name": "laptop"}, "Make a token"),
]

# The other rules of axe-core judge only the markup, which is the same at any width and in any colours.
RULES_OF_STYLE = ["color-contrast", "link-in-text-block", "scrollable-region-focusable"]
SERIOUS_FINDINGS = """async (options) => (await axe.run({ ...options, resultTypes: ["violations"] })).violations
  .filter((rule) => ["serious", "critical"].includes(rule.impact))
  .map((rule) => `${rule.id}: ${rule.nodes[0].html}`)"""
OUT_OF_VIEW = """() => {
  const sticksOut = (element) => [...element.getClientRects()].some((box) => box.left < 0 || box.right > innerWidth);
  const scrolls = (element) => element.scrollWidth > element.clientWidth;
  const all = (selector) => [...document.querySelectorAll(selector)];
  return [
    ...all("html, .table").filter(scrolls),
    ...all("td, main :is(a, button, input, select, p, h1, h2)").filter(sticksOut),
    ...all("tbody tr").filter((row) => !row.querySelector("[data-main]")),
  ].map((element) => `out of view: ${element.outerHTML.slice(0, 150)}`);
}"""
MACHINE_TIMES = r"""() => {
  const main = document.querySelector("main").cloneNode(true);
  main.querySelectorAll("code, textarea").forEach((quoted) => quoted.remove());
  return main.textContent.match(/(?<!=)\d{4}-\d\d-\d\d[T ]\d\d:\d\d\S*|\bUTC\)|\d UTC/g) ?? [];
}"""
WRONG_TIMES = """() => [...document.querySelectorAll("time[datetime$=Z]")].filter((time) => {
  const clock = new Date(time.dateTime).toLocaleTimeString("en-GB", { hour: "2-digit", minute: "2-digit" });
  return !(time.textContent.includes(`, ${clock}`) && time.title.includes(time.dateTime));
}).map((time) => time.outerHTML)"""


def route_of(address):
    return next((route.path for route in ROUTES if route.path_regex.match(urlsplit(address).path)), None)


def walk(client):
    """Follow the console's links, and yield each page that is of a new route or has markup that none before it had."""
    waiting, asked, shown = deque(["/", *SEARCHES]), set(), set()
    while waiting:
        answer = client.get(address := waiting.popleft())
        assert answer.status_code < 500, address
        if answer.is_redirect:
            continue
        marks = {route_of(address), *re.findall(r'<\w+ class="[\w-]+|<th .*</th>|<(?:dt|h2)>\w*', answer.text)}
        if not marks <= shown:
            shown |= marks
            yield address
        for href in re.findall(r'<a [^>]*href="([/?][^"#]*)', answer.text):
            link = urlsplit(urljoin(address, html.unescape(href)))
            kind = (link.path, *parse_qs(link.query))
            if route_of(link.path) not in {None, *NOT_PAGES} and kind not in asked:
                asked.add(kind)
                waiting.append(link.geturl())


def faults_of(tab, name):
    """Look at the page as it is, wide and light, and then narrow and dark."""
    tab.evaluate("document.querySelectorAll('details').forEach((folded) => { folded.open = true; })")
    faults = tab.evaluate(MACHINE_TIMES) + tab.evaluate(WRONG_TIMES)
    for size, scheme, options in ((WIDE, "light", {}), (PHONE, "dark", {"runOnly": RULES_OF_STYLE})):
        tab.set_viewport_size(size)
        tab.emulate_media(color_scheme=scheme)
        found = tab.evaluate(OUT_OF_VIEW) + tab.evaluate(SERIOUS_FINDINGS, options)
        faults += [f"{size['width']} px, {scheme}: {fault}" for fault in found]
    return [f"{name}: {fault}" for fault in faults]


@pytest.mark.tools
@pytest.mark.timeout(900)
def test_every_page_is_accessible_fits_a_phone_and_has_the_users_times(console_on, place, serve):
    console = console_on(place.database, place.workspace.warcs)
    console.site.replays = Replays(f"{console.url}/replayed")
    faults, visited = [], set()
    with readers.chromium() as browser:
        context = browser.new_context(base_url=console.url, timezone_id=ZONE)
        context.add_init_script(path=readers.TOOLS / "axe-core/axe.min.js")
        # Live parts hold still in a hidden tab. A refresh would take elements from under axe-core.
        context.add_init_script("Object.defineProperty(document, 'hidden', { value: true })")
        # With no content, the page that leads on to a replay stays in view.
        context.route(re.compile(r"/replay\?"), lambda route: route.fulfill(status=204))
        tab = context.new_page()
        tab.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))

        def visit(address):
            tab.goto(address)
            visited.add(route_of(address))
            faults.extend(faults_of(tab, address))

        visit("/setup")
        visit("/sign-in")
        admin = console.client("admin")
        populate(place, serve(site), admin)
        context.add_cookies(
            [{"name": name, "value": value, "url": console.url} for name, value in admin.cookies.items()]
        )
        for address in walk(admin):
            visit(address)
        for address, typed, button in FORMS:
            tab.goto(address)
            form = tab.locator("form", has=tab.get_by_role("button", name=button))
            for field, text in typed.items():
                form.locator(f"[name={field}]").fill(text)
            form.get_by_role("button", name=button).click()
            form.locator("[role=status] > *").first.wait_for()
            faults += faults_of(tab, f"{button} on {address}")
        context.clear_cookies(name=re.compile("session"))
        tab.get_by_label("What it is for").fill("tablet")
        tab.get_by_role("button", name="Make a token").click()
        tab.get_by_role("dialog").wait_for()
        faults += faults_of(tab, "the dialog to sign in again")
    assert not faults, "\n".join(faults)
    assert visited >= {route.path for route in ROUTES} - NOT_PAGES, "populate() must give a link to each page"
