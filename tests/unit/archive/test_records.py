import uuid

from harvester.archive import records


def test_a_digest_is_labelled_in_base32():
    assert records.digest_of(b"") == "sha1:3I42H3S6NNFQ2MSVX7XZKYAYSCX5QBYJ"


def test_records_have_distinct_random_uuids():
    ids = {records.dns("", b"").id for _ in range(200)}
    assert len(ids) == 200
    for record_id in ids:
        parsed = uuid.UUID(record_id)
        assert (parsed.urn, parsed.version, parsed.variant) == (record_id, 4, uuid.RFC_4122)
