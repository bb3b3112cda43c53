"""Runs Celery's Flower, read-only, for `harvester flower`."""

from __future__ import annotations

import ipaddress
import logging
import os

from flower.app import Flower
from flower.options import options
from flower.urls import settings

from harvester.errors import HarvesterError, InputError
from harvester_workers.app import make_app

log = logging.getLogger(__name__)

AUTH = "HARVESTER_FLOWER_AUTH"


def run(address: str | None, port: int) -> None:
    login = os.environ.get(AUTH, "")
    if login and not all(login.partition(":")):
        raise InputError(f"{AUTH}: must look like user:password")
    address = address or ("0.0.0.0" if login else "127.0.0.1")
    if not login and not _is_loopback(address):
        raise InputError(f"--address {address} is open to other machines, so set {AUTH}=user:password")
    options.address, options.port = address, port
    options.basic_auth = [login] if login else []
    # Stopping a worker or revoking a shift from here would only be undone by the scheduler.
    options.read_only = True
    options.purge_offline_workers = 600
    options.tasks_columns = "name,uuid,state,kwargs,result,started,runtime,worker"
    options.task_runtime_metric_buckets = [1.0, 10.0, 60.0, 600.0, 3600.0, 4 * 3600.0, float("inf")]
    if not login:
        os.environ["FLOWER_UNAUTHENTICATED_API"] = "true"
    flower = Flower(capp=make_app(), options=options, **settings)
    try:
        flower.start_http_server()
    except OSError as error:
        raise HarvesterError(f"cannot listen on {address}:{port}: {error.strerror}") from None
    log.info("Flower is at http://%s:%d/", address, port)
    try:
        flower.start()
    except KeyboardInterrupt:
        flower.stop()


def _is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return address == "localhost"
