"""A year's figures of a fleet whose archive is in S3."""

import gzip

import pytest


@pytest.mark.tools
def test_a_fleets_files_are_counted_and_measured_in_s3(fleet, bucket, serve):
    fleet.env |= bucket.env | {"HARVESTER_ARCHIVE": "s3://archive/warcs"}
    fleet.start("scheduler")
    fleet.worker()
    fleet.finished(fleet.submit(serve({"/": "front " * 500}), "http://a.test/"))
    fleet.wait_until_stored()
    keys = [found["Key"] for found in bucket.client.list_objects_v2(Bucket="archive")["Contents"]]
    warcs = [key for key in keys if key.endswith(".warc.gz")]
    files = [bucket.client.get_object(Bucket="archive", Key=key)["Body"].read() for key in warcs]
    total = fleet.json("report", "--year", 2999)["total"]
    assert (total["targets"], total["urls"], total["files"]) == (1, 2, len(files))
    assert total["compressed_bytes"] == sum(map(len, files))
    assert total["uncompressed_bytes"] == sum(len(gzip.decompress(file)) for file in files)
