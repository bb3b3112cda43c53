"""`harvester compare`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from harvester import services
from harvester.cli.support.backends import ID, Backend, job_argument, with_backend
from harvester.formatting import counted

if TYPE_CHECKING:
    from harvester.services.reading.comparisons import Difference

_MARKED = {"same": "{}", "removed": "[-{}-]", "added": "{{+{}+}}"}


@click.command()
@job_argument
@click.argument("earlier", metavar="[EARLIER]", type=ID, required=False)
@click.option("--url", metavar="URL", help="Show what differs in the text of this URL.")
@with_backend()
def compare(backend: Backend, job_id: int, earlier: int | None, url: str | None) -> None:
    """List the URLs that are new, changed or gone since the run before, or since the job EARLIER."""
    if url is not None:
        difference = services.reading.comparisons.get_difference(backend, job_id, url, earlier)
        backend.show(difference, _described(difference))
        return
    sides = services.reading.comparisons.sides_of(backend, job_id, earlier)
    comparison = services.reading.comparisons.compare(backend, sides)
    for problem in comparison.problems[:10]:
        backend.warn(f"what cannot be read counts as changed if its bytes differ: {problem}")
    shown = services.reading.comparisons.shown(backend, comparison)
    found = sorted(shown, key=lambda change: (change.change, change.beyond_limit))
    counts = Counter[str](change.change for change in found)
    against = f"job{'s' if len(sides.earlier) > 1 else ''} {', '.join(map(str, sides.earlier))}"
    lines = [f"{change.change + ('?' if change.beyond_limit else ''):<7} {change.url}" for change in found]
    totals = ", ".join(f"{counts[kind]:,} {kind}" for kind in ("new", "changed", "gone"))
    lines.append(f"Job {sides.job} against {against}: {totals}")
    if doubtful := sum(1 for change in found if change.beyond_limit):
        lines.append(f"Marked new?, since an earlier job stopped at a limit: {counted(doubtful, 'URL')}")
    lines += [f"{alert.seed}: {alert.text}" for alert in services.qa.list_alerts(backend, job_id)]
    backend.show(found, lines)


def _described(difference: Difference) -> Iterator[str]:
    before, now = difference.before, difference.now
    yield f"{now.url} from {before.time} (job {before.job}) to {now.time} (job {now.job})"
    for line in difference.lines:
        yield "".join(_MARKED[piece.mark].format(piece.text) for piece in line)
    if difference.is_cut or not difference.lines:
        yield "More differs than is shown here" if difference.is_cut else "No text differs"
