"""A RabbitMQ of the test's own, on loopback."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import kombu

from harvester_workers.servers import ending_with_parent
from tests.support.crawling import wait_until
from tests.support.servers.ports import free_port

PASSWORD = "s3cret/@"
# What Debian puts on PATH switches to the system's user and folders.
_DEBIAN = Path("/usr/lib/rabbitmq/bin/rabbitmq-server")
_EXCHANGE = kombu.Exchange("umbra", "direct", durable=True)


class RabbitMQ:
    def __init__(self, folder):
        self.port, self._folder, self._processes = free_port(), folder, []
        self.url = f"amqp://ann:s3cret%2F%40@127.0.0.1:{self.port}/%2f"
        settings = f"listeners.tcp.1 = 127.0.0.1:{self.port}\ndefault_user = ann\ndefault_pass = {PASSWORD}\n"
        (folder / "rabbitmq.conf").write_text(settings)
        (folder / "plugins").write_text("[].")

    def start(self):
        folder, mapper = self._folder, str(free_port())
        environment = {
            "PATH": os.environ["PATH"],
            "LANG": "C.UTF-8",
            "HOME": folder,
            "ERL_EPMD_PORT": mapper,
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "RABBITMQ_NODENAME": "test@localhost",
            "RABBITMQ_DIST_PORT": str(free_port()),
            "RABBITMQ_CONFIG_FILE": folder / "rabbitmq.conf",
            "RABBITMQ_ENABLED_PLUGINS_FILE": folder / "plugins",
            "RABBITMQ_MNESIA_BASE": folder / "data",
            "RABBITMQ_LOG_BASE": folder,
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "-kernel inet_dist_use_interface {127,0,0,1}",
        }
        # Left to itself, Erlang starts a port mapper that stays for ever.
        self._run(["epmd", "-port", mapper], environment, int(mapper))
        self._run([_DEBIAN if _DEBIAN.exists() else shutil.which("rabbitmq-server")], environment, self.port)

    def signal(self, number):
        os.killpg(self._processes[-1].pid, number)

    def stop(self):
        while self._processes:
            self.signal(signal.SIGKILL)
            self._processes.pop().wait()
        wait_until(lambda: not _listens(self.port))

    def _run(self, command, environment, port):
        with (self._folder / "output").open("ab") as log:
            options = {"start_new_session": True, "preexec_fn": ending_with_parent(signal.SIGTERM), "cwd": self._folder}
            started = subprocess.Popen(
                command, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **options
            )
        self._processes.append(started)
        wait_until(lambda: started.poll() is not None or _listens(port))
        assert started.poll() is None, (self._folder / "output").read_text()


@contextlib.contextmanager
def fake_umbra(broker):
    """Stands in for Umbra. Yields its queue of pages, and a function that answers a client."""
    with kombu.Connection(broker.url, transport_options={"confirm_publish": True}) as connection:
        pages = kombu.Queue("urls", _EXCHANGE, "urls")(connection.default_channel)
        pages.declare()
        publish = connection.Producer(serializer="json").publish
        yield pages, lambda client, body, **more: publish(body, exchange=_EXCHANGE, routing_key=client, **more)


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
