"""One OpenSearch on loopback for all the processes of a test run, since it is slow to start."""

import contextlib
import fcntl
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import requests

from harvester_workers.servers import ending_with_parent
from tests.support.crawling import wait_until
from tests.support.servers.ports import free_port

_TOOLS = Path(__file__).parents[3] / ".tools/opensearch"
_MODULES = ("analysis-common", "lang-painless", "reindex", "transport-netty4")
_JAVA_OPTIONS = "-Xms256m\n-Xmx256m\n-XX:+UseSerialGC\n-XX:TieredStopAtLevel=1\n-Djava.io.tmpdir=${OPENSEARCH_TMPDIR}\n"


@contextlib.contextmanager
def shared(meeting_place, at_exit):
    """Yield its URL. The process that starts it keeps it, through `at_exit`, until no other is using it."""
    note = meeting_place / "opensearch.url"
    with (meeting_place / "opensearch.users").open("a") as users:
        fcntl.flock(users, fcntl.LOCK_SH)
        with (meeting_place / "opensearch.start").open("a") as start:
            fcntl.flock(start, fcntl.LOCK_EX)
            if not note.exists():
                stack = contextlib.ExitStack()
                at_exit(stack.close)
                note.write_text(stack.enter_context(_running()))
                stack.callback(_wait_for_users, note, users.name)
        try:
            yield note.read_text()
        finally:
            fcntl.flock(users, fcntl.LOCK_UN)


def _wait_for_users(note, lock):
    with Path(lock).open("a") as users:
        fcntl.flock(users, fcntl.LOCK_EX)
        note.unlink(missing_ok=True)


@contextlib.contextmanager
def _running():
    program = Path(shutil.which("opensearch") or _TOOLS / "bin/opensearch").resolve()
    user = pwd.getpwnam("nobody").pw_uid if os.geteuid() == 0 else None  # It refuses to run as root.
    with tempfile.TemporaryDirectory(prefix="harvester-opensearch-") as name:
        folder, port = Path(name), free_port()
        settings = {
            "network.host": "127.0.0.1",
            "http.port": port,
            "transport.port": free_port(),
            "discovery.type": "single-node",
            "node.portsfile": "true",
            "path.data": folder / "data",
            "path.logs": folder / "logs",
            "cluster.routing.allocation.disk.threshold_enabled": "false",
        }
        config = shutil.copytree(program.parents[1] / "config", folder / "config")
        (config / "opensearch.yml").write_text("".join(f"{key}: {value}\n" for key, value in settings.items()))
        needed = [line for line in (config / "jvm.options").read_text().splitlines() if "-javaagent" in line]
        (config / "jvm.options").write_text(_JAVA_OPTIONS + "\n".join(needed))
        for path in (folder, *folder.rglob("*")) if user is not None else ():
            os.chown(path, user, -1)
        # A home of its own, which it may write in, with only the modules that are used.
        (folder / "modules").mkdir()
        for part in ("bin", "lib", "agent", *(f"modules/{module}" for module in _MODULES)):
            (folder / part).symlink_to(program.parents[1] / part)
        java = _TOOLS / "bin/java" if _TOOLS.exists() else Path(shutil.which("java"))
        environment = {"PATH": os.environ["PATH"], "OPENSEARCH_JAVA_HOME": str(java.resolve().parents[1])}
        environment |= {"OPENSEARCH_HOME": name, "OPENSEARCH_TMPDIR": name}
        options = {"env": environment, "cwd": folder, "user": user, "preexec_fn": ending_with_parent(signal.SIGKILL)}
        output = folder / "output"
        with output.open("wb") as log, subprocess.Popen([program], stdout=log, stderr=log, **options) as process:
            try:
                wait_until(lambda: (folder / "logs/http.ports").exists() or process.poll() is not None, 200)
                assert process.poll() is None, output.read_text()
                url = f"http://127.0.0.1:{port}"
                requests.get(f"{url}/_cluster/health?wait_for_status=green", timeout=60).raise_for_status()
                yield url
            finally:
                process.kill()
