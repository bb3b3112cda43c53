import pytest

from tests.support.fleet import Fleet


@pytest.fixture
def fleet(tmp_path, postgres_url):
    with Fleet(tmp_path, postgres_url) as running:
        yield running
        for process in running.processes:
            print(f"--- {process.log.name}\n{process.output[-3000:]}")  # shown if the test fails
    assert not [process.log for process in running.processes if "Traceback" in process.output]
    assert not [process.log for process in running.processes if "DeprecationWarning" in process.output]
