"""Sites on docsify and React Router, and lists that load more, are crawled and then clicked through in pywb."""

import contextlib
import json
import re

import pytest
from playwright.sync_api import expect

from tests.support import readers
from tests.support.readers import TOOLS, picture
from tests.support.web import Reply, Web

pytestmark = pytest.mark.tools

DOCSIFY = """<!doctype html><meta charset=utf-8><title>Manual</title><link rel=stylesheet href=/core.css>
<div id=app></div><script>window.$docsify = {name: "Manual", loadSidebar: true, subMaxLevel: 2}</script>
<script src=/docsify.js></script>"""
MARKDOWN = {
    "/_sidebar.md": "- [Home](/)\n- [Installing](install.md)\n- [Guide](guide/)",
    "/README.md": "# Welcome\n\nThis manual is about tides.",
    "/install.md": "# Setting up\n\n## On a pier\n\nBolt the gauge to a post.",
    "/guide/README.md": "# The guide\n\nRead it twice a day. See [the charts](guide/charts.md).",
    "/guide/charts.md": "# Charts\n\nSpring tides are the highest.\n\n![chart](img/spring.png)",
}

REACT = [
    "react/umd/react.production.min.js",
    "react-dom/umd/react-dom.production.min.js",
    "@remix-run/router/dist/router.umd.min.js",
    "react-router/dist/umd/react-router.production.min.js",
    "react-router-dom/dist/umd/react-router-dom.production.min.js",
]
# No address stands whole in the script, so only a browser can find them.
APP = """const h = React.createElement, R = ReactRouterDOM;
const data = (name) => fetch(["", "api", name].join("/"));
const chunk = (name) => import(`/chunks/${name}.js`);
const Layout = () => h("div", null,
    h("nav", null, h(R.Link, {to: "/"}, "Front"), " ", h(R.Link, {to: "about"}, "About")), h(R.Outlet));
const Front = () => {
    const navigate = R.useNavigate(), [linked, ...cards] = R.useLoaderData();
    return h("main", null, h("p", null, "News of the harbour"),
        h(R.Link, {to: "story/" + linked.id}, linked.title),
        h("div", {onClick: () => navigate("tides")}, h("h2", null, "Tide table")),
        ...cards.map((card) => h("div", {onClick: () => navigate("story/" + card.id)}, h("h2", null, card.title))));
};
const Story = () => {
    const story = R.useLoaderData();
    return h("main", null, h("p", null, story.text), h("img", {alt: "photo", src: `/photos/${story.id}.png`}));
};
const router = R.CREATE_ROUTER([{path: "/", Component: Layout, children: [
    {index: true, Component: Front, loader: () => data("stories")},
    {path: "about", lazy: () => chunk("about")},
    {path: "story/:id", Component: Story, loader: ({params}) => data("story-" + params.id)},
    {path: "tides", lazy: () => chunk("tides")},
]}]);
ReactDOM.createRoot(document.getElementById("root")).render(h(R.RouterProvider, {router}))"""
ABOUT = "export const Component = () => React.createElement('p', null, 'Written by the pilots')"
TIDES = """export const loader = () => fetch(["", "api", "tides"].join("/"));
export const Component = () => React.createElement("p", null, ReactRouterDOM.useLoaderData())"""
# The first has a link. The others have cards, whose routes must load their data before the address changes.
STORIES = {
    1: ("The new crane", "It lifts forty tons"),
    2: ("A seal in the lock", "It left at noon"),
    3: ("Fog on Monday", "The ferry stayed in"),
    4: ("The light is painted", "It is red again"),
}


# Each button asks for the next part of its list, and shows the answer.
LISTS = """<!doctype html><meta charset=utf-8><title>Lists</title><div id=app></div><script src=/lists.js></script>"""
LISTS_SCRIPT = """const json = (value) =>
    ({method: "POST", headers: {"Content-Type": "application/json"}, body: JSON.stringify(value)});
const ways = {
    news: (page) => ({}),
    posts: (page) => ({method: "POST", body: new URLSearchParams({action: "theme_ajax", nonce: "5f3a", paged: page})}),
    graphql: (page) => json({query: "query Stories($at: Int) { stories(at: $at) { title } }", variables: {at: page}}),
    queries: (page) => json({requests: [{indexName: "stories", params: "query=&page=" + page}]}),
};
for (const [name, options] of Object.entries(ways)) {
    let page = 1;
    const button = app.appendChild(document.createElement("button"));
    button.textContent = "Load more " + name;
    button.onclick = async () => {
        const address = ["", "api", name].join("/") + (++page && name == "news" ? "?page=" + page : "");
        button.before(Object.assign(document.createElement("p"), await (await fetch(address, options(page))).json()));
        button.disabled = page == 3;
    };
}"""


def script(code):
    return Reply(code, kind="text/javascript")


def data(value):
    return Reply(json.dumps(value), kind="application/json")


def react_site(create_router):
    files = {f"/lib/{name}": script((TOOLS / name).read_bytes()) for name in REACT}
    tags = "".join(f'<script src="{path}"></script>' for path in files) + "<script type=module src=/app.js></script>"
    files["/app.js"] = script(APP.replace("CREATE_ROUTER", create_router))
    shell = Reply(f"<!doctype html><meta charset=utf-8><title>Harbour</title><div id=root></div>{tags}")
    files["/chunks/about.js"] = script(ABOUT)
    files["/chunks/tides.js"], files["/api/tides"] = script(TIDES), data("High water at six")
    files["/api/stories"] = data([{"id": number, "title": title} for number, (title, _) in STORIES.items()])
    for number, (_, text) in STORIES.items():
        files[f"/api/story-{number}"] = data({"id": number, "text": text})
        files[f"/photos/{number}.png"] = picture(10 * number)
    return lambda hit: files.get(hit.path, shell)  # Such a site's server gives the application for any other path.


@pytest.fixture(scope="module")
def chromium():
    with readers.chromium() as launched:
        yield launched


@contextlib.contextmanager
def replayed(crawl, chromium, site):
    """The frame in which pywb shows the front page, once the site's own server has stopped."""
    with contextlib.closing(Web(site)) as web:
        missing = crawl(f"{web.url}/").missing
    assert missing == {}
    with readers.pywb("--workspace", crawl.folder) as url, chromium.new_page() as page:
        page.goto(url)
        yield page.frame_locator("iframe")


def shows(frame, text):
    expect(frame.get_by_text(text)).to_be_visible(timeout=30_000)


def shows_picture(frame, alt, width):
    expect(frame.get_by_alt_text(alt)).to_have_js_property("naturalWidth", width, timeout=30_000)


def test_a_docsify_site(crawl, chromium):
    site = {path: Reply(text, kind="text/markdown") for path, text in MARKDOWN.items()}
    site["/docsify.js"] = script((TOOLS / "docsify/dist/docsify.min.js").read_bytes())
    site["/core.css"] = Reply((TOOLS / "docsify/dist/themes/core.min.css").read_bytes(), kind="text/css")
    with replayed(crawl, chromium, site | {"/": DOCSIFY, "/guide/img/spring.png": picture(30)}) as frame:
        shows(frame, "This manual is about tides.")
        for link, text in [
            ("Installing", "Bolt the gauge to a post."),
            ("Guide", "Read it twice a day."),
            ("the charts", "Spring tides are the highest."),
        ]:
            frame.get_by_role("link", name=link, exact=True).click()
            shows(frame, text)
        shows_picture(frame, "chart", 30)


def test_lists_that_load_more_by_get_form_graphql_and_json(crawl, chromium):
    def site(hit):
        if not (asked := re.match(r"/api/(\w+).*(\d)", hit.path + (hit.body or b"").decode())):
            return {"/": LISTS, "/lists.js": script(LISTS_SCRIPT)}.get(hit.path)
        return data({"textContent": f"Part {asked[2]} of {asked[1]}"})

    with replayed(crawl, chromium, site) as frame:
        for name in ("news", "posts", "graphql", "queries"):
            for part in (2, 3):
                frame.get_by_role("button", name=f"Load more {name}").click()
                shows(frame, f"Part {part} of {name}")


@pytest.mark.parametrize("create_router", ["createBrowserRouter", "createHashRouter"])
def test_a_react_router_application(crawl, chromium, create_router):
    with replayed(crawl, chromium, react_site(create_router)) as frame:
        for number, (title, text) in STORIES.items():
            shows(frame, "News of the harbour")
            frame.get_by_text(title).click()
            shows(frame, text)
            shows_picture(frame, "photo", 10 * number)
            frame.get_by_role("link", name="Front").click()
        frame.get_by_text("Tide table").click()
        shows(frame, "High water at six")
        frame.get_by_role("link", name="About").click()
        shows(frame, "Written by the pilots")
