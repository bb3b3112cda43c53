"""The soak from start to end: one calm run of each harvest, the faults, the last runs, and the audit."""

from __future__ import annotations

import shutil
import signal
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from benchmarks.audit import need
from benchmarks.rig import wait_until
from benchmarks.soak import checks, controls, evidence, faults, web
from benchmarks.soak.evidence import Evidence
from benchmarks.soak.faults import Saboteur
from benchmarks.soak.fleet import SCHEDULERS, WORKERS, Fleet
from tests.support import archive

FAULTS, SEED = 200, 1

_SAMPLE_EVERY = 4.0
_SHOWN = 20
_UNDONE = "SELECT id FROM jobs WHERE NOT closed UNION SELECT job_id FROM files WHERE state IN ('open', 'sealed')"
_JOBS = """
    SELECT jobs.id, run_id, harvests.name AS harvest
    FROM jobs JOIN runs ON runs.id = run_id JOIN harvests ON harvests.id = runs.harvest_id"""


def soak(count: int = FAULTS, seed: int = SEED) -> Iterator[str]:
    """A fleet crawls politely through a seeded stream of faults, and what it leaves is audited."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # The fleet must be stopped and the faults mended.
    folder = Path(tempfile.mkdtemp(prefix="soak-"))
    folder.chmod(0o755)  # Postgres may run as another user
    yield f"the logs and the archive are in {folder}, which is kept if anything fails"
    with Fleet(folder) as fleet:
        _begin(fleet)
        monitor = _Monitor(fleet)
        with Saboteur(fleet) as saboteur:
            _sabotage(saboteur, monitor, count, seed)
            yield f"{count} faults in {monitor.seconds / 60:.1f} minutes, with seed {seed}; {monitor.cores:.2f} cores"
            _finish(fleet, saboteur)
        jobs = fleet.rows(_JOBS)
        found = Evidence(
            harvests={job.run_id: job.harvest for job in jobs},
            captures=list(evidence.captures(fleet.archive, {job.id: job.run_id for job in jobs})),
            indexed=list(evidence.indexed(fleet.archive)),
            superseded=set(evidence.superseded(fleet.archive)),
            hits=fleet.sites.hits(),
            faults=saboteur.history,
            memory=monitor.of_survivors(),
        )
        (folder / "requests.log").write_text("".join(f"{hit}\n" for hit in found.hits))
        yield from _figures(found)
        yield from _audit(fleet, found)
    shutil.rmtree(folder)


class _Monitor:
    """Samples the memory and CPU time of the fleet's processes."""

    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._began_at = self._sampled_at = time.monotonic()
        self._members = fleet.members()
        self._first = set(self._members)
        self._memory = defaultdict[str, list[float]](list)
        self._cpu = 0.0

    def sample_if_due(self) -> None:
        if time.monotonic() - self._sampled_at >= _SAMPLE_EVERY:
            before, self._members, self._sampled_at = self._members, self._fleet.members(), time.monotonic()
            for name, member in self._members.items():
                self._memory[name].append(member.megabytes)
                self._cpu += member.cpu - before[name].cpu if name in before else member.cpu

    @property
    def seconds(self) -> float:
        return self._sampled_at - self._began_at

    @property
    def cores(self) -> float:
        return self._cpu / self.seconds

    def of_survivors(self) -> dict[str, list[float]]:
        return {name: self._memory[name] for name in self._members if name in self._first}


def _begin(fleet: Fleet) -> None:
    """A job waits only for a site that has answered before, so the faults begin once each harvest has run."""
    for name in web.HARVESTS:
        (fleet.folder / "harvest.toml").write_text(web.harvest_file(name, fleet.proxy.url))
        fleet.json("harvest", "apply", "harvest.toml")
    for name in (*SCHEDULERS, *WORKERS):
        fleet.start_node(name)
    wait_until(lambda: len(fleet.rows("SELECT id FROM jobs WHERE closed AND id <= 3")) == len(web.HARVESTS))


def _sabotage(saboteur: Saboteur, monitor: _Monitor, count: int, seed: int) -> None:
    for wait, fault in faults.stream(count, seed):
        due_at = time.monotonic() + wait
        while time.monotonic() < due_at:
            saboteur.end_those_due()
            monitor.sample_if_due()
            time.sleep(0.1)
        saboteur.begin(fault)


def _finish(fleet: Fleet, saboteur: Saboteur) -> None:
    """The fleet must end its jobs by itself, with no restart and no operator."""

    def is_mended() -> bool:
        saboteur.end_those_due()
        return not saboteur.active

    wait_until(is_mended)
    for name in web.HARVESTS:
        fleet.json("harvest", "deactivate", name)
    wait_until(lambda: not fleet.rows(_UNDONE) and not any(map(fleet.is_writing, WORKERS)))
    fleet.members()


def _figures(found: Evidence) -> Iterator[str]:
    kinds = Counter(fault.kind.name for fault in found.faults)
    yield ", ".join(f"{kind.name} {kinds[kind.name]}" for kind in faults.KINDS)
    overlapping = sum(
        any(other.began_at < fault.began_at < other.ended_at for other in found.faults) for fault in found.faults
    )
    hit_writers = sum(fault.hit_a_writer for fault in found.faults)
    yield f"{overlapping} began during another, and {hit_writers} hit a worker that had an open file"
    stands = checks.standing(found)
    revisits = sum(capture.refers_to is not None for capture in stands)
    yield f"{len(found.harvests)} runs: {len(stands)} captures stand, of which {revisits} are revisits"
    yield f"{len(found.superseded)} records are superseded; the sites got {len(found.hits)} requests"
    causes = Counter(cause.kind.name if cause else "no fault" for _, cause in checks.short_gaps(found))
    yield f"gaps cut short, by cause: {dict(causes)}"
    for name, samples in found.memory.items():
        yield "{}: {:.1f} MB, and then {:.1f}".format(name, *checks.growth(samples))


def _audit(fleet: Fleet, found: Evidence) -> Iterator[str]:
    problems = [problem for check in checks.CHECKS for problem in check(found)]
    need(not problems, "\n  ".join([f"{len(problems)} problems", *problems[:_SHOWN]]))
    fleet.json("verify")
    archive.assert_agrees(fleet.database, fleet.archive)
    yield "the audit passed"
    flaws = []
    for flaw, check, planted in controls.flawed(found):
        need(any(check(planted)), f"it overlooked {flaw}")
        flaws.append(flaw)
    damaged = min(fleet.archive.glob("*.warc.gz"))
    damaged.write_bytes(damaged.read_bytes()[:-1])
    need(fleet.run("verify").returncode == 1, "`verify` overlooked a file that was cut short")
    yield f"it fails when it is given {', '.join(flaws)}, or a file that is cut short"
