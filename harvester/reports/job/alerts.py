"""The seeds whose front page has been replaced or has vanished, as QA, the console and webhooks tell of them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from harvester_db.access import rules
from harvester_db.core.database import Database
from harvester_db.model import Figures, SeedAlert
from harvester_db.postcrawl import reviews

# These quote nothing of the page, which may be withdrawn later.
_TEXTS = {
    SeedAlert.REPLACED: "its front page has been replaced by something unrelated since job {}",
    SeedAlert.VANISHED: "it has vanished since job {}",
}


@dataclass
class Alert:
    seed: str
    alert: SeedAlert
    last_good_job: int | None
    text: str


def in_words(seed: Figures) -> str:
    return _TEXTS[SeedAlert(seed.alert or "")].format(seed.last_good_job)


def among(database: Database, figures: Iterable[Figures]) -> list[Alert]:
    return [
        Alert(rules.seed_url(database, seed.seed_id) or "", SeedAlert(seed.alert), seed.last_good_job, in_words(seed))
        for seed in figures
        if seed.alert
    ]


def of_job(database: Database, job_id: int, only_unjudged: bool = False) -> list[Alert]:
    """Return a job's alerts as its patches have left them."""
    figures = reviews.with_alerts(database, job_id)
    if figures and only_unjudged:
        settled = {seed for seed, given in reviews.verdicts_of(database, job_id).items() if given.verdict != "patch"}
        figures = [seed for seed in figures if seed.seed_id not in settled]
    return among(database, figures)
