"""A site of ES modules must say the same in replay, with its server stopped, as it did on its own host."""

import contextlib
import re
from types import SimpleNamespace

import pytest
import requests
from playwright.sync_api import expect

from tests.support import readers
from tests.support.crawling import Crawler, typed
from tests.support.web import Reply, Web

pytestmark = pytest.mark.tools

PAGE = """<!doctype html><meta charset=utf-8><title>Modules</title>
<script>var said = {}; function say(name, value) { said[name] = value }</script>
<script type=importmap>{"imports": {"bare": "http://cdn.test/bare.js", "lib/": "/lib/", "/old.js": "./new.js"},
  "scopes": {"/lib/": {"bare": "/lib/own.js"}}}</script>
<link rel=modulepreload href=/shared.js>
<script type=module crossorigin src=main.js></script>
<script type="Module">
  import {runs} from "/shared.js"; import bare from "bare";
  say("inline", [runs, bare, location.href, import.meta.url, (await import("./near.mjs")).default]);
</script>
<script src=/classic.js></script><script nomodule>say("nomodule", true)</script>
<button onclick="import('http://cdn.test/bare.js').then(m => say('handler', m.default))">Load</button>"""
MAIN = r"""#!/usr/bin/env node
import near from "./near.mjs"; import {runs} from "../shared.js"; import far from 'http://cdn.test/far.js';
import bare from "bare"; import scoped from "lib/scoped.js"; import moved from "/old.js";
import data from "/data.json" with {type: "json"}; import * as names from "/names.js";
import redirected from "//cdn.test/latest"; import "/cycle-a.js";
export const main = {};
say("static", [near, runs, far, bare, scoped, moved, data, redirected, "blåbær"]);
say("names", {...names});
say("text", ['import x from "/a.js"', `import("/b.js") ${/import("[/]c")'/.source}`,
    {import(a) { return a }}.import(1)]);
say("place", [location.href, window.location.host, document.location.pathname, globalThis.location.origin,
    top === self]);
say("meta", [import.meta.url, import.meta.resolve("bare"), import.meta.resolve("../x.js")]);
const load = async (name) => (await import(name)).default;
const wanted = ["./near.mjs", "/lib/own.js", "http://cdn.test/far.js", "bare", new URL("near.mjs", import.meta.url)];
say("dynamic", [...await Promise.all(wanted.map(load)), (await import(`/shared.js`)).runs]);
say("fetched", await (await fetch(new URL("../data.json", import.meta.url))).json());
import("./back.js").then((back) => say("once", back.main === main));
new Worker(new URL("worker.js", import.meta.url), {type: "module"}).onmessage = ({data}) => say("worker", data);
new Worker("/classic-worker.js").onmessage = ({data}) => say("classic worker", data);
const add = (fields) => document.head.append(Object.assign(document.createElement("script"), fields));
add({src: "added.js", type: "Module"});
add({type: "MODULE", innerHTML: 'import {runs} from "/shared.js"; window.say("added inline", runs)'});
addEventListener("message", ({data, origin}) => data === "hello" && say("message", origin));
window.postMessage("hello", location.origin);
window.route = () => { history.pushState(null, "", "/app/rooms/7?floor=2"); return location.href };
window.leave = () => { location = "/other" };"""
ROUTER = """<nav><a href=/r/data>Data</a> <a href=/r/code>Code</a> <a href=/r/whole>Whole</a> <a href=/r/never>Never</a>
</nav><h1>%s</h1><script type=module>
const loaders = {data: () => fetch("/r/data.json").then((answer) => answer.ok), code: () => import("/r/code.js")};
async function show(name) {
  const isLoaded = name === "whole" || await (loaders[name] ?? loaders.data)().catch(() => false);
  document.querySelector("h1").textContent = isLoaded ? "Routed" : "Not found";
}
onpopstate = () => show(location.pathname.slice(3));
onclick = (event) => { event.preventDefault(); history.pushState(null, "", event.target.href); onpopstate() };
document.body.className = "ready";
</script>"""
SCRIPTS = {
    "a.test/app/main.js": MAIN,
    "a.test/app/near.mjs": "export default 'near'",
    "a.test/app/new.js": "export default 'new'",
    "a.test/app/back.js": "export {main} from '/app/main.js'",
    "a.test/app/added.js": "import {runs} from '../shared.js'; say('added', [runs, location.host])",
    "a.test/app/worker.js": """import far from "http://cdn.test/far.js";
        const name = "/lib/own.js", answer = await fetch("/data.json");
        postMessage([far, (await import(name)).default, await answer.json(), import.meta.url, typeof window])""",
    "a.test/shared.js": "export const runs = window.runs = (window.runs ?? 0) + 1",
    "a.test/names.js": "export const a = 1, top = 2, {b: parent} = {b: 3}; if (a) { var self = 4 } export {self}",
    "a.test/cycle-a.js": "import '/cycle-b.js'; export function host() { return location.host }",
    "a.test/cycle-b.js": "import {host} from '/cycle-a.js'; say('cycle', host())",
    "a.test/lib/scoped.js": "export {default} from 'bare'",
    "a.test/lib/own.js": "export default 'own'",
    "a.test/classic.js": """var shared = "/shared.js"; with ({}) say("classic", [this === undefined, location.host]);
        Promise.all([import(shared), import("./shared.js")])
            .then(([a, b]) => say("from classic", [a.runs, a === b]))""",
    "a.test/classic-worker.js": "import('/lib/own.js').then((module) => postMessage(module.default))",
    "a.test/spare.js": "export default 'spare'",
    "cdn.test/bare.js": "export default 'bare'",
    "cdn.test/deep/far.js": "export default 'far'",
    "cdn.test/v2/index.js": "import part from './part.js'; export default [part, import.meta.url]",
    "cdn.test/v2/part.js": "export default 'part'",
}
SITE = {
    url: Reply(code, kind="text/javascript; charset=utf-8", headers={"Access-Control-Allow-Origin": "*"})
    for url, code in SCRIPTS.items()
} | {
    "a.test/app/": PAGE,
    "cdn.test/far.js": Reply(
        "export {default} from '/deep/far.js'", kind="text/x-javascript", headers={"Access-Control-Allow-Origin": "*"}
    ),
    "a.test/classic.js": Reply(SCRIPTS["a.test/classic.js"], kind="Application/JavaScript"),
    "a.test/cycle-a.js": Reply(SCRIPTS["a.test/cycle-a.js"], kind="Text/JavaScript ; charset=utf-8"),
    **{f"a.test/r/{name}": ROUTER % f"Page of {name}" for name in ("start", "data", "code", "whole")},
    "a.test/other": "<h1>Another page</h1>",
    "a.test/data.json": Reply('{"depth": 5}', kind="application/json"),
    "cdn.test/latest": Reply(status=302, headers={"Location": "/v2/index.js", "Access-Control-Allow-Origin": "*"}),
}
REPORTS = 18


def heard(frame):
    frame.get_by_role("button").click()
    frame.wait_for_function(f"Object.keys(said).length == {REPORTS}")
    return frame.evaluate("said")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    crawl = Crawler(tmp_path_factory.mktemp("modules"))
    with readers.chromium() as chromium:
        with contextlib.closing(Web(lambda hit: SITE.get(hit.host + hit.path, Reply(status=404)))) as web:
            with chromium.new_page(proxy={"server": web.url}) as page:
                page.goto("http://a.test/app/")
                live = heard(page)
            crawl(*(f"http://{url}" for url in SITE), via=web)
        with readers.pywb("--workspace", crawl.folder) as url:
            yield SimpleNamespace(
                chromium=chromium, live=live, crawl=crawl, archive=url.partition("/archive/")[0] + "/archive"
            )


@contextlib.contextmanager
def opened(site, path="app/"):
    """The time that is asked for is not that of any capture."""
    with site.chromium.new_page() as page:
        page.goto(f"{site.archive}/2999/http://a.test/{path}")
        frame = page.locator("iframe").element_handle().content_frame()
        yield page, frame


def test_modules_say_what_they_said_on_their_own_site(site):
    with opened(site) as (_, frame):
        assert heard(frame) == site.live
        asked = frame.evaluate("performance.getEntriesByType('resource').map((entry) => entry.name)")
    assert site.live["once"] is True
    assert site.live["inline"] == [1, "bare", "http://a.test/app/", "http://a.test/app/", "near"]
    assert len([url for url in asked if url.endswith("/shared.js")]) == 1


def test_a_module_routes_and_leaves_within_the_archive(site):
    with opened(site) as (page, frame):
        heard(frame)
        assert frame.evaluate("route()") == "http://a.test/app/rooms/7?floor=2"
        page.wait_for_url(re.compile(r"/archive/\d+/http://a.test/app/rooms/7\?floor=2"))
        frame.evaluate("leave()")
        expect(frame.get_by_text("Another page")).to_be_visible(timeout=30_000)


def follow(frame, link, heading):
    frame.locator("body.ready").get_by_role("link", name=link).click()
    expect(frame.get_by_role("heading")).to_have_text(heading, timeout=30_000)


def test_a_link_whose_router_lacks_its_data_or_code_leads_to_the_archived_page(site):
    with opened(site, "r/start") as (page, frame):
        follow(frame, "Data", "Page of data")
        follow(frame, "Code", "Page of code")
        frame.wait_for_selector("body.ready")
        frame.evaluate("history.back()")
        expect(frame.get_by_role("heading")).to_have_text("Page of data", timeout=30_000)
        # A router that has what it needs is left to work, and so is one whose page the archive lacks too.
        for link, heading in (("Whole", "Routed"), ("Never", "Not found")):
            follow(frame, link, heading)
            page.wait_for_timeout(500)
            assert frame.get_by_role("heading").inner_text() == heading


def test_a_module_is_unchanged_when_asked_for_as_it_was_and_gone_when_withdrawn(site):
    url = "http://a.test/spare.js"
    assert requests.get(f"{site.archive}/2999id_/http://a.test/app/main.js").text == MAIN
    for form in ("esm_", "wkrm_"):
        assert "'spare'" in requests.get(f"{site.archive}/2999{form}/{url}").text
    typed("access", "withdraw", url, "--reason", "Asked for", "--workspace", site.crawl.folder)
    for form in ("esm_", "wkrm_"):
        assert requests.get(f"{site.archive}/2999{form}/{url}").status_code == 404
