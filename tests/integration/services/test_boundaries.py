"""The front ends reach data only through the services, and the layers below them word no hints."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

import harvester
from harvester.cli.support.hints import hinted
from harvester.errors import InputError, Problem, invalid_argument
from harvester.web.pages.rendering import worded
from harvester_db.admin.accounts import User
from harvester_db.core.database import Database
from harvester_db.errors import DatabaseError, NoSuchJob, SchemaOutdated
from harvester_db.model import Job, JobState
from harvester_db.postcrawl.reviews import VerdictKind

SOURCE = Path(harvester.__file__).parent
FRONT_ENDS = [path for name in ("cli", "web") for path in (SOURCE / name).rglob("*.py")]
LOWER_LAYERS = [path for path in SOURCE.rglob("*.py") if path not in FRONT_ENDS]
FACTS = dict.fromkeys(("job", "run", "key", "name", "channel", "detail"), "7")


def nodes(paths, kind):
    for path in paths:
        yield from ((path, node) for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, kind))


def test_the_front_ends_import_only_types_from_the_database_package():
    imported = {
        alias.name
        for _, node in nodes(FRONT_ENDS, ast.Import | ast.ImportFrom)
        for alias in node.names
        if (getattr(node, "module", None) or alias.name).startswith("harvester_db")
    }
    types = (Database, DatabaseError, Job, JobState, NoSuchJob, SchemaOutdated, User, VerdictKind)
    assert imported <= {kind.__name__ for kind in types}


def test_no_error_of_a_lower_layer_names_a_command_or_a_flag():
    naming = [
        (path.name, ast.unparse(node))
        for path, node in nodes(LOWER_LAYERS, ast.Raise)
        if re.search(r"(?<![\w-])--[a-z]|\bharvester [a-z]", ast.unparse(node))
    ]
    assert naming == []


@pytest.mark.parametrize("cause", [cause for cause in Problem if not cause.name.startswith("INVALID")])
def test_the_command_line_has_a_hint_for_every_cause_and_no_page_shows_it(cause):
    error = InputError("it went wrong", cause, **FACTS)
    assert re.fullmatch(r"it went wrong; .*(harvester |--).*", hinted(error))
    assert not re.search("harvester |--", worded(error))


@pytest.mark.parametrize(("word", "expected"), [(hinted, "--max-objects: too many"), (worded, "Most URLs: too many")])
def test_each_front_end_has_its_own_name_for_a_bad_argument(word, expected):
    assert word(invalid_argument("objects", "too many")) == expected


def test_help_loads_no_service_and_no_heavy_library():
    program = "import sys, harvester.cli; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    heavy = [name for name in loaded if re.match(r"pydantic|sqlalchemy|harvester\.services\.(?!caller)", name)]
    assert heavy == []
