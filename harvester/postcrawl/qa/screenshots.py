"""Which screenshots of a replay check may be shown.

A check plays nothing that is withdrawn. But any picture that is older than a withdrawal may show what that hides, as a
part of another page, so all such pictures of the job are kept back until it is checked again.
"""

from __future__ import annotations

import functools
from typing import Any

from harvester.access.gate import Hidden
from harvester.access.rules import target_of
from harvester.errors import StorageError
from harvester.policy.access.targets import Target
from harvester.postcrawl.index.screening import Screen
from harvester_db.access import rules
from harvester_db.archive import stored_files
from harvester_db.core.database import Database
from harvester_db.model.access import Match, RuleKind

NEWEST_RULE = "newest_rule"  # In a stored result, this is the id of the newest rule when the page was played.


class Screenshots:
    """Serves one request."""

    def __init__(self, database: Database, screen: Screen) -> None:
        self._database, self._screen = database, screen
        self._may_hide = functools.cache(self._has_rules)
        self._is_outdated = functools.cache(self._has_withdrawn_since)

    def may_show(self, job_id: int, result: Any) -> bool:
        """`result` is that of the page, as it was stored."""
        if not self._may_hide(job_id):
            return True
        pages = (Target(url.partition("#")[0], Match.URL) for url in (result["url"], *result.get("led_to", ())))
        try:
            if self._is_outdated(job_id, result.get(NEWEST_RULE, 0)):
                return False
            return not any(any(self._screen.hidden_under(page, job_id)) for page in pages)
        except StorageError:
            return False

    def _has_rules(self, job_id: int) -> bool:
        return any(map(self._screen.gate.may_hide, stored_files.listed(self._database, job_id=job_id)))

    def _has_withdrawn_since(self, job_id: int, rule_id: int) -> bool:
        newer = [rule for rule in rules.in_force(self._database) if rule.id > rule_id]
        targets = [target for rule in newer if rule.kind == RuleKind.WITHDRAWAL and (target := target_of(rule))]
        found = self._screen.hidden_near(targets, job_id)
        return any(self._screen.gate.why_hidden(entry) == Hidden.WITHDRAWN for entry in found)
