"""A verdict on each setting and object that the translation did not take, so that none is dropped silently."""

from __future__ import annotations

import re

from harvester.template.importers.draft import Draft, Setting, plain_name
from harvester.template.importers.heritrix.beans import MISSING
from harvester.template.importers.heritrix.profile import Profile, is_enabled

PLACEHOLDER = "NetarchiveSuite fills this in for each job; here options and the harvest do"

_MACHINERY = "it tunes Heritrix's own machinery"
_BUILT_IN = "Harvester always does this"
_REASONS = {
    _MACHINERY: """
        settings-directory disk-path logs-path checkpoints-path state-path scratch-path scratchDir recover-path
        recover-retain-failures recover-scope-includes recover-scope-enqueues checkpoint-copy-bdbje-logs
        recorder-out-buffer-bytes recorder-in-buffer-bytes bdb-cache-percent independent-extractors hold-queues
        balance-replenish-amount error-penalty-amount snooze-deactivate-ms snoozeLongMs target-ready-backlog
        uri-included-structure dump-pending-at-close recovery-log-enabled use-bdb-for-cookies pool-max-active
        pool-max-wait maxWaitForIdleMs use-sparse-range-filter rebuild-on-reconfig reread-seeds-on-config
        blockAwaitingSeedLines deferToPrevious runWhileEmpty pause-at-finish startNewFilesOnCheckpoint
        frequentFlushes writeBufferSize send-connection-close useHTTP11 accept-non-dns-resolves max-element-length
        maxAttributeNameLength maxAttributeValLength ignore-unexpected-html monitorPaths monitorConfigPaths
        max-referral-hops acceptCompression maxAttributeValueLength extractIndependently ArrayBlockingQueue
        BdbModule BdbServerCache BdbUriUniqFilter BloomUriUniqFilter BdbCookieStore BdbCookieStorage
        BdbContentDigestHistory ConfigPathConfigurer SheetOverlaysManager ActionDirectory CheckpointService
        PropertyOverrideConfigurer""",
    _BUILT_IN: """
        recheck-scope source-tag-seeds digest-content sha1-content
        FetchDNS CandidateScoper FrontierScheduler CrawlStateUpdater StripUserinfoRule FetchHistoryProcessor
        PersistStoreProcessor PersistLogProcessor OutbackCDXPersistStoreProcessor ContentSizeAnnotationPostProcessor
        HttpResponseRecordBuilder DnsResponseRecordBuilder RevisitRecordBuilder FtpResponseRecordBuilder
        FtpControlConversationRecordBuilder""",
    "the crawl log and reports are always the same": """
        override-logger logToFile log-level analysis-mode stats-per-host surts-dump-file logExtraInfo
        scope-rejected-url-filters scope-rejected-url-rules StatisticsTracker CrawlerLoggerModule
        BufferedCrawlerLoggerModule PrometheusMetricsExporterBean""",
    "it is only a label": "name jobName date comment comments",
    "files go to the workspace or the archive": "path storePaths directory",
    "the index is this database, which harvester dedup import can fill": "index-location",
    "it matters only where earlier crawls are loaded": """
        send-if-modified-since send-if-none-match skip-identical-digests write-revisit-for-identical-digests
        write-revisit-for-not-modified""",
    "no proxy server is named": "http-proxy-port httpProxyUser httpProxyPassword",
    "on a processor, it only says that nothing is left out": "AcceptDecideRule",
    "a page's encoding is worked out as browsers do": "default-encoding",
    "it matters only under another robots policy": "masquerade custom-robots user-agents availableRobotsPolicies",
}
_REASON_FOR = {plain_name(name): reason for reason, names in _REASONS.items() for name in names.split()}
# Harvester always works as these values say, so any other value is unsupported.
_FIXED_VALUES = {
    "digestalgorithm": "sha1",
    "trustlevel": "open",
    "ssltrustlevel": "open",
    "sendrange": "false",
    "pauseatstart": "false",
    "preferenceembedhops": "1",
    "preferencedepthhops": "-1",
    "scopeembeddedlinks": "true",
    "extractonlyformgets": "true",
    "processerroroutlinks": "false",
    "extractfromdirs": "true",
    "extractparent": "false",
}
_CONTAINERS = ("CandidateChain", "FetchChain", "DispositionChain", "FrontierPreparer", "DecideRuleSequence")
_DECIDES = re.compile(r"\w*(?:DecideRule|Filter|Scope|Scoper|Mapper|ScriptedProcessor|BeanShellProcessor)")


def judge(profile: Profile, draft: Draft, others: list[Setting]) -> None:
    """Give every remaining setting a verdict. `others` are the beans that nothing in a crawl refers to."""
    seen = set(profile.root.walk())
    judge_within(profile.root, profile, draft)
    for bean in others:
        if bean in seen or bean in draft.findings:
            continue
        if plain_name(bean.kind) in _REASON_FOR or not re.search(
            r"Rule|Policy|Credential|Processor|Sheet|^Extractor|^Fetch|^DeDup|^Quota|^Lucene", bean.kind
        ):
            _judge_object(bean, draft)
        else:
            draft.irrelevant(bean, "nothing that takes part in a crawl refers to it")


def judge_within(root: Setting, profile: Profile, draft: Draft) -> None:
    def is_open(setting: Setting) -> bool:
        """Judge a setting, and tell whether its children need verdicts too."""
        if setting.kind and not is_enabled(setting):
            draft.irrelevant(setting, "it is switched off")
        elif setting in profile.known or setting.kind in _CONTAINERS:
            return True
        elif setting.kind:
            if setting not in draft.findings:
                _judge_object(setting, draft)
        elif setting in draft.findings:
            pass
        elif setting.children and plain_name(setting.name) not in _REASON_FOR:
            return True
        else:
            judge_value(setting, draft)
        return False

    for _ in root.walk(is_open):
        pass


def judge_value(setting: Setting, draft: Draft) -> None:
    name = plain_name(setting.name)
    if setting.is_placeholder:
        draft.irrelevant(setting, PLACEHOLDER)
    elif name == "enabled" or not draft.is_given(setting):
        return
    elif name in _REASON_FOR:
        draft.irrelevant(setting, _REASON_FOR[name])
    elif _FIXED_VALUES.get(name) == setting.text.lower():
        draft.irrelevant(setting, "Harvester always works this way")
    else:
        draft.unsupported(setting, "Harvester has no such setting")


def _judge_object(setting: Setting, draft: Draft) -> None:
    if reason := _REASON_FOR.get(plain_name(setting.kind)):
        draft.irrelevant(setting, reason)
    elif setting.kind == MISSING:
        draft.unsupported(setting, "no bean has this name")
    elif setting.kind.startswith("Extractor"):
        draft.unsupported(setting, f"links are not taken from what {setting.kind} reads")
    elif _DECIDES.fullmatch(setting.kind):
        why = f"{setting.kind} is not run here, so what it would keep out is fetched"
        draft.unsupported(setting, why, affects_scope=True)
    else:
        draft.unsupported(setting, f"Harvester has nothing like {setting.kind}")
