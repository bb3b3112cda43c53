"""What a job's files say of the harvest that they belong to, under NetarchiveSuite's names."""

from __future__ import annotations

from harvester.formatting import iso_to_second
from harvester.template.model import Template
from harvester_db.model import Job

DISPOSABLE = "disposable"  # This field forbids revisits to refer to the file, even if the database is lost.


def harvest_info(job: Job, template: Template) -> dict[str, str]:
    """Return a job's warcinfo fields. Those that name the harvest come from the template, where planning put them."""
    quota = template.quota.domain
    fields = {
        "version": "0.6",
        "jobId": job.id,
        "channel": job.channel,
        "maxBytesPerDomain": -1 if quota.bytes is None else quota.bytes,
        "maxObjectsPerDomain": -1 if quota.objects is None else quota.objects,
        "templateName": template.name,
        "templateDescription": template.description,
        "harvestFilenamePrefix": template.warc.prefix,
        "jobSubmitDate": iso_to_second(job.created_at),
        "operator": template.warc.operator,
    }
    own = {f"harvestInfo.{name}": str(value) for name, value in fields.items()}
    own |= {} if template.dedup.originals else {DISPOSABLE: "true"}
    # A template that came from NetarchiveSuite may hold the figures of some job of long ago.
    return own | template.warc.info | {key: value for key, value in own.items() if value and "templateName" not in key}
