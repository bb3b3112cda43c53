"""How Heritrix presents itself, what it makes of robots.txt, and how hard it presses a server."""

from __future__ import annotations

from harvester.template import contacts
from harvester.template.importers.draft import ABSENT, Draft, Setting, flag, limit, number, text, whole
from harvester.template.importers.heritrix.profile import Profile, kind_of

_DELAY_BEANS = "BdbFrontier DispositionProcessor"
_MAX_TRIES = 100


def read(profile: Profile, draft: Draft) -> None:
    _read_identity(profile, draft)
    _read_robots(profile, draft)
    _read_politeness(profile, draft)
    _read_queues(profile, draft)


def _read_identity(profile: Profile, draft: Draft) -> None:
    headers = profile.setting("CrawlController", "http-headers") or ABSENT
    agent = headers.get("user-agent") or profile.setting("CrawlMetadata", "userAgentTemplate")
    sender = headers.get("from") or profile.setting("CrawlMetadata", "operatorFrom")
    page = profile.setting("CrawlMetadata", "operatorContactUrl")
    url = draft.value(page, text, "", "http.user_agent")

    def user_agent(template: str) -> str:
        return template.replace("@VERSION@", "{version}").replace("@OPERATOR_CONTACT_URL@", url)

    usual = user_agent("Mozilla/5.0 (compatible; heritrix/@VERSION@ +@OPERATOR_CONTACT_URL@)") if url else None
    draft.take(agent, "http.user_agent", lambda given: user_agent(text(given)), usual)
    draft.take(sender, "http.contact", text)
    for setting in filter(None, (agent, sender, page)):
        if contacts.holds_example(setting.text) or setting.text == contacts.NETARKIVETS_EMAIL:
            # The template itself drops the address from the user agent, as it does for one that was stored with it.
            draft.findings.pop(setting, None)
            draft.unsupported(setting, "it still holds the example's address, which is not sent; give one of your own")
            if setting is sender:
                draft.put("http.contact", "")
    for name, key in (("description", "description"), ("operator", "warc.operator")):
        draft.take(profile.setting("CrawlMetadata", name), key, text)
    for name, field in (("organization", "publisher"), ("audience", "audience")):
        draft.take(profile.setting("CrawlMetadata", name), f"warc.info.{field}", text)


def _read_robots(profile: Profile, draft: Draft) -> None:
    draft.put("robots.match_user_agent", True)
    draft.take(profile.setting("ExtractorHTML", "obeyRelNofollow"), "robots.rel_nofollow", flag, False)
    age = profile.setting("PreconditionEnforcer", "robot-validity-duration-seconds", "robotsValidityDurationSeconds")
    draft.take(age, "robots.max_age", lambda given: whole(given) if whole(given) > 0 else "5000w")
    longest = profile.setting(_DELAY_BEANS, "respect-crawl-delay-up-to-secs", "respectCrawlDelayUpToSeconds")
    draft.take(longest, "robots.max_crawl_delay", number, 300)

    choice = profile.setting("RobotsHonoringPolicy", "type") or profile.setting("CrawlMetadata", "robotsPolicyName")
    name = draft.value(choice, text, "obey", "robots.policy")
    policy = profile.first("RobotsHonoringPolicy")
    available = profile.setting("CrawlMetadata", "availableRobotsPolicies")
    if available and (entry := available.get(name)) and entry.objects:
        policy = entry.objects[0]
        profile.known.add(policy)
        name = policy.kind.removesuffix("RobotsPolicy")
    _read_policy(name.lower().replace("-", ""), policy or ABSENT, choice, draft)
    only_notes = profile.setting("PreconditionEnforcer", "calculate-robots-only")
    if draft.value(only_notes, flag, False, "robots.policy"):
        draft.put("robots.policy", "ignore")


def _read_policy(name: str, policy: Setting, choice: Setting | None, draft: Draft) -> None:
    match name:
        case "ignore":
            draft.put("robots.policy", "ignore")
        case "robotstxtonly":
            draft.put("robots.nofollow", False)
        case "custom":
            custom = policy.get("custom-robots")
            source = custom.objects[0].get("value", "path") if custom and custom.objects else custom
            content = source and (draft.side_file(source) if source.name == "path" else source.text)
            if custom and source and content is not None:
                draft.put("robots.custom", content or "User-agent: *", custom)
            elif choice:
                draft.unsupported(choice, "its robots.txt is missing, so each site's own is obeyed", affects_scope=True)
        case "mostfavored" | "mostfavoredset" | "firstnamed":
            draft.put("robots.group", "first-named" if name == "firstnamed" else "most-favoured")
            if name != "mostfavored" or policy.kind != "RobotsHonoringPolicy":
                agents = policy.get("user-agents", "candidateUserAgents")
                draft.take(agents, "robots.agents", lambda given: [child.text for child in given.children])
            draft.take(policy.get("masquerade", "shouldMasquerade"), "robots.masquerade", flag)
        case "obey" | "classic":
            pass
        case _:
            if choice:
                draft.unsupported(choice, "this policy is not known, so robots.txt is obeyed", affects_scope=True)
    draft.take(policy.get("obeyMetaRobotsNofollow"), "robots.nofollow", flag)


def _read_politeness(profile: Profile, draft: Draft) -> None:
    def seconds(setting: Setting) -> float:
        return max(number(setting), 0) / 1000

    def rate(setting: Setting) -> int | str:
        return limit(setting, 1024)

    draft.take(profile.setting(_DELAY_BEANS, "delay-factor"), "politeness.delay_factor", number, 5)
    draft.take(profile.setting(_DELAY_BEANS, "min-delay-ms"), "politeness.min_delay", seconds, 3)
    draft.take(profile.setting(_DELAY_BEANS, "max-delay-ms"), "politeness.max_delay", seconds, 30)
    paced = draft.tree["politeness"]
    draft.put("politeness.min_delay", min(paced["min_delay"], paced["max_delay"]))  # Heritrix applies the cap last.
    draft.take(profile.setting(_DELAY_BEANS, "total-bandwidth-usage-KB-sec"), "politeness.bandwidth", rate)
    caps = (
        profile.setting(_DELAY_BEANS, "max-per-host-bandwidth-usage-KB-sec"),
        profile.setting("FetchHTTP", "fetch-bandwidth", "maxFetchKBSec"),
    )
    rates = [draft.value(cap, whole, 0, "politeness.bandwidth_per_host") * 1024 for cap in caps]
    draft.put("politeness.bandwidth_per_host", min((cap for cap in rates if cap > 0), default="unlimited"))
    threads = profile.setting("CrawlController", "max-toe-threads")
    draft.take(threads, "politeness.connections", lambda given: max(whole(given), 1), profile.by_version(100, 25))

    tries = draft.value(profile.setting("BdbFrontier", "max-retries"), whole, 30, "http.retry_waits")
    wait = draft.value(profile.setting("BdbFrontier", "retry-delay-seconds"), number, 900.0, "http.retry_waits")
    draft.put("http.retry_waits", [max(wait, 0)] * (min(tries, _MAX_TRIES) - 1))
    draft.put("http.retry_errors", False)


def _read_queues(profile: Profile, draft: Draft) -> None:
    named = profile.setting("BdbFrontier", "queue-assignment-policy")
    policy = profile.first(*(bean.kind for bean in profile.active if bean.kind.endswith("QueueAssignmentPolicy")))
    name = policy.kind if policy else kind_of(named.text) if named and named.text else "Hostname"
    name = name.removesuffix("QueueAssignmentPolicy")
    by_domain = ("Domainname", "TopmostAssignedSurt", "AssignmentLevelSurt")
    unit = "seed" if name.startswith("Seed") else "domain" if name in by_domain else "host"
    source = policy or named
    if source and unit == "host" and name not in ("Hostname", "SurtAuthority"):
        draft.unsupported(source, "queues, and so group quotas, are kept by domain instead")
        unit, source = "domain", None
    draft.put("frontier.queue_by", unit, source)
    draft.put("politeness.per", "host" if unit == "host" else "domain")
    if policy:
        draft.take(
            policy.get("parallelQueues"), "politeness.connections_per_domain", lambda given: max(whole(given), 1)
        )
