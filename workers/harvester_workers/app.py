"""The Celery app. Its one task names a job and works a shift on it; all else is in the database."""

from __future__ import annotations

from celery import Celery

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
