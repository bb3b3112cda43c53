"""What a webhook is told. These names and fields are public."""

from __future__ import annotations

import json
import time
from collections.abc import Mapping
from typing import Any

from harvester.archive.storage import Storage
from harvester.formatting import iso_time
from harvester_db.admin.webhooks import WebhookEvent
from harvester_db.core.database import Database
from harvester_db.crawl import files
from harvester_db.model import File, Job
from harvester_db.reporting import dashboard
from harvester_db.reporting.missing import Missing


def event(name: str, data: Mapping[str, Any]) -> WebhookEvent:
    return WebhookEvent(name, json.dumps({"type": name, "timestamp": iso_time(time.time()), "data": data}))


def about(
    database: Database, storage: Storage | None, job: Job, missing: Missing | None, metadata: File | None = None
) -> dict[str, Any] | None:
    """Describe a job for an event, or return None for a test run, which nobody should ingest.

    `metadata` is the file that the job is being closed with.
    """
    origin = dashboard.origins(database, [job.id]).get(job.id)
    if origin and origin.is_test:
        return None
    own = [*files.stored(database, job.id), metadata] if metadata else files.with_patches(database, job.id)
    return {
        "job": job.id,
        "run": job.run_id,
        "harvest": origin.name if origin else None,
        "patch_of": job.patch_of,
        "reason": job.reason,
        "captured": job.objects,
        "bytes": job.bytes,
        "failed": job.failed,
        "errors": job.errors,
        "missing": missing,
        "files": [
            {"name": file.name, "bytes": file.length, "sha256": file.sha256}
            | {"location": storage.locate(file.name) if storage else None}
            for file in own
        ],
    }
