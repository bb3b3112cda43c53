"""Harvests from file to jobs, on both databases. Nothing is crawled."""

import json
import re
import threading
import time
from pathlib import Path

import pytest
import sqlalchemy as sa

from harvester.errors import InputError
from harvester.planning.domains import domain_edits, registry
from harvester.planning.domains.domain_edits import DomainChange
from harvester.planning.harvests import firing, harvest_file, preview, store, targets
from harvester.planning.harvests import runs as steering
from harvester.planning.templates import Store
from harvester.template import load
from harvester.urls.canonical import key_of
from harvester_db.core import bulk, tables
from harvester_db.errors import DatabaseError
from harvester_db.planning import jobs, revisit_schedule, runs, trap_lists
from harvester_db.planning import registry as rows

NEWS = 'name = "news"\nseeds = ["a.test"]\n'
HOURLY = '[schedule]\nevery = "1h"\n'
CONTACT = '[options]\nset.http.contact = "us@library.test"\n'


def read(database, text, folder=None):
    return harvest_file.read(database, text, "file", folder)


def apply(database, text, folder=None):
    return store.apply(database, read(database, text, folder))[0]


def pass_time(database, seconds):
    for table, columns in (("harvests", ("scheduled_at", "due_at")), ("jobs", ("started_at",))):
        database.write_one(sa.text(f"UPDATE {table} SET {', '.join(f'{c} = {c} - {seconds}' for c in columns)}"))


def fired(database, end=True):
    """The number of runs after a scheduler has had its turn."""
    firing.fire_due(database)
    for run in (found := runs.newest(database, 100)):
        if end and run.unfinished:
            steering.cancel(database, run)
    return len(found)


def templates(database, run_id=1):
    return [load.from_stored(jobs.template(database, job.id)) for job in runs.jobs_of(database, run_id)]


def test_after_downtime_one_run_fires_and_the_schedule_ends_at_its_count(database):
    counts = []
    for hours in (0, 0.5, 10, 0.4, 0.2, 5):
        pass_time(database, hours * 3600)
        apply(database, NEWS + HOURLY + "runs = 3")
        counts.append(fired(database))
    assert counts == [1, 1, 2, 2, 3, 3]
    apply(database, NEWS + HOURLY + "runs = 4")
    pass_time(database, 3600)
    assert fired(database) == 4
    assert runs.get(database, 4).time_limit == pytest.approx(3600)


@pytest.mark.parametrize(("overlap", "counts"), [("skip", [1, 1, 2]), ("queue", [1, 2, 2]), ("run", [2, 2, 2])])
def test_overlaps_and_a_skipped_firing_is_no_run(database, overlap, counts):
    apply(database, NEWS + f'overlap = "{overlap}"\n' + HOURLY + "runs = 2")
    fired(database, end=False)
    pass_time(database, 3601)
    found = [fired(database), fired(database)]
    pass_time(database, 3600)
    assert [*found, fired(database)] == counts


def test_a_run_ends_one_interval_after_its_first_fetch_and_the_next_waits_for_it(database):
    apply(database, NEWS + HOURLY)
    fired(database, end=False)
    database.write_one(jobs.jobs.update().values(started_at=database.now + 30))
    pass_time(database, 3601)
    assert steering.end_overdue(database) == 0
    assert fired(database, end=False) == 1
    pass_time(database, 60)
    assert steering.end_overdue(database) == 1
    assert jobs.get(database, 1).reason == "time-limit"
    jobs.finish(database, 1, lambda job: job.reason)
    assert fired(database) == 2
    assert store.named(database, "news").skipped == 0


def test_many_schedulers_fire_each_run_once(database):
    apply(database, NEWS + 'overlap = "run"\n' + HOURLY)
    for number in range(1, 4):
        threads = [threading.Thread(target=firing.fire_due, args=(database,)) for _ in range(4)]
        for step in (threading.Thread.start, threading.Thread.join):
            list(map(step, threads))
        assert [run.jobs for run in runs.newest(database, 9)] == [1] * number
        pass_time(database, 3600)


def test_an_inactive_harvest_sleeps_and_does_not_catch_up(database):
    apply(database, NEWS + "active = false\n" + HOURLY)
    counts = [fired(database)]
    for active, hours in ((True, 0), (False, 3.5), (True, 0), (True, 0.6)):
        store.switch(database, store.named(database, "news"), active)
        pass_time(database, hours * 3600)
        counts.append(fired(database))
    assert counts == [0, 1, 1, 1, 2]


@pytest.mark.parametrize(("is_test", "runs_in_all"), [(False, 1), (True, 2)])
def test_activating_a_one_off_harvest_crawls_it_only_if_it_has_had_no_real_run(database, is_test, runs_in_all):
    firing.start(database, apply(database, NEWS + "active = false\n"), is_test)
    assert fired(database) == 1
    store.switch(database, store.named(database, "news"), True)
    assert fired(database) == runs_in_all


def test_a_harvest_that_cannot_be_planned_is_flagged_and_stops_no_other(database):
    apply(database, 'name = "all"\nkind = "snapshot"\npriority = 9\n' + CONTACT)
    apply(database, NEWS)
    assert fired(database) == 1
    assert "no domain is registered" in store.named(database, "all").problem
    registry.import_bytes(database, b"a.test", "list", None)
    apply(database, 'name = "all"\nkind = "snapshot"\n' + CONTACT)
    assert fired(database) == 2
    assert store.named(database, "all").problem is None


def test_each_firing_takes_the_latest_version_of_a_stored_template(database):
    Store(database).save("ours", b"scope.max_hops = 1", "file", None, is_new=True)
    apply(database, NEWS + 'template = "ours"\n' + HOURLY + "[options]\ndelay = 7")
    fired(database)
    Store(database).save("ours", b"scope.max_hops = 2", "file", None, is_new=False)
    pass_time(database, 3600)
    fired(database)
    assert [
        (template.scope.max_hops, template.politeness.delay) for run in (1, 2) for template in templates(database, run)
    ] == [
        (1, 7),
        (2, 7),
    ]


def test_jobs_are_grouped_by_template_limits_and_channel(database):
    registry.import_bytes(database, b"a.test\nb.test\nc.test\nd.test\ne.test", "list", None)
    domain_edits.apply(database, "c.test", DomainChange(template="frontpages"))
    domain_edits.apply(database, "d.test", DomainChange(objects="10"))
    domain_edits.apply(
        database,
        "a.test",
        DomainChange(seed_list="few", seeds=["a.test/x"], configuration="big", use_seed_lists=["few"], objects="900"),
    )
    members = '"a.test", "b.test", "c.test", "d.test", {name = "e.test", channel = "slow"}, '
    members += '{name = "a.test", configuration = "big"}'
    applied = read(database, f'name = "n"\ndomains = [{members}]\n[options]\nobjects_per_domain = 50')
    foreseen = preview.preview(database, applied)
    assert foreseen["most_objects"] == 260
    assert len(foreseen["next_firings"]) == 1
    assert runs.newest(database, 9) == []
    store.apply(database, applied)
    fired(database)
    made = [
        (
            [seed.url[7:] for seed in jobs.plan(database, job.id).seeds],
            its.scope.max_hops,
            its.quota.domain.objects,
            job.channel,
        )
        for job, its in zip(runs.jobs_of(database, 1), templates(database), strict=True)
    ]
    assert made == [
        (["a.test/", "b.test/"], None, 50, "selective"),
        (["c.test/"], 0, 50, "selective"),
        (["d.test/"], None, 10, "selective"),
        (["e.test/"], None, 50, "slow"),
        (["a.test/x"], None, 50, "selective"),
    ]
    assert [job["domains"] for job in foreseen["jobs"]] == [2, 1, 1, 1, 1]


def test_a_snapshot_is_planned_page_by_page_without_its_aliases_and_can_be_paused_meanwhile(database, monkeypatch):
    monkeypatch.setattr(targets, "PAGE", 4)
    registry.import_bytes(database, "".join(f"d{n}.test\n" for n in range(10)).encode(), "list", None)
    domain_edits.apply(database, "d3.test", DomainChange(alias_of="d1.test"))
    trap_lists.put(database, "on", [".*on"], None)
    trap_lists.put(database, "off", [".*off"], False)
    firing.start(database, apply(database, 'name = "all"\nkind = "snapshot"\n' + CONTACT))
    steering.pause(database, runs.get(database, 1))
    firing.fire_due(database)
    assert runs.get(database, 1).state == "paused"
    assert runs.get(database, 1).pending == 3
    registry.import_bytes(database, b"late.test", "list", None)
    steering.resume(database, runs.get(database, 1))
    while firing.fire_due(database):
        pass
    assert [(run.state, run.pending, run.cursor) for run in runs.newest(database, 9)] == [("running", 9, None)]
    assert {(template.scope.shared_traps, template.frontier.queue_by) for template in templates(database)} == {
        ((".*on",), "seed")
    }


def test_a_sheets_columns_are_kept_updated_and_exported(database, tmp_path):
    for nominator in ("Ann", "Bø"):
        (tmp_path / "s.csv").write_text(f"Who;URL;Password\n{nominator};a.test;s3cret\n;http://b.test/;\n;not one;")
        applied = read(
            database, 'name = "n"\nseed_files = "s.csv"\n' + HOURLY + '[options]\nproxy = "http://p.test:81"', tmp_path
        )
        stored = store.apply(database, applied)[0]
    exported = harvest_file.as_toml(database, stored)
    assert read(database, exported)[:4] == applied[:4]
    assert [(seed.url, seed.metadata) for seed in applied.seeds] == [
        ("http://a.test/", {"Who": "Bø"}),
        ("http://b.test/", None),
    ]
    assert exported.count("a.test") == 1
    assert "line 4" in str(applied.remarks)


def test_passwords_reach_the_job_and_are_not_in_the_definition(database, tmp_path, monkeypatch):
    monkeypatch.setenv("HARVESTER_SECRET_KEY", "sixteen characters")
    (tmp_path / "t.toml").write_text('[[logins]]\nhost = "a.test"\nuser = "ann"\npassword = "s3cret"')
    stored = apply(database, NEWS + 'template = "t.toml"\n[options]\nproxy = "u:pr0xy@p.test:81"', tmp_path)
    fired(database)
    from harvester.system.vault import Vault

    assert sorted(Vault(True).open_secrets(jobs.plan(database, 1).secrets).values()) == ["s3cret", "u:pr0xy@p.test:81"]
    assert not [word for word in ("s3cret", "pr0xy") if word in f"{stored} {jobs.plan(database, 1)}"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('seeds = ["a.test"]', "name: is missing"),
        (NEWS + "chanel = 'x'", "line 3: chanel: there is no such key; did you mean channel"),
        (NEWS + "[schedule]\nevery = 'often'", "line 4: schedule.every: must be a duration"),
        (NEWS + "[schedule]\ncron = '0 25 * * *'", "line 4: schedule.cron: .*bad hour"),
        (NEWS + "[schedule]\ncron = '0 0 30 2 *'", "line 4: schedule.cron"),
        (NEWS + HOURLY + "cron = '0 6 * * *'", "line 5: schedule.cron: .*not both"),
        (NEWS + "[schedule]\ntimezone = '../etc'", "line 4: schedule.timezone"),
        (NEWS + "[schedule]\nstart = 2030-01-02\nend = 2030-01-01", "line 3: schedule: its end is before"),
        (NEWS + "[options]\ndealy = 1", "line 4: options.dealy: there is no such option; did you mean delay"),
        (NEWS + "[options]\n\nmax-hops = 'x'", "line 5: options.max_hops: must be a whole number"),
        (NEWS + HOURLY + "overlap = 'run'", "line 5: schedule.overlap: overlap belongs at the top"),
        (NEWS + "[options]\ntemplate = 'news'", "line 4: options.template: template belongs at the top"),
        ('name = "n"\nseeds = [ # a, b\n"a.test/1,2",\n{url = "b.test", a = 1}, # "c"\n"no no"]', r"line 5: seeds.3"),
        ('name = "n"\n[[seeds]]\nurl = "a.test"\n[[seeds]]\nurl = "no no"', r"line 4: seeds.2"),
        (NEWS + "traps = [\n'a]',\n\n'(',\n]", r"line 6: traps.2"),
        (NEWS + "traps = '('", r"line 3: traps"),
        (NEWS + "[options]\nset.http.contcat = 'x'", "line 4: options.set.http.contcat: there is no such key"),
        (NEWS + "template = 'nothing'", "line 3: template: nothing: there is no such"),
        (NEWS + "template = 5.5", "line 3: template"),
        (NEWS + "domains = ['b.test']", r"line 3: domains\[1\]: b.test is not registered"),
        (NEWS + "kind = 'continuous'", "line 3: kind: .*needs .revisit"),
        (NEWS + "seed_files = 'x.csv'", "line 3: seed_files: an upload cannot"),
        ('name = "n"\nseeds = ["a.test", "not a url"]', r"line 2: seeds\[2\]: 'not a url'"),
        ('name = "n"\nkind = "snapshot"', "line 2: kind: a snapshot needs a contact address"),
        (
            'name = "n"\nkind = "snapshot"\ncontinues = "m"\n' + CONTACT,
            "line 3: continues: there is no snapshot named m",
        ),
        ('name = "n"\nseeds = [', "line 2: not valid TOML"),
    ],
)
def test_a_bad_definition_is_refused_with_its_key_and_line(place, text, message):
    with pytest.raises(InputError, match=message):
        read(place.database, text)


def test_domains_are_imported_as_people_list_them_and_again_without_doubling(database):
    text = "\ufeffA.test\r\n www.b.test \r\nhttp://c.test/x\r\nblåbær.dk\r\nco.uk\r\nnot one\r\n\r\na.test\r\n"
    done = registry.import_bytes(database, text.encode(), "list", None)
    assert done.added == 4
    assert len(done.bad_rows) == 2
    assert "line 6" in str(done.bad_rows)
    again = registry.import_bytes(database, b"Domain,Owner\na.test,Ann\nd.test,", "sheet", None)
    assert again.added == 1
    assert again.known == 1
    assert rows.get(database, "a.test").metadata == '{"Owner": "Ann"}'
    assert [domain.name for domain in rows.by_name(database, "")] == [
        "a.test",
        "b.test",
        "c.test",
        "d.test",
        "xn--blbr-roah.dk",
    ]


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (DomainChange(alias_of="b.test"), "chain"),
        (DomainChange(add_traps=["(a"]), "not a regular expression"),
        (DomainChange(notes="kept?", seeds=["other.test"]), "on another domain"),
        (DomainChange(use_seed_lists=["none"]), "no seed list"),
        (DomainChange(template="none"), "no such template"),
        (DomainChange(bytes="lots"), "bytes: must be a size"),
        (DomainChange(seed_list="few"), "seed_list: needs seeds"),
    ],
)
def test_a_bad_change_to_a_domain_changes_nothing(place, edit, message):
    registry.import_bytes(place.database, b"a.test\nb.test", "list", None)
    domain_edits.apply(place.database, "b.test", DomainChange(alias_of="a.test"))
    with pytest.raises(InputError, match=message):
        domain_edits.apply(place.database, "a.test", edit)
    assert rows.get(place.database, "a.test").details is None


def test_a_seed_list_goes_with_the_configuration_it_is_given_with_and_can_be_removed(place):
    def seeds_after(**changes):
        domain = domain_edits.apply(place.database, "a.test", DomainChange(**changes))
        return [[url for url, _ in domain.seeds(domain.configuration(name))] for name in ("default", "deep")]

    own, deep = ["http://a.test/"], ["http://a.test/deep"]
    assert seeds_after(configuration="deep", seed_list="deep", seeds=deep) == [own, deep]
    assert seeds_after(seeds=["a.test/x"]) == [["http://a.test/x"], deep]
    assert seeds_after(seeds=[""]) == [own, deep]
    with pytest.raises(InputError, match="the configuration deep uses the seed list deep"):
        seeds_after(seed_list="deep", seeds=[""])
    assert seeds_after(configuration="deep", use_seed_lists=[""]) == [own, own]
    assert not domain_edits.apply(
        place.database, "a.test", DomainChange(seed_list="deep", seeds=[""])
    ).details.seed_lists


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("header", ["", "# one, two\n", "Domain,Owner\n"])
def test_a_list_and_a_table_take_and_refuse_the_same_names(place, header, encoding):
    done = registry.import_bytes(place.database, f"{header}a.dk.\nb.dk\nc.dkk\nd.pdf".encode(encoding), "list", None)
    assert [domain.name for domain in rows.by_name(place.database, "")] == ["a.dk", "b.dk"]
    assert len(done.bad_rows) == 2


def test_a_large_registry_is_imported_in_order_and_each_domain_is_queued_once(database):
    names = [f"d{number}.test" for number in range(1200)]
    registry.import_bytes(database, "\n".join(names[:600]).encode(), "list", None)
    owner = "a\\N \u200c'b"
    sheet = "Domain,Owner\n" + "".join(f"{name},{owner}\n" for name in names)
    done = registry.import_bytes(database, sheet.encode(), "sheet", None)
    entries = rows.page(database, 0, 2000)
    assert done.added == 600
    assert done.known == 600
    assert [entry.name for entry in entries] == names
    assert {json.loads(entry.metadata)["Owner"] for entry in entries} == {owner}
    firing.start(database, apply(database, 'name = "all"\nkind = "snapshot"\n' + CONTACT))
    with database.read() as connection:
        queued = connection.execute(sa.text("SELECT name, url, key FROM urls JOIN queues q ON q.id = queue_id")).all()
    assert sorted(map(tuple, queued)) == sorted((name, url := f"http://{name}/", key_of(url)) for name in names)


def test_a_large_insert_that_fails_is_a_database_error_and_leaves_nothing(database):
    with pytest.raises(DatabaseError, match=r"(?i)unique"), database.write() as connection:
        bulk.insert(connection, tables.registry, ("name", "created_at"), [(f"d{n % 999}", 0) for n in range(1000)])
    assert not rows.has_any(database)


def test_seeds_are_in_scope_under_rules_that_do_not_name_them(place):
    rules = '[template.scope]\nrules = [{reject = "everything"}, {accept = "in-scope"}, {reject = "deep-path"}]'
    apply(place.database, f'name = "n"\nseeds = ["a.test", "b.test{"/x" * 30}", "c.test"]\n{rules}')
    assert fired(place.database, end=False) == 1
    assert runs.get(place.database, 1).pending == 2


def test_a_domains_own_template_keeps_the_harvests_contact(place):
    domain_edits.apply(place.database, "a.test", DomainChange(template="frontpages"))
    text = 'name = "all"\nkind = "snapshot"\n[template]\nhttp.contact = "us@library.test"'
    firing.start(place.database, apply(place.database, text))
    assert [(template.scope.max_hops, template.http.contact) for template in templates(place.database)] == [
        (0, "us@library.test")
    ]


def test_a_domain_listed_twice_is_crawled_once_and_keeps_its_own_time_limit(place):
    registry.import_bytes(place.database, b"a.test\nb.test", "list", None)
    members = '"a.test", "www.A.test", {name = "b.test", options.time_limit = 60}'
    firing.start(place.database, apply(place.database, f'name = "n"\ndomains = [{members}]\noptions.time_limit = 900'))
    assert [template.limits.time for template in templates(place.database)] == [None, 60]
    assert runs.get(place.database, 1).time_limit == 900


def test_a_later_step_continues_each_run_of_the_step_before_once(database):
    def continued():
        for _ in range(2):
            fired(database)
            database.write_one(tables.jobs.update().values(closed=True))
        return [run.continues_id for run in runs.newest(database, 9)]

    registry.import_bytes(database, b"a.test", "list", None)
    first = apply(database, 'name = "one"\nkind = "snapshot"\n' + CONTACT)
    apply(database, 'name = "two"\nkind = "snapshot"\ncontinues = "one"\n' + HOURLY + CONTACT)
    assert continued() == [None, 1]
    pass_time(database, 3600)
    assert continued() == [None, 1]
    firing.start(database, store.named(database, first.name))
    assert continued() == [None, 1, None, 3]


def test_a_harvest_that_ran_once_runs_again_at_a_new_start(place):
    apply(place.database, NEWS)
    fired(place.database)
    assert apply(place.database, NEWS + "[schedule]\nstart = 2001-01-01").due_at is None
    assert apply(place.database, NEWS + "[schedule]\nstart = 2100-01-01").due_at == 4102444800


def test_applying_it_as_active_does_not_catch_up_either(place):
    apply(place.database, NEWS + HOURLY)
    fired(place.database)
    apply(place.database, NEWS + "active = false\n" + HOURLY)
    pass_time(place.database, 9000)
    assert apply(place.database, NEWS + "active = true\n" + HOURLY).due_at == pytest.approx(time.time() + 1800, abs=300)


@pytest.mark.parametrize(("started_at", "limit"), [(None, 3600), (1, 4600)])
def test_a_pause_extends_a_time_limit_only_once_its_clock_runs(database, started_at, limit):
    apply(database, NEWS + HOURLY)
    fired(database, end=False)
    database.write_one(tables.jobs.update().values(started_at=started_at))
    steering.pause(database, runs.get(database, 1))
    database.write_one(tables.runs.update().values(paused_at=tables.runs.c.paused_at - 1000))
    steering.resume(database, runs.get(database, 1))
    assert runs.get(database, 1).time_limit == pytest.approx(limit, abs=300)


def test_max_objects_caps_a_cycle(place):
    text = NEWS + 'kind = "continuous"\nrevisit.budget = 2400\noptions.max_objects = 7\n' + HOURLY
    firing.start(place.database, apply(place.database, text))
    assert templates(place.database)[0].limits.objects == 7


def test_a_known_url_comes_with_its_number_of_observations(database):
    stored = apply(database, NEWS)
    revisit_schedule.save(
        database, stored.id, [revisit_schedule.WatchedPage(f"{n}", "", seen=[(0.5, True)] * n) for n in (0, 1, 30)]
    )
    assert {page.url: page.observations for page in revisit_schedule.every(database, stored.id)} == {
        "0": 0,
        "1": 1,
        "30": 30,
    }


def test_the_manuals_examples_can_be_applied(place):
    (place.folder / "nominations.csv").write_text("URL,Party\nparty.example,Left")
    domain_edits.apply(place.database, "parliament.example", DomainChange())
    domain_edits.apply(place.database, "broadcaster.example", DomainChange(configuration="politics"))
    manual = (Path(__file__).parents[3] / "docs/guides/harvests.md").read_text()
    kinds = [apply(place.database, text, place.folder).kind for text in re.findall(r"(?s)```toml\n(.*?)```", manual)]
    assert kinds == ["selective", "selective", "snapshot", "snapshot", "continuous"]


@pytest.mark.parametrize("by_file", [False, True])
def test_a_one_off_harvest_that_was_run_by_hand_before_it_was_due_does_not_run_again(database, by_file):
    """Its row is then as the first release left that of any inactive harvest that was run by hand."""
    harvest = apply(database, NEWS + "active = false")
    pass_time(database, -3600)
    firing.start(database, store.named(database, "news"))
    pass_time(database, 7200)
    assert fired(database) == 1
    assert store.named(database, "news").fired == 0
    if by_file:
        apply(database, NEWS + "active = true")
    else:
        store.switch(database, store.named(database, harvest.name), True)
    assert fired(database) == 1
