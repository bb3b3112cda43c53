import boto3
import pytest

from tests.support.fleet import Fleet
from tests.support.servers.bucket import Bucket


@pytest.fixture
def fleet(tmp_path, postgres_url):
    with Fleet(tmp_path, postgres_url) as running:
        yield running
        for process in running.processes:
            print(f"--- {process.log.name}\n{process.output[-3000:]}")  # shown if the test fails
    assert not [process.log for process in running.processes if "Traceback" in process.output]
    assert not [process.log for process in running.processes if "DeprecationWarning" in process.output]


@pytest.fixture
def bucket(tmp_path, monkeypatch):
    server = Bucket(tmp_path / "s3")
    for name, value in server.env.items():
        monkeypatch.setenv(name, value)
    server.start()
    try:
        server.client = boto3.Session().client("s3")
        server.client.create_bucket(Bucket="archive")
        yield server
    finally:
        server.process.kill_all()
