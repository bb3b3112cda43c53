"""What to type next, for each cause that an error or a notice can carry."""

from __future__ import annotations

from harvester.errors import HarvesterError, Notice, Problem
from harvester_db.errors import SchemaOutdated

_HINTS = {
    Problem.ARCHIVE_DAMAGED: "see: harvester verify",
    Problem.FILE_EXISTS: "name another file, or give --replace",
    Problem.FILE_MOVED: "if it has moved, say where with: harvester locate PATH",
    Problem.FILE_UNKNOWN: "if it was restored from an older backup, run: harvester db adopt",
    Problem.FLEET_NOT_SET: "or see: harvester fleet up",
    Problem.INDEX_DAMAGED: "to write it again: harvester index rebuild --job {job}",
    Problem.JOB_AT_LIMIT: "raise it with --set limits.{key}=...",
    Problem.JOB_DIFFERS: "resume it as it was begun, or add --fresh to end it and start anew",
    Problem.JOB_FINISHED: "see: harvester job retry {job} --set KEY=VALUE",
    Problem.JOB_PRUNED: "see: harvester job log {job}, or harvester explain URL --job {job}",
    Problem.JOB_UNFINISHED: "see: harvester job show {job}",
    Problem.NO_DOMAINS: "add some with: harvester domain import",
    Problem.NO_SCHEDULER: "start one with: harvester scheduler",
    Problem.NO_WORKER: "start one with: harvester worker --channel {channel}",
    Problem.NOT_RESTRAINED: "for a job that has ended, see: harvester qa patch",
    Problem.NOTHING_CAPTURED: "for the cause, see: harvester job show {job}",
    Problem.NOTHING_TO_PATCH: "what is broken on the live site needs --kind broken; see: harvester qa misses {job}",
    Problem.ONLY_TEST_RUNS: "name one with --job",
    Problem.PASSWORDS_NOT_KEPT: "name its template again with --template FILE",
    Problem.PORT_IN_USE: "choose another with --port",
    Problem.PRIVATE_ADDRESS: "see --allow-network; on a fleet, HARVESTER_ALLOW_NETWORKS",
    Problem.REMOVAL_WITHOUT_TARGET: "give --job, --domain or --everywhere",
    Problem.RUN_PAUSED: "go on with: harvester run resume {run}",
    Problem.RUN_UNFINISHED: "see: harvester run show {run}; to end it: harvester run cancel {run}",
    Problem.SITE_BLOCKED: "see: harvester domain restraints",
    Problem.TEMPLATE_EXISTS: "replace it with: harvester template update",
    Problem.UNKNOWN_DOMAIN: "add it with: harvester domain set {name}",
    Problem.UNKNOWN_HARVEST: "see: harvester harvest list",
    Problem.UNKNOWN_SEED: "see: harvester qa show {job}",
    Problem.UNKNOWN_TEMPLATE: "see: harvester template list, or make it with: harvester template create",
    Problem.URL_REMOVED: "to undo that: harvester frontier undo {detail}",
    Problem.URL_TRAPPED: "see: harvester frontier traps {job}",
}
_FLAGS = {"objects": "max-objects", "bytes": "max-bytes", "seeds": "seed"}


def hinted(message: str | Exception) -> str:
    """Return the message with its hint. A bad argument is named by its flag."""
    if isinstance(message, SchemaOutdated):
        return f"{message}; run: harvester db upgrade"
    if not isinstance(message, HarvesterError | Notice):
        return str(message)
    if message.cause == Problem.INVALID_ARGUMENT:
        key = str(message.facts["key"])
        return f"--{_FLAGS.get(key, key.replace('_', '-'))}: {message.facts['fault']}"
    return f"{message}; {_HINTS[message.cause].format_map(message.facts)}" if message.cause in _HINTS else str(message)
