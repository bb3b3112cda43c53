"""Scripts in the forms that bundlers write, and the settings that frameworks leave in pages."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harvester.extract import Loader, Options, extract
from harvester.extract.markup import tables
from tests.support.extraction import SITE, hops, links, read

JS = "text/javascript"
RUNTIME = ';throw "Loading chunk "+e;'


def of_script(code, path="/site/assets/main.js"):
    return links(code, JS, url=SITE + path, via=SITE + "/p/")


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ('new URL("a.wasm",import.meta.url)', "E:/site/assets/a.wasm"),
        ("new Worker(new URL(`../w.js`,``+import.meta.url))", "E:/site/w.js"),
        ("new URL(\n  'm/a.bin',\n  import.meta.url\n)", "E:/site/assets/m/a.bin"),
        ('new URL("a.tflite", import.meta.url)', "E:/site/assets/a.tflite"),
        ('new URL("a.css", document.currentScript.src); import.meta.resolve("./b.js")',
         "E:/site/assets/a.css E:/site/assets/b.js"),
        ('new URL("./", import.meta.url); new URL("..", import.meta.url); new URL(`${a}.png`, import.meta.url)', ""),
        ('new URL("a/b.json", location.href); new URL("c/d.json", config.root)', "X:/p/a/b.json"),
        ('new SharedWorker("w.js"); navigator.serviceWorker.register("sw.js")', "X:/p/sw.js X:/p/w.js"),
        ('importScripts("a.js", "b/c.js"); fetch("d/e.json")',
         "E:/site/assets/a.js E:/site/assets/b/c.js X:/site/assets/d/e.json"),
        ("onmessage = () => new URL(`a.bin`,self.location.href)", "E:/site/assets/a.bin"),
        ('import(/* webpackChunkName: "a long name for the chunk" */ "./a.js")', "E:/site/assets/a.js"),
        ('new URL(/* @vite-ignore */ "a b.svg", import.meta.url)', "E:/site/assets/a%20b.svg"),
        ('onconnect = () => fetch("a.json")', "X:/site/assets/a.json"),
        ('g = typeof window; self.onmessage = () => fetch("a.json")', "X:/site/assets/a.json"),
        ('parent.postMessage(1); socket.onmessage = () => fetch("a.json")', "X:/p/a.json"),
        ('d3.json("a.json"); loadScript("b.js"); play({path: "c.json"}); f("d.js")',
         "X:/p/a.json X:/p/b.js X:/p/c.json"),
        ('location.replace("/a"); f(() => {return["/b.png"]})', "X:/a X:/b.png"),
        ('file = "codec.wasm"', "X:/site/assets/codec.wasm"),
        ('x = `${a ? `//${b}` : `it\'s`}`; f("/a.png")', "X:/a.png"),
        ('x = `${a.map(b => { return `<img src="/a.png">` })}`; f("/b.png")', "X:/a.png X:/b.png"),
        ('x = `${"{"}`; f("/a.png")', "X:/a.png"),
    ],
)  # fmt: skip
def test_each_reference_has_its_own_base(code, expected):
    assert of_script(code) == expected


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ('__vite__mapDeps=(m.f=["assets/a.js","css/a.css"])', "E:/site/assets/a.js E:/site/css/a.css"),
        ('__vite__mapDeps=(m.f=["./a.js","../b.css","c.js"])', "E:/site/assets/a.js E:/site/assets/c.js E:/site/b.css"),
        ('_(()=>import("./a.js"),["assets/a.js","assets/a.css"])', "E:/site/assets/a.css E:/site/assets/a.js"),
        ('__BUILD_MANIFEST={"/[id]":["assets/pages/[id]-1.js"]}', "E:/site/assets/pages/%5Bid%5D-1.js"),
        ('TURBOPACK.push(a=>Promise.all(["assets/(shop)/a.js?dpl=1"]))', "E:/site/assets/(shop)/a.js?dpl=1"),
        ('webpackChunk.push(n.p+"assets/i/a.png", {path:"lib/core.js"}, "~blog/a/b.json")', "E:/site/assets/i/a.png"),
        ('webpackChunk.push(load("lib/a.js"), "i/a.png")', "X:/p/i/a.png X:/p/lib/a.js"),
        ('n.p="//cdn.test/x/";n.p+"a1.png"', "X:http://cdn.test/x/a1.png"),
        ('self.__BUILD_MANIFEST={afterFiles:[{source:"/api/old",destination:"/api/new"}]}', ""),
        ('n.u=e=>"assets/"+e+".js?v="+n.h(),n.h=()=>"ab",n.e(7)', "E:/site/assets/7.js?v=ab"),
        ('files = ["assets/a.js"]', "X:/p/assets/a.js"),
    ],
)
def test_lists_of_chunks(code, expected):
    assert of_script(code) == expected


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ('n.u=e=>"assets/"+({__proto__:null,7:"about"}[e]||e)+"."+{7:"a",3e3:"b"}[e]+".js"',
         "E:/site/assets/3000.b.js E:/site/assets/about.a.js"),
        ('n.u=e=>5===e?"5-a.js":"js/"+(6===e?"six":e)+"."+({6:"b",7:"c"})[e]+".js",n.p="/r/"',
         "X:/r/5-a.js X:/r/js/7.c.js X:/r/js/six.b.js"),
        ('n.u=e=>"js/"+e+".a.chunk.js",n.miniCssF=e=>"css/"+e+".b.css",n.p="/",n.e(4),n.e(9),{9:1}[e]',
         "X:/css/9.b.css X:/js/4.a.chunk.js X:/js/9.a.chunk.js"),
        ("n.u=e=>`js/`+e+`.a.js`,n.p=`/`,n.e(4)", "X:/js/4.a.js"),
        ('r.u = (id) => (id + ".js"); Error("Automatic publicPath"); r.e(/*! import() */ "b"); r(/*! a */ "./a.png")',
         "E:/site/assets/b.js"),
        ('n.u=e=>e+".js",n.miniCssF=e=>e+".css",n.p="",n.e(4)', "X:/p/4.js"),
        ('n.u=e=>`js/${e}.${{4:"a"}[e]}.js`,u="../",Error("Automatic publicPath"),n.p=t+u', "E:/site/js/4.a.js"),
        ('function(e){return a.p+"js/"+({}[e]||e)+"."+{"chunk-1":"a",2:"b"}[e]+".js"};a.p="/";'
         'var r="css/"+({}[e]||e)+"."+{"chunk-1":"c",2:"31d6cfe0"}[e]+".css",t={"chunk-1":1}',
         "X:/css/chunk-1.c.css X:/js/2.b.js X:/js/chunk-1.a.js"),
        ('return "" + chunkId + ".js?v=" + {"src_a_js":"1"}[chunkId] + "";\n__webpack_require__.p = "/";',
         "X:/src_a_js.js?v=1"),
    ],
)  # fmt: skip
def test_names_that_webpack_joins(code, expected):
    assert of_script(code + RUNTIME) == expected


@pytest.mark.parametrize(
    "code", ['r.u=e=>"assets/"+e+"."+{7:"ab"}[e]+".js"', 'function u(e){return r.p+"assets/"+e+"."+{7:"ab"}[e]+".js"}']
)
def test_a_runtime_is_known_without_its_messages(code):
    assert of_script(code) == "E:/site/assets/7.ab.js"


@pytest.mark.parametrize(("names", "guessed"), [(3, 3), (tables.MAX_NAMED_PATHS + 1, 0)])
def test_a_table_of_names_may_be_a_string_of_json(names, guessed):
    table = {f"e{number}": f"icons/{number}.png" for number in range(names)}
    assert len(of_script(f"e.exports=JSON.parse('{json.dumps(table)}')").split()) == guessed


def test_a_chunk_that_does_not_know_the_public_path_guesses_it():
    assert of_script('x=n.p+"img/a.png"', "/app/js/7.js") == "X:/app/img/a.png"


def test_chunks_in_a_page_are_beside_its_scripts():
    flight = json.dumps([1, '2:"static/a.js"\n3:I[1,["7","static/b.js"],""]\n'])
    markup = f'<script>self.__next_f.push({flight})</script><script src="//cdn.test/_next/static/m.js"></script>'
    assert links(markup) == " ".join(f"E:http://cdn.test/_next/static/{name}.js" for name in "abm")


IMPORT_MAP = json.dumps(
    {
        "imports": {"one": "./one.js", "kit/": "/kit/", "kit/x/": "//cdn.test/x/", "kit/old.js": "/new.js", "bad/": 7},
        "scopes": {"/legacy/": {"kit/": "/kit0/"}},
    }
)
IMPORTS = 'import "one"; import a from "kit/a.js"; import("kit/x/b"); import "kit/old.js"; import "other/c.js"'


def test_an_import_map_holds_for_inline_modules_and_for_module_files():
    page = read(f'<script type="importmap">{IMPORT_MAP}</script><script type="module">{IMPORTS}</script>')
    assert hops(page) == "E:/d/one.js E:/kit/a.js E:/new.js E:http://cdn.test/x/b"

    def imported_by(path):
        loader = Loader.from_stored(page.loader.stored)
        return hops(extract(SITE + path, 200, [("content-type", JS)], [IMPORTS.encode()], Options(), None, "E", loader))

    assert imported_by("/app.js") == "E:/kit/a.js E:/new.js E:http://cdn.test/x/b"
    assert imported_by("/legacy/app.js") == "E:/kit0/a.js E:/kit0/old.js E:/kit0/x/b"


@pytest.mark.parametrize(
    ("path", "data", "expected"),
    [
        ("/", {"page": "/"}, "X:/_next/data/B/index.json"),
        ("/b/news/7/", {"page": "/news/[id]", "query": {"id": "7"}}, "X:/b/_next/data/B/news/7.json?id=7"),
        ("/da/x/y", {"page": "/[...p]", "query": {"p": ["x", "y"]}, "locale": "da"},
         "X:/_next/data/B/da/x/y.json?p=x&p=y"),
        ("/about", {"page": "/about", "locale": "en"}, "X:/_next/data/B/en/about.json"),
        ("/about", {"page": "/about", "gsp": False}, ""),
    ],
)  # fmt: skip
def test_the_data_of_a_next_page(path, data, expected):
    data = json.dumps({"gsp": True, "buildId": "B", "query": {}} | data)
    assert links(f'<script id="__NEXT_DATA__" type="application/json">{data}</script>', url=SITE + path) == expected


def test_the_search_of_mkdocs_material():
    config = '<script id="__config">{"base": "..", "search": "../w.js", "features": []}</script>'
    assert links('<html lang="en">' + config) == "X:/search/search_index.json X:/w.js"
    assert "X:/assets/javascripts/lunr/min/lunr.da.min.js" in links('<html lang="da">' + config)


KEYS = ["imports", "scopes", "a/", "page", "gsp", "buildId", "query", "locale", "base", "search", "features", "id"]
VALUES = st.recursive(
    st.sampled_from([None, True, 7, "", "/", "/[id]", "/a/", "//[", "\ud800", "./\ud800"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner),
    max_leaves=8,
)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.sampled_from(KEYS), VALUES, st.sampled_from(["type=importmap", "id=__NEXT_DATA__", "id=__config"]))
def test_settings_of_any_shape_cost_no_link(key, value, attribute):
    sound = {
        "gsp": 1,
        "page": "/[id]",
        "buildId": "B",
        "query": {"id": value},
        "base": ".",
        "search": "",
        "features": [],
    }
    markup = f"<script {attribute}>{json.dumps(sound | {key: value})}</script><p onclick=\"f('/a.png')\">"
    assert "X:/a.png" in links(markup)


def table(entry, size):
    return ",".join(entry.format(n) for n in range(size))


@pytest.mark.parametrize(
    ("entry", "most"),
    [
        ('e{0}:"icons/{0}.png?v8"', tables.MAX_NAMED_PATHS),
        ('e{0}:"unicode/{0}.png?v8"', tables.MAX_EMOJI),
        ('["e{0}","/i/emoji/{0}.png"]', tables.MAX_EMOJI),
        ('{{src:"https://cdn.test/twemoji/72/{0}.png"}}', tables.MAX_EMOJI),
        ('"+{0}": "{0}.png"', tables.MAX_NAMED_PATHS),
        ('{{file:"{0}.png"}}', tables.MAX_NAMED_PATHS),
        ('"e{0}.svg"', tables.MAX_NAMED_PATHS),
        ('e{0}:"https://cdn.test/{0}.png"', tables.MAX_NAMED_URLS),
    ],
)
def test_a_librarys_table_of_names_is_no_list_of_links(entry, most):
    assert of_script(f"x={{{table(entry, most)}}}").count("X:") == most
    assert of_script(f'x={{{table(entry, most + 1)}}};f("/own.png")') == "X:/own.png"


@pytest.mark.parametrize(("size", "guessed"), [(tables.MAX_EMOJI, tables.MAX_EMOJI), (tables.MAX_EMOJI + 1, 0)])
def test_so_is_a_json_file_of_emoji(size, guessed):
    emoji = {f"e{number}": f"https://cdn.test/emoji/{number}.png" for number in range(size)}
    assert len(read(json.dumps(emoji), "application/json").links) == guessed


def test_so_is_one_of_emoji_with_a_few_in_another_folder():
    entries = table('e{0}:"unicode/{0}.png?v8"', 60)
    assert of_script(f'x={{atom:"atom.png?v8",{entries}}}') == ""


def test_so_are_very_many_images_without_a_folder():
    entries = table('{{image:"{0}.png"}}', tables.MAX_BARE_IMAGES + 1)
    assert of_script(f'x=[{entries},{{image:"i/own.png"}}]') == "X:/p/i/own.png"


@pytest.mark.parametrize(("entry", "guessed"), [('e{0}:"u/{0}.png"', 0), ('"{0}.png"', 60), ('{{a:"{0}.png"}}', 60)])
def test_a_page_may_hold_a_table_but_its_lists_are_its_own(entry, guessed):
    assert links(f"<script>x={{{table(entry, 60)}}}</script>").count("X:") == guessed


def test_a_table_takes_its_base_and_its_telling_names_with_it():
    entries = table('e{0}:"u/{0}.png"', 60)
    code = f'b="https://cdn.test/emoji/",x={{{entries},thumbsup:"u/a.png",link:"u/b.png"}},y={{src:"i/own.png"}}'
    assert of_script(code) == "X:/p/i/own.png"


@pytest.mark.parametrize("entry", ['"i/{0}.jpg"', '{{file:"i/{0}.jpg"}}', 'e{0}:"/i/{0}.jpg"', 'image{0}:"{0}.jpg"'])
def test_a_sites_long_list_of_files_is(entry):
    assert of_script(f"x=[{table(entry, 300)}]").count("X:") == 300


@pytest.mark.parametrize(
    "code",
    [
        '$.post("/cart/add.js");fetch("/api/vote",{method:"POST"});x.open("POST","/api/a");sendBeacon("/api/log")',
        'a.download="a.csv";saveAs(b,"b.png");zip.file("xl/c.xml",c)',
        'switch(a){case"a/b.png":s.replace("/i/small","/i/large")}',
        '"".concat(base,"/i/a.png");path.join(base,"b.png");files["../i/c.png"]',
        'x={filename:"all.zip"};f("/dev/null","/home/web_user","/me/App.vue");settings.get("export.as.json")',
        'x={baseURL:"https://cdn.test/emoji/"}',
        'if(a.includes("/static/immutable"))throw Error("https://lib.test/errors/7")',
        'x={license:"https://lib.test/LICENSE",path:"/_next/image"}',
        """jsx("code",{children:'<img src="garden/beans.png">'}),jsx("code",{children:"tower/rows.json"})""",
    ],
)
def test_what_a_library_tests_or_shows_is_not_guessed(code):
    assert of_script(code) == ""


def test_a_link_in_a_scripts_markup_may_not_leave_the_scope_as_a_guess_would():
    assert of_script("""x='See <a id="b" href="https://lib.test/docs">'""") == "L:https://lib.test/docs"
