"""The Celery app. One task works a shift on a job, and another extracts text; all else is in the database."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

from celery import Celery, signals

from harvester import environment
from harvester_workers import redis_client

SHIFT_TASK = "harvester.shift"


def make_app() -> Celery:
    url = environment.redis_url()
    app = Celery("harvester", broker=redis_client.for_celery(url), set_as_current=True)
    app.conf.update(
        # Without this, Celery and Flower would give the password to any server that speaks TLS.
        broker_use_ssl=redis_client.tls_options(url) or False,
        # A message is acknowledged on arrival: leases and the scheduler bring work back sooner than a redelivery would.
        task_acks_late=False,
        task_ignore_result=True,
        task_default_queue="selective",
        task_publish_retry=False,
        worker_disable_prefetch=True,
        worker_prefetch_multiplier=0,  # The setting above is the limit, and follows the pool as it grows.
        worker_send_task_events=True,
        worker_redirect_stdouts=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        worker_proc_alive_timeout=60,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_transport_options={
            "global_keyprefix": "harvester:celery:",
            "socket_timeout": 10,
            "socket_connect_timeout": 5,
            "socket_keepalive": True,
        },
    )
    return app


def send_shift(app: Celery, name: str, job_id: int, channel: str) -> None:
    with app.connection_for_write() as connection:
        connection.ensure_connection(max_retries=0)
        app.send_task(SHIFT_TASK, kwargs={"job": job_id}, task_id=name, queue=channel, connection=connection)


def work(app: Celery, node: str, queues: Sequence[str], pool: str, concurrency: int) -> NoReturn:
    """Make this process a Celery worker."""
    signals.setup_logging.connect(_leave_logging_alone)
    worker = app.Worker(
        hostname=node,
        queues=list(queues),
        concurrency=concurrency,
        pool=pool,
        quiet=True,
        without_gossip=True,
        without_mingle=True,
    )
    # Neither warning applies: pickles are refused, and messages are acknowledged on arrival.
    # These filters come last, since making the worker adds others that would override them.
    warnings.filterwarnings("ignore", "You're running the worker with superuser")
    warnings.filterwarnings("ignore", r"\s*In Celery 5\.1 we introduced an optional breaking change")
    worker.start()
    sys.exit(worker.exitcode)


def _leave_logging_alone(**_: object) -> None:
    """Do nothing. Celery replaces our log handler unless this signal has a listener."""
