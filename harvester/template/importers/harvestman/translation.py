"""HarvestMan's options as template keys. One that is omitted takes the default of HarvestMan's manual."""

from __future__ import annotations

from urllib.parse import quote

from harvester.template.importers.draft import Draft, Setting, flag, limit, number, text, whole
from harvester.template.importers.harvestman import extent, filters
from harvester.template.importers.harvestman.extent import Options
from harvester.template.text import Malformed

_VERBOSITIES = ("quiet", "normal", "urls", "urls", "debug", "debug")
_LOG_LEVELS = {"critical": 0, "error": 0, "warning": 1, "info": 2, "extrainfo": 3, "debug": 5}
_MAX_RETRIES = 100
_REASONS = {
    "the URL server is replaced by the shared frontier": "urlserver urlhost urlport",
    "the WARC files are the cache, and harvester export mirror rebuilds the folder from them": "datacache",
    "it tunes HarvestMan's own machinery": """
        fastmode workers workers.size workers.timeout trackers threadtimeout threadpoolsize locale connections.type
        maxbandwidth.factor timegap.random http.compress archive.format""",
    "the crawl log lists every URL, with its referrer": "urllistfile urltreefile",
    "the WARC files hold every header": "urlheaders",
    "the mirror always has a front page, and no browser is opened": "browsepage",
    "the project is marked to be ignored": "ignoredproject",
}
_REASON_FOR = {name: reason for reason, names in _REASONS.items() for name in names.split()}
_IDLE = {"offset.start": "0", "offset.end": "-1", "ignoretlds": "0", "archive": "0"}


def read(listed: list[Setting], draft: Draft) -> None:
    """Translate the options, which are in the order of the file. An empty option keeps its default."""
    listed = [option for option in listed if option.text]
    options = {option.kind: option for option in listed}
    _read_project(listed, options, draft)
    extent.read(options, listed, draft)
    _read_proxy(options, draft)
    _read_downloading(options, draft)
    _read_limits(options, draft)
    for option in listed:
        if option not in draft.findings:
            _judge(option, options, draft)


def _read_project(listed: list[Setting], options: Options, draft: Draft) -> None:
    get = options.get
    draft.put("seeds", [draft.value(option, text, "", "seeds") for option in listed if option.kind == "url"])
    draft.put("mirror.enabled", True)
    draft.take(get("basedir"), "mirror.basedir", text)
    names = [option for option in listed if option.kind == "name"]
    draft.take(names[0] if names else None, "mirror.name", text)
    for other in names[1:]:
        draft.unsupported(other, "the projects of one file are crawled as one job, into the folder of the first")
    draft.take(get("verbosity"), "verbosity", _verbosity, "urls")
    draft.take(get("html"), "mirror.html", flag)
    draft.take(get("checkfiles"), "mirror.verify", flag)
    draft.take(get("rename"), "mirror.signatures", flag)
    draft.take(get("localise"), "mirror.rewrite_links", lambda given: whole(given) > 0)


def _verbosity(setting: Setting) -> str:
    level = _LOG_LEVELS[setting.text.lower()] if setting.text.lower() in _LOG_LEVELS else whole(setting)
    if level > 5:  # Version 2 has the numbers of Python's logging.
        level = 5 if level <= 10 else 2 if level <= 20 else 1
    return _VERBOSITIES[max(level, 0)]


def _read_proxy(options: Options, draft: Draft) -> None:
    names = ("proxyserver", "proxyuser", "proxypasswd")
    if not (server := options.get("proxyserver")):
        for unused in filter(None, map(options.get, (*names, "proxyport"))):
            draft.irrelevant(unused, "no proxy server is named")
        return
    plain = filters.unobfuscated if filters.is_obfuscated(server.text) else text
    host, user, password = (draft.value(options.get(name), plain, "", "http.proxy") for name in names)
    port = draft.value(options.get("proxyport"), whole, 80, "http.proxy")
    host = host.removeprefix("http://").rstrip("/")
    login = f"{quote(user, safe='')}:{quote(password, safe='')}@" if user else ""
    draft.put("http.proxy", f"http://{login}{host}" if ":" in host else f"http://{login}{host}:{port}")
    draft.lines["http.proxy"] = server.line


def _read_downloading(options: Options, draft: Draft) -> None:
    get = options.get
    draft.take(get("cookies"), "http.cookies", flag, True)
    draft.put("http.keep_cookies", draft.tree["http"]["cookies"])
    draft.take(get("robots"), "robots.policy", lambda given: "obey" if flag(given) else "ignore")
    draft.put("robots.agents", ["harvestman"])
    draft.put("robots.rel_nofollow", False)
    draft.take(get("tidyhtml"), "extract.tidy", flag, True)
    for key in ("scripts", "sitemaps", "feeds", "oai", "json_files", "xml", "pdf", "office", "streams"):
        draft.put(f"extract.{key}", False)
    draft.take(get("pagecache"), "dedup.conditional", flag, True)
    draft.take(get("retryfailed"), "http.retry_waits", lambda given: ["2s"] * min(whole(given), _MAX_RETRIES))
    draft.take(get("useragent"), "http.user_agent", text)


def _read_limits(options: Options, draft: Draft) -> None:
    def connections(setting: Setting) -> int:
        if whole(setting) < 1:
            raise Malformed(setting.line, f"{setting.label} must be 1 or more")
        return whole(setting)

    def size(setting: Setting) -> str:
        amount = setting.text.lower().replace(" ", "").removesuffix("ps").removesuffix("b")
        if amount in ("0", "-1"):
            return "unlimited"
        return f"{amount}i" if amount.endswith(("k", "m", "g")) else amount

    get = options.get
    draft.take(get("connections"), "politeness.connections", connections, 5)
    draft.take(get("requests"), "politeness.connections_per_domain", connections, 5)
    draft.put("politeness.connections_per_address", max(draft.tree["politeness"]["connections_per_domain"], 4))
    draft.take(get("timegap"), "politeness.delay", number)
    draft.take(get("maxbandwidth"), "politeness.bandwidth", size)
    draft.take(get("maxfiles"), "limits.objects", limit, 3000)
    draft.take(get("maxbytes"), "limits.bytes", size)
    draft.take(get("maxfilesize"), "http.max_size", lambda given: whole(given) if whole(given) > 0 else "50GB")
    draft.take(get("timelimit"), "limits.time", lambda given: number(given) if number(given) > 0 else "unlimited")
    draft.take(
        get("projtimeout"), "limits.stall", lambda given: number(given) if number(given) > 0 else "unlimited", "5m"
    )
    draft.put("quota.domain.bytes", "unlimited")


def _judge(option: Setting, options: Options, draft: Draft) -> None:
    kind, switch = option.kind, option.get("enable")
    is_off = (switch is not None and switch.text == "0") or (kind.startswith("plugin.") and option.text == "0")
    if reason := _REASON_FOR.get(kind):
        draft.irrelevant(option, reason)
    elif options[kind] is not option and options[kind] in draft.findings and not switch:
        draft.irrelevant(option, f"line {options[kind].line} sets it again")
    elif is_off or _IDLE.get(kind) == option.text:
        draft.irrelevant(option, "it is switched off")
    elif kind.startswith("feature.") and (option.text == "1" or kind == "feature.option"):
        draft.irrelevant(option, "links are taken from every kind of element")
    elif kind.startswith(("wordfilter", "textfilter", "urlfilter", "offset", "ignoretlds", "feature.")):
        why = "this filter is not applied, so what it would keep out is fetched"
        draft.unsupported(option, why, affects_scope=True)
    else:
        draft.unsupported(option, "Harvester has no such option")
