"""What the plug-in for pywb changes in a script, and what it must leave."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harvester.postcrawl.replay.plugin import scanning, scripts

SETTING = scripts.Setting("http://a.test/app/main.js", "/1esm_/", "/static/")


def found(kind, script):
    return [script[place.start : place.end] for place in scanning.places(script) if place.kind == kind]


@pytest.mark.parametrize(
    "before",
    [
        "",
        "a = b / c; d = '/';",
        "a = (b) / 2 + '/';",
        "a = b++ / 2 + '/';",
        "a = b.return / 2 + '/';",
        "if (a) /'/.test(b);",
        "function f() {} /'/.test(b);",
        "a = /[/']\\/'/g;",
        "a = `${{b: `}`}.b} import '/no.js' \\` $`;",
        "/* import '/no.js' */ // it's\n",
        'a = "import \'/no.js\' \\\n\\"";',
        "a.import('/no.js'); b = Array.from('/no.js'); class C { import(x) {} }",
    ],
)
def test_an_import_is_found_after_anything_that_only_looks_like_code(before):
    script = f"{before}import{{a}}from'/yes.js'"
    assert found(scanning.SPECIFIER, script) == ["'/yes.js'"]
    assert found(scanning.COMPUTED_IMPORT, script) == []


@pytest.mark.parametrize(
    "script",
    [
        "let top",
        "const a = () => {}, top = 1",
        "var a, top, b",
        "var a,\n top\nb()",
        "async function* top() {}",
        "export class top {}",
        "import top from 'a'",
        "import a, * as top from 'a'",
        "import a, {b, top} from 'a'",
        "import {a as top} from 'a'",
        "const {a: [, ...top]} = b",
        "const a = 1, {top = 2} = b",
        "for (var a = 0, top = 1;;) {}",
        "try {} catch (error) { var top }",
    ],
)
def test_a_name_that_the_module_declares_is_not_declared_again(script):
    assert found(scanning.DECLARED, script) == ["top"]


@pytest.mark.parametrize(
    "script",
    [
        "function f(a, top = 1) { var top }",
        "a = () => { const top = 1 }",
        "{ let top }",
        "a(), top.b()",
        "a(b, top)",
        "const {top: a} = b",
        "import {top as a} from 'a'",
    ],
)
def test_a_local_name_or_a_use_declares_nothing(script):
    assert found(scanning.DECLARED, script) == []


def test_only_an_assignment_to_location_may_navigate():
    assert len(found(scanning.NAVIGATION, "location = a; f(() => location = b); c && (location = d)")) == 3
    others = "class A { location = 1 } function f(location = 1, {b, location = 2}) { let location = a.location = 3 }"
    assert found(scanning.NAVIGATION, f"{others} location == 4; location => 5") == []


def test_a_classic_script_changes_only_in_its_imports():
    script = "location = top; a.postMessage(1); b = 'import(c)'; "
    assert scripts.classic(script, SETTING) == script
    changed = scripts.classic(f"{script}import('../b.js')", SETTING)
    assert changed.startswith(f"{script}Object(")
    assert changed.endswith("('../b.js')")


def test_an_import_map_loses_its_digests_and_keeps_its_bare_names():
    text = '{"imports": {"a": "\\/a.js", "./b/": "//c.test/"}, "integrity": {}}'
    assert scripts.import_map(text, SETTING) == (
        '{"imports": {"a": "/1esm_/http://a.test/a.js", "/1esm_/http://a.test/app/b/": "/1esm_/http://c.test/"},'
        ' "_integrity": {}}'
    )


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from([*"\"'`/\\(){}[]*=.,\n \xff", "${", "import", "from", "location", "'//['", "var "])))
def test_any_text_keeps_its_lines(pieces):
    text = "".join(pieces)
    for change in (scripts.module, scripts.classic, scripts.import_map):
        assert change(text, SETTING).count("\n") == text.count("\n")
