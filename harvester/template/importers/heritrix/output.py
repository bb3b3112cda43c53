"""How much Heritrix keeps, and how: quotas, limits, deduplication and the writers."""

from __future__ import annotations

import re

from harvester.template.importers import java
from harvester.template.importers.draft import ABSENT, Draft, Setting, bound, flag, limit, negated, text, whole
from harvester.template.importers.heritrix.profile import Profile, kind_of

_LIMITERS = "CrawlController CrawlLimitEnforcer"
_UNCONDITIONAL = ("DecideRuleSequence", "AcceptDecideRule", "RejectDecideRule")  # These rules test nothing.
_UNITS = {"server": "server", "host": "host", "group": "domain"}


def read(profile: Profile, draft: Draft) -> None:
    _read_quotas(profile, draft)
    _read_limits(profile, draft)
    _read_dedup(profile, draft)
    _read_writers(profile, draft)


def _tighten(draft: Draft, key: str, most: int, source: Setting) -> None:
    """Set a limit unless a lower one is set, since several of Heritrix's settings may limit the same thing."""
    table = draft.tree
    for part in key.split("."):
        table = table.get(part, {})
    draft.put(key, min(most, table) if isinstance(table, int) else most, source)


def _read_quotas(profile: Profile, draft: Draft) -> None:
    enforcer = profile.first("QuotaEnforcer") or ABSENT
    # Where NetarchiveSuite would fill in a domain's limit, ours applies.
    if not ((injected := enforcer.get("group-max-all-kb")) and injected.is_placeholder):
        draft.put("quota.domain.bytes", "unlimited")
    # From Heritrix 3 on, any answer is a success.
    ok = profile.by_version("ok_", "")
    measures = (("fetch-successes", f"{ok}objects", 1), ("success-kb", f"{ok}bytes", 1024))
    for group, unit in _UNITS.items():
        for name, measure, size in (*measures, ("fetch-responses", "objects", 1), ("all-kb", "bytes", 1024)):
            if (setting := enforcer.get(f"{group}-max-{name}")) and draft.is_given(setting):
                if bound(setting) >= 0:
                    _tighten(draft, f"quota.{unit}.{measure}", bound(setting) * size, setting)
                else:
                    draft.applied(setting, "no limit")
    if enforcer.kind:
        draft.take(
            enforcer.get("force-retire"),
            "quota.when_reached",
            lambda given: "retire" if flag(given) else "log",
            "retire",
        )

    named = profile.setting("BdbFrontier", "cost-policy")
    policy = profile.first("UnitCostAssignmentPolicy", "ZeroCostAssignmentPolicy")
    usual = str(profile.by_version("Zero", "Unit"))
    cost = policy.kind if policy else kind_of(draft.value(named, text, usual, "quota"))
    if (budget := profile.setting("BdbFrontier", "queue-total-budget")) and draft.is_given(budget):
        if bound(budget) >= 0 and not cost.startswith("Zero"):
            _tighten(draft, "quota.domain.objects", bound(budget), budget)
        else:
            draft.applied(budget, "no limit")
    retires = profile.setting("DispositionProcessor", "forceRetire")
    if retires and draft.value(retires, flag, False, "quota.domain.objects"):
        _tighten(draft, "quota.domain.objects", 0, retires)


def _read_limits(profile: Profile, draft: Draft) -> None:
    draft.take(profile.setting(_LIMITERS, "max-bytes-download"), "limits.bytes", limit)
    draft.take(profile.setting(_LIMITERS, "max-document-download", "maxDocumentsDownload"), "limits.objects", limit)
    draft.take(profile.setting(_LIMITERS, "max-time-sec", "maxTimeSeconds"), "limits.time", limit)
    low = profile.setting("DiskSpaceMonitor", "pauseThresholdMiB")
    draft.take(low, "limits.min_free_disk", lambda given: max(whole(given), 0) * 1024 * 1024)


def _read_dedup(profile: Profile, draft: Draft) -> None:
    deduplicator = profile.first("DeDuplicator")
    by_digest = profile.all("ContentDigestHistoryLoader", "ContentDigestHistoryStorer")
    by_history = profile.all("PersistLoadProcessor", "OutbackCDXPersistLoadProcessor")
    draft.put("dedup.match", "digest" if by_digest else "url" if deduplicator or by_history else "off")
    for source in (*by_digest, *by_history, *filter(None, [deduplicator])):
        draft.applied(source, "in dedup.match; the index is this database, which harvester dedup import can fill")
    if by_history:
        names = ("send-if-modified-since", "send-if-none-match")
        asks = [draft.value(profile.setting("FetchHTTP", name), flag, True, "dedup.conditional") for name in names]
        draft.put("dedup.conditional", any(asks))
    if not deduplicator:
        return
    get = deduplicator.get
    # "By content digest" changes only how the index is searched: a match still needs the URL or an equivalent.
    draft.value(get("matching-method"), text, "", "dedup.match")
    draft.take(get("try-equivalent"), "dedup.equivalent_urls", flag)
    draft.take(get("change-content-size"), "dedup.count_bytes", negated)
    handling = draft.value(get("origin-handling"), text, "index", "dedup.origin").lower()
    origin = draft.value(get("origin"), text, "", "dedup.origin")
    if "index" not in handling:
        draft.put("dedup.origin", origin if "processor" in handling else "")
    strategy = draft.value(profile.setting("LuceneIndexSearcher", "searchStrategy"), text, "", "dedup.match").upper()
    if strategy:
        draft.put("dedup.match", "digest" if strategy.startswith("DIGEST") else "url")
        draft.put("dedup.equivalent_urls", strategy == "URL_CANONICAL")
    else:
        is_wanted = draft.value(get("filter-mode"), text, "", "dedup").lower() == "whitelist"
        _read_types(draft, get("mime-filter") or Setting("mime-filter", deduplicator.line, "^text/.*"), is_wanted)
    _read_type_rules(profile, draft, get("shouldProcessRule"))


def _read_type_rules(profile: Profile, draft: Draft, top: Setting | None) -> None:
    """Read the usual way to exempt text from deduplication in Heritrix 3: accept all, then reject by type."""
    rules = [rule for rule in top.walk() if rule.kind] if top else []
    by_type = [rule for rule in rules if rule.kind == "ContentTypeMatchesRegexDecideRule"]
    others = [rule for rule in rules if rule not in by_type]
    if len(by_type) == 1 and all(rule.kind in _UNCONDITIONAL for rule in others):
        profile.known.update(rules)
        is_wanted = draft.value(by_type[0].get("decision"), text, "accept", "dedup").lower() == "accept"
        _read_types(draft, by_type[0].get("regex") or Setting("regex", by_type[0].line), is_wanted)


def _read_types(draft: Draft, pattern: Setting, is_wanted: bool) -> None:
    key = "dedup.only_types" if is_wanted else "dedup.skip_types"
    try:
        draft.take(pattern, key, lambda given: java.translate(given.text))
    except ValueError as error:
        draft.unsupported(pattern, f"it cannot run, so every type is deduplicated: {error}")


def _read_writers(profile: Profile, draft: Draft) -> None:
    for kind, section in (("WARCWriterProcessor", "warc"), ("ARCWriterProcessor", "arc")):
        if not (writer := profile.first(kind)):
            continue
        alone = "; WARC is written too, unless warc.enabled = false" if section == "arc" else ""
        draft.put(f"{section}.enabled", True, writer, alone)
        draft.take(writer.get("compress"), f"{section}.compress", flag, True)
        draft.take(writer.get("prefix"), f"{section}.prefix", _name_part)
        draft.take(writer.get("suffix"), f"{section}.suffix", _name_part)
        size = writer.get("max-size-bytes", "maxFileSizeBytes")
        draft.take(size, f"{section}.max_size", lambda given: bound(given) if bound(given) > 0 else "1PB")
        if (total := writer.get("total-bytes-to-write", "maxTotalBytesToWrite")) and draft.is_given(total):
            if bound(total) > 0:
                _tighten(draft, "limits.bytes", bound(total), total)
            else:
                draft.applied(total, "no limit")
        if section == "warc":
            draft.take(writer.get("write-requests"), "warc.requests", flag)
            draft.take(writer.get("write-metadata"), "warc.metadata", flag)
            _read_record_builders(profile, draft, writer.get("chain"))
            for item in (writer.get("metadata-items") or ABSENT).children:
                draft.take(item, f"warc.info.{item.name}", text)


def _read_record_builders(profile: Profile, draft: Draft, chain: Setting | None) -> None:
    """Read the chain writer, which has no switches: a kind of record is written if its builder is listed."""
    if not (chain and chain.objects):
        return
    for kind, key in (("HttpRequestRecordBuilder", "warc.requests"), ("MetadataRecordBuilder", "warc.metadata")):
        draft.put(key, bool(found := profile.all(kind)), found[0] if found else None)


def _name_part(setting: Setting) -> str:
    return "{host}".join(
        re.sub(r"[^\w.-]", "_", part, flags=re.ASCII) for part in re.split(r"\$\{HOST\w*\}", setting.text)
    )
