"""The files that frameworks' routers ask for when a link is clicked."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.extraction import SITE, links

JS = "text/javascript"
DATA = '{type:"data",data:{a:"],(\\""},uses:{}}'
MASK = "x-sveltekit-invalidated="


def sveltekit(nodes, error="null"):
    start = f"kit.start(app, element, {{\n node_ids: [0, 2],\n data: [{nodes}],\n form: null,\n error: {error}\n}});"
    return f"<script>\n{{\n __sveltekit_1x = {{base: ''}};\n {start} }}</script>"


@pytest.mark.parametrize(
    ("nodes", "masks"),
    [
        ("null,null", ""),
        (f"null,{DATA}", "01"),
        (f"{DATA},null", ""),
        (f"{DATA},{DATA}", "01"),
        (f"null,{DATA},{DATA}", "011 001"),
        (f"null,{DATA},null", "010"),
        (f"null,null,{DATA}", "001"),
        ('{type:"data",data:{a:1},uses:{url:1}},null', "10"),
        ('{"type":"data","data":{a:1},"uses":{"url":1}},null', "10"),
        ('{type:"data",data:{url:1,b:"uses:{url:1}"},uses:{}},null', ""),
        ('null,{type:"data",data:null,uses:{}}', ""),
        ('null,(function(a){a.x=1;return {type:"data",data:{a:a,b:a},uses:{}}}({}))', "01"),
        (",".join([DATA] * 50), ""),
    ],
)
def test_sveltekit_data_is_asked_for_as_its_router_would(nodes, masks):
    found = links(sveltekit(nodes), url=SITE + "/a").split()
    assert sorted(found) == sorted(f"X:/a/__data.json?{MASK}{mask}" for mask in masks.split())


@pytest.mark.parametrize(
    ("path", "file"),
    [
        ("/", "/__data.json?x-sveltekit-trailing-slash=1&"),
        ("/a/b/", "/a/b/__data.json?x-sveltekit-trailing-slash=1&"),
        ("/a.html", "/a.html__data.json?"),
        ("/a?q=b%20c~*&d", "/a/__data.json?q=b+c%7E*&d=&"),
    ],
)
def test_sveltekit_data_lies_beside_its_page(path, file):
    assert links(sveltekit(f"null,{DATA}"), url=SITE + path) == f"X:{file}{MASK}01"


def test_a_sveltekit_error_page_has_no_data():
    assert links(sveltekit(f"null,{DATA}", error='{message:"Not Found"}')) == ""


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.lists(st.sampled_from([DATA, "null", "uses:{", *'[]{}(),"\\'])).map("".join))
def test_broken_sveltekit_data_costs_no_link(nodes):
    assert "X:/a.png" in links(sveltekit(nodes) + "<script>f('/a.png')</script>")


def test_the_ending_that_a_router_adds_is_no_path():
    assert (
        links('const a="/__data.json",b="/_payload.json",c="/data.json";f("builds/latest.json")', JS) == "X:/data.json"
    )


def test_a_vitepress_page_leads_to_its_whole_module():
    found = links('<link rel="modulepreload" href="/assets/guide_a.md.B-6x.lean.js">')
    assert sorted(found.split()) == ["E:/assets/guide_a.md.B-6x.lean.js", "X:/assets/guide_a.md.B-6x.js"]
    assert links('<link rel="modulepreload" href="/a.lean.js">') == "E:/a.lean.js"


def test_a_sample_of_css_in_a_module_is_no_link():
    markup = '<code>a{mask:url(/no.png)}</code><p style="background:url(/a.png)"><style>b{mask:url(/b.png)}</style>'
    assert links(f"f('{markup}')", JS) == "X:/a.png X:/b.png"


@pytest.mark.parametrize(
    ("path", "folder", "expected"),
    [
        ("/", "/", "X:/page-data/index/page-data.json"),
        ("/news/på/", "/", "X:/page-data/news/p%C3%A5/page-data.json"),
        ("/news", "/site/", "X:/site/page-data/news/page-data.json"),
    ],
)
def test_gatsby_data_lies_beside_its_runtime(path, folder, expected):
    start = f'<meta charset=utf-8><script>/*<![CDATA[*/window.pagePath="{path}";/*]]>*/</script>'
    assert expected in links(f'{start}<script src="{folder}webpack-runtime-5c.js"></script>').split()
    assert "page-data" not in links(start)


def test_gatsby_data_leads_to_its_queries_slices_and_files_but_not_to_sources():
    result = {
        "slug": "/posts/tide",
        "relativePath": "img/a.png",
        "absolutePath": "/build/a.png",
        "src": "/static/1/a.png",
    }
    data = json.dumps({"result": result, "staticQueryHashes": ["17"], "slicesMap": {"top": "header"}})
    found = links(data, "application/json", url=SITE + "/site/page-data/a/page-data.json")
    assert sorted(found.split()) == [
        "X:/site/page-data/sq/d/17.json",
        "X:/site/slice-data/header.json",
        "X:/static/1/a.png",
    ]
    assert "sq/d" not in links(data, "application/json", url=SITE + "/a.json")


@pytest.mark.parametrize(
    ("app", "expected"),
    [
        ('baseURL:"/",buildId:"b-1",buildAssetsDir:"/_nuxt/",cdnURL:""', ["X:/_nuxt/builds/meta/b-1.json"]),
        ('baseURL:"/site/",buildId:"b",buildAssetsDir:"js",cdnURL:""', ["X:/site/js/builds/meta/b.json"]),
        ('baseURL:"/site/",buildId:"b",buildAssetsDir:"/js/",cdnURL:"https://cdn.test"',
         ["X:https://cdn.test/js/builds/meta/b.json"]),
        ('baseURL:"/",buildAssetsDir:"/_nuxt/",cdnURL:""', []),
    ],
)  # fmt: skip
def test_the_manifest_of_a_nuxt_build(app, expected):
    found = links(f"<script>window.__NUXT__={{}};window.__NUXT__.config={{public:{{}},app:{{{app}}}}}</script>")
    assert [link for link in found.split() if "builds" in link] == expected
