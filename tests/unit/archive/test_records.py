import base64
import random
import uuid

from harvester.archive import records


def test_a_digest_is_labelled_in_base32():
    rng = random.Random(1)
    for digest in (bytes(20), b"\xff" * 20, *(rng.randbytes(20) for _ in range(200))):
        assert records.label(digest) == f"sha1:{base64.b32encode(digest).decode()}"


def test_records_have_distinct_random_uuids():
    ids = {records.dns("", b"").id for _ in range(200)}
    assert len(ids) == 200
    for record_id in ids:
        parsed = uuid.UUID(record_id)
        assert (parsed.urn, parsed.version, parsed.variant) == (record_id, 4, uuid.RFC_4122)
