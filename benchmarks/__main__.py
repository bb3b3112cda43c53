"""python -m benchmarks [NAME...]"""

from __future__ import annotations

import sys

from benchmarks import (
    browser,
    console,
    embedded,
    fleet,
    index,
    national,
    policies,
    queries,
    revisiting,
    scripted,
    search,
)
from benchmarks.soak import run

_EMBEDDED = (embedded.site, embedded.broad, embedded.polite, embedded.scale, embedded.https, embedded.traps)
_HARVESTS = (national.plan, national.snapshot, national.growth, revisiting.revisit)
_ALL = (
    *_EMBEDDED,
    embedded.start,
    fleet.fleet,
    fleet.large,
    queries.queries,
    index.index,
    search.search,
    fleet.small,
    *_HARVESTS,
    policies.policies,
    browser.browser,
    scripted.scripted,
    console.console,
    run.soak,
)
BENCHMARKS = {benchmark.__name__: benchmark for benchmark in _ALL}


def main(names: list[str]) -> None:
    if not set(names) <= set(BENCHMARKS):
        listing = "".join(f"\n  {name:10}{benchmark.__doc__}" for name, benchmark in BENCHMARKS.items())
        raise SystemExit(f"Name any of these, or none for all:{listing}")
    for name in names or BENCHMARKS:
        print(f"{name}: {BENCHMARKS[name].__doc__}", flush=True)
        for line in BENCHMARKS[name]():
            print(f"  {line}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
