"""The trap learner on many kinds of site, with a frontier in memory and no network."""

import datetime
import functools
import heapq
import itertools
import random
from types import SimpleNamespace

import pytest

from harvester import extract, urls
from harvester.engine.links import trap_checks
from harvester.engine.state.concurrency import Clock
from harvester.engine.state.results import Result
from harvester.engine.state.work_queues import WorkItem, WorkQueue
from harvester.extract.content.prose import Prose
from harvester.extract.decoding.codings import Decoded
from harvester.fetch.spool import Spool
from harvester.fetch.wire import Response
from harvester.policy.scope.link_judge import LinkJudge
from harvester.policy.traps.fingerprints import Fingerprints
from harvester.template import builtin, load
from harvester_db.model import JobSeed, PendingUrl, Queue, Usage
from tests.support import traps
from tests.support.web import Hit, Reply, prose

LIMIT = 4000


def simulate(part, folder, seed=1):
    """The paths that were fetched, and the kinds of trap under which any were parked."""
    random.seed(seed)
    site, template, start = traps.town(part), load.load(), JobSeed(1, "http://town.test/", False, None)
    link_judge, queue = LinkJudge(template, builtin.lists()), WorkQueue(Queue(1, "town.test", Usage()), {}, Clock())
    link_judge.add_seed(start)
    line, seen, parked, kinds, fetched, ids = [], set(), {}, {}, [], itertools.count()

    def admit(found, via):
        if not found.refusal and found.queue == queue.name and found.key not in seen:
            seen.add(found.key)
            push(PendingUrl(next(ids), 1, found.url, via, 1, found.hops, found.cost, found.priority, 0, None))

    def push(pending):
        heapq.heappush(line, (pending.priority, pending.id, pending))

    admit(link_judge.of_seed(start), None)
    while line and len(fetched) < LIMIT:
        pending = heapq.heappop(line)[2]
        case = trap_checks._case_of(queue, WorkItem(pending, urls.split(pending.url), None, None, template))
        if held := case and trap_checks._held_back(queue, case):
            if held.state == "pending":
                push(held.url)
            else:
                parked.setdefault(held.reason.partition(": ")[2], []).append(pending)
        else:
            answer = site(hit := Hit(pending.url, {}, 0, 0)) or Reply(status=404)
            (response := Response(Spool(folder))).feed((Reply(answer) if isinstance(answer, str) else answer).wire())
            links = extract.extract(hit.url, response.status, response.headers, response.payload(), extract.Options())
            result = Result(
                pending, links=links.links, candidates=link_judge.of_links(pending, queue.name, links.links)
            )
            fetched.append(hit.path)
            queue.usage.objects += 1
            if case:
                trap_checks._learn(queue, case, result, response)
            for found in result.candidates:
                admit(found, pending.url)
        if queue.learner.has_news:  # as when another worker takes the queue over
            trap_state = queue.learner.trap_state()
            queue = WorkQueue(Queue(1, queue.name, queue.usage, 0, trap_state.state), {}, Clock())
            for finding in trap_state.findings:
                kinds[finding.shape] = finding.kind
                for waiting in parked.pop(finding.shape, ()) if finding.brings_back else ():
                    push(waiting)
    return SimpleNamespace(paths=fetched, kinds={kinds[shape] for shape in parked})


@pytest.mark.parametrize(("trap", "kind"), traps.TRAPS.items())
def test_an_endless_space_is_left_and_the_rest_is_kept(tmp_path, trap, kind):
    crawl = simulate(trap, tmp_path)
    assert sum(path.startswith("/article") for path in crawl.paths) == 60
    assert sum(path.startswith("/x") for path in crawl.paths) < 450
    assert kind in crawl.kinds


@pytest.mark.parametrize("name", traps.REAL)
def test_what_only_looks_like_a_trap_survives(tmp_path, name):
    assert sum("/item/" in path for path in simulate(traps.REAL[name], tmp_path).paths) == traps.SIZE


@pytest.mark.parametrize(("letters", "length"), [("0123456789abcdef", 16), ("abcdefghijklmnop", 8)])
def test_under_ever_new_session_ids_each_page_is_still_fetched(tmp_path, letters, length):
    crawl = simulate(functools.partial(traps.sessions, letters, length), tmp_path)
    assert {path.rpartition("/")[2] for path in crawl.paths} >= {f"p{number}" for number in range(traps.SIZE)}
    assert len(crawl.paths) < traps.SIZE + 400
    assert crawl.kinds == {"session id"}


def test_a_dated_archive_is_kept_and_the_empty_days_around_it_are_left(tmp_path):
    real = {f"/x/{datetime.date(2027, 3, 1) - datetime.timedelta(days):%Y/%m/%d}" for days in range(200)}
    crawl = simulate(lambda path: traps.calendar_of_days(path) + (prose(path) if path in real else ""), tmp_path)
    assert set(crawl.paths) >= real
    assert len(crawl.paths) < LIMIT


def test_terse_pages_under_wordless_lists_outlast_a_trap_in_their_folder(tmp_path):
    def site(path):
        if path.startswith("/x/help"):
            return traps.growing_path(path)
        if "/item/" in path:
            return traps.page(prose(path, 1))
        first = 40 * int(path.partition("=")[2] or 0)
        items = (f"/x/item/7a0c9e{number}/view" for number in range(first, first + 40))
        return traps.page("", "/x/help/", *items, f"/x/list?page={min(first // 40 + 1, 9)}")

    crawl = simulate(site, tmp_path)
    assert sum("/item/" in path for path in crawl.paths) == 400
    assert crawl.kinds == {"growing path"}


@pytest.mark.parametrize("piece", ["<a " + "href=" * 99 + "x" * 1900, "<a href=x>", "<script "])
def test_unfinished_tags_by_the_megabyte_are_read_past(piece):
    text = Prose(Decoded(f'<a href="/a"><b>Light</b>house</a>{piece * (1_000_000 // len(piece))}'.encode()), "")
    assert text.anchors() == [("/a", "light house")]
    assert text.visible[:2] == ["light", "house"]


def test_a_list_of_pages_that_all_say_not_found_is_given_up(tmp_path, monkeypatch):
    monkeypatch.setattr(traps, "SIZE", 1000)
    crawl = simulate(traps.listed(lambda number: traps.page(f"Item {number} was not found")), tmp_path)
    assert crawl.kinds == {"soft 404"}
    assert len(crawl.paths) < 600


def test_the_memory_is_bounded_and_keeps_what_recurs():
    memory = Fingerprints()
    assert memory.add("menu")
    mistaken = 0
    for number in range(60_000):
        mistaken += not memory.add(f"word {number}")
        assert number % 100 or not memory.add("menu")
    assert mistaken < 5
    assert len(memory.table) == 65536
    assert "word 59999" in Fingerprints(bytes(memory.table))
    assert "word 0" not in memory
