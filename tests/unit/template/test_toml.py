"""Writing TOML."""

import tomllib

from hypothesis import given, settings
from hypothesis import strategies as st

from harvester.template import toml

TEXT = st.text(max_size=8) | st.text("a.\\'\"\n\x7f\x1b #", max_size=8) | st.just("long " * 15)
SCALARS = TEXT | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.dates() | st.datetimes()
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3))


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.dictionaries(TEXT, VALUES, max_size=4))
def test_what_is_written_reads_back_the_same(tree):
    assert tomllib.loads(toml.dump(tree)) == tree
    assert tomllib.loads(f"all = {toml.inline(tree)}") == {"all": tree}


def test_a_document_is_laid_out_for_people():
    word = "w" * 60
    tree = {"scope": {"traps": [r"\d+"], "include": [word, word]}, "quota": {"host": {"objects": 5.0}}, "name": "a"}
    assert toml.dump(tree).splitlines() == [
        *('name = "a"', ""),
        *("[scope]", r"traps = ['\d+']", "include = [", f'    "{word}",', f'    "{word}",', "]", ""),
        *("[quota.host]", "objects = 5"),
    ]
