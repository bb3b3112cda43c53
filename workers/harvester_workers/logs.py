"""Logs of the fleet's processes: a JSON object on each line, or plain text for a terminal."""

from __future__ import annotations

import json
import logging
import sys

from harvester.cli.support.hints import hinted
from harvester.formatting import iso_time, one_line

_STANDARD = {*vars(logging.makeLogRecord({})), "message", "data"}


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool, node: str) -> None:
        super().__init__()
        self._as_json, self._node = as_json, node

    def format(self, record: logging.LogRecord) -> str:
        record.msg = hinted(record.msg)
        time, level, message = iso_time(record.created), record.levelname.lower(), record.getMessage().strip()
        extra = {name: value for name, value in vars(record).items() if name not in _STANDARD}
        trace = self.formatException(record.exc_info) if record.exc_info else None
        if self._as_json:
            fields = {"time": time, "level": level, "node": self._node, "logger": record.name, "message": message}
            return json.dumps(fields | extra | ({"traceback": trace} if trace else {}), default=str)
        details = "".join(f" {name}={value}" for name, value in extra.items())
        lines = [f"{time} {self._node.partition('@')[0]} {level}: {message}{details}", *(trace or "").splitlines()]
        return "\n  ".join(map(one_line, lines))


def configure(log_format: str, node: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(log_format == "json" or (log_format == "auto" and not sys.stderr.isatty()), node))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    for name in ("harvester", "harvester_workers"):
        logging.getLogger(name).setLevel(logging.INFO)
