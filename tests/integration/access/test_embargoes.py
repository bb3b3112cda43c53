"""The embargoes of harvests and seeds become access rules, which only somebody's express word lifts."""

import pytest

from harvester import seeds as sheets
from harvester.services import frontier
from harvester.services.caller import Caller, InputFile
from harvester.services.planning import descriptions, harvests, seeds
from harvester_db.access import rules
from harvester_db.admin import accounts
from tests.support.harvesting import Archive
from tests.support.indexes import shown
from tests.support.web import Reply, links, redirect

SITE = {"a.test/ann": links("http://a.test/letter"), "a.test/anna": links(), "b.test/": redirect("http://new.test/")}
ANN, ANNA, B = "http://a.test/ann", "http://a.test/anna", "http://b.test/"
OF_ANN, OF_B = {"1 a.test/ann", "1 a.test/letter"}, {"1 b.test/", "1 new.test/"}
ALL = OF_ANN | OF_B | {"1 a.test/anna"}
BARE = f'name = "h"\nactive = false\nseeds = ["{ANN}", "{ANNA}", "{B}"]\n'


@pytest.fixture
def web(serve):
    return serve(lambda hit: SITE.get(hit.host + hit.path) or Reply(hit.path))


def apply(caller, text):
    return harvests.apply_harvest(caller, InputFile(text.encode(), "file"))


def add(caller, sheet):
    seeds.add_seeds(caller, "h", sheets.from_bytes(sheet.encode(), "sheet"))


def set_embargo(caller, text, seed=""):
    descriptions.describe_harvest(caller, "h", descriptions.DescriptionChange(seed=seed, embargo=text))


def standing(database):
    return [(rule.address, rule.seconds, rule.expires_at) for rule in rules.in_force(database)]


def test_an_embargo_hides_what_its_seed_gave_and_outlasts_the_seed_and_the_harvest(place, web):
    caller = Caller(place.database, name="ann")
    place.apply(BARE, web)
    place.run("h")
    add(caller, f"URL,Embargo\n{ANN},6 months\n{B},ask legal\n{ANNA},2001-01-01")
    assert shown(place) == ALL - OF_ANN - OF_B
    entry = accounts.events(place.database, None, 2)[1]
    assert entry.user_name == "ann"
    assert f"an embargo of {ANN}: 6 months" in entry.text

    seeds.remove_seeds(caller, "h", seeds.Selection(urls=[B]))
    assert shown(place) == ALL - OF_ANN - OF_B
    apply(caller, BARE)
    add(caller, f"URL,Title,Embargo\n{ANN},Ann,")
    assert shown(place) == ALL - OF_ANN - OF_B

    add(caller, f"URL,Embargo\n{B},none")
    assert shown(place) == ALL - OF_ANN
    seeds.change_columns(caller, "h", seeds.ColumnChange(urls=[ANN], values={"Embargo": ""}))
    assert shown(place) == ALL

    apply(caller, BARE + 'embargo = "2999-12-31"')
    apply(caller, BARE)
    harvests.delete_harvest(caller, "h")
    assert shown(place) == set()


def test_a_one_off_crawl_is_embargoed_by_its_sheet(tmp_path, web, request):
    place = Archive(tmp_path)
    request.addfinalizer(place.database.close)
    (place.folder / "s.csv").write_text(f"URL,Embargo (days)\n{ANN},30\n{B},")
    place.cli("crawl", "--seeds", "s.csv", "--proxy", web.url, "--delay", "0", "--set", "limits.min_free_disk=0")
    assert {entry for entry in shown(place) if "favicon" not in entry} == OF_B
    frontier.add_job_seeds(Caller(place.database), 1, sheets.from_bytes(f"URL,Title\n{ANN},Ann".encode(), "sheet"))
    assert standing(place.database) == [(f"{ANN}/", 30 * 86400, None)]


def test_rules_are_replaced_with_their_embargo_and_in_its_transaction(database):
    caller = Caller(database)
    apply(caller, f'name = "h"\nembargo = "1d"\nseeds = [{{url = "{ANN}", embargo = "2d"}}, "{ANN}/"]')
    set_embargo(caller, "3d", f"{ANN}/")
    set_embargo(caller, "4d", ANN)
    set_embargo(caller, "none")
    assert standing(database) == [(f"{ANN}/", 3 * 86400, None), (f"{ANN}/", 4 * 86400, None)]
    with pytest.raises(harvests.InputError, match="has changed since"):
        set_embargo(Caller(database, expected_revisions=["old"]), "none", ANN)
    assert len(standing(database)) == 2
    assert "stay closed" in apply(caller, f'name = "h"\nseeds = [{{url = "{B}", embargo = "yes"}}]')["warnings"][0]
    assert standing(database)[2:] == [(B, None, None)]
    harvests.delete_harvest(caller, "h")
    assert standing(database) == []
