"""What both tiers share. Servers and crawls belong in integration/conftest.py, so that unit tests never load them."""

import gc
import os
import signal

import pytest
from hypothesis import settings

from harvester.system.memory import tune_gc

pytest.register_assert_rewrite("tests.support")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A shell's `&` and nohup ignore these, and the commands that tests interrupt would inherit that.
for _number, _handler in ((signal.SIGINT, signal.default_int_handler), (signal.SIGHUP, signal.SIG_DFL)):
    if signal.getsignal(_number) == signal.SIG_IGN:
        signal.signal(_number, _handler)

tune_gc()
# So that a test of a harvest, or a fixture of any scope, starts no Chromium unless it means to.
os.environ["HARVESTER_CHECK_REPLAY"] = "no"


def pytest_addoption(parser):
    parser.addoption(
        "--require-shared-data",
        action="store_true",
        help="fail, rather than skip, in the modules that read ../shared/data",
    )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--require-shared-data") and hasattr(item.module, "shared_data"):
        _, _, reason = report.longrepr
        report.outcome = "failed"
        report.longrepr = f"--require-shared-data allows no skip here. {reason}"
    return report


def pytest_collection_finish():
    gc.freeze()  # the suite's imports and parameters, which every search for cycles would go through again


@pytest.fixture(autouse=True)
def _own_home(tmp_path, monkeypatch):
    """So that no test makes or reads the user's key."""
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.delenv("HARVESTER_SECRET_KEY", raising=False)


@pytest.fixture
def saved(tmp_path):
    def save(text, name="template"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return save
