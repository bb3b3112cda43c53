"""The template model. Defaults and the meaning of each key are in harvester_templates/default.toml."""

from __future__ import annotations

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationInfo, field_validator, model_validator

from harvester import plugins, urls
from harvester.template import contacts, trees
from harvester.template.units import (
    Count,
    CountLimit,
    Delay,
    Duration,
    FileNamePart,
    HeaderName,
    HopLimit,
    Line,
    Number,
    OneOrMore,
    Pattern,
    PositiveCount,
    PositiveDuration,
    PositiveSize,
    Prefix,
    RateLimit,
    Secret,
    Size,
    SizeLimit,
    TimeLimit,
)
from harvester.urls import brokers
from harvester.urls.proxies import Proxy

STORED = "stored"  # as the context of validation: a job must stay readable when its plug-ins are gone


def _installed(kind: plugins.Kind) -> AfterValidator:
    def check(name: str, info: ValidationInfo) -> str:
        if info.context != STORED and name not in plugins.names(kind):
            raise ValueError(f"must be one of {', '.join(plugins.names(kind))}, not {name[:100]!r}")
        if info.context != STORED and not plugins.is_built_in(kind, name):
            plugins.load(kind, name)  # so that a broken one is reported before there is a job
        return name

    return AfterValidator(check)


def _at_most(most: int) -> AfterValidator:
    def check(value: int) -> int:
        if value > most:
            raise ValueError(f"must be at most {most}, not {value}")
        return value

    return AfterValidator(check)


Condition = Annotated[str, _installed("scope_rules")]
ScopeKind = Literal["site", "domain", "host", "path", "page", "subdomains", "surt", "surt-www"]
ResourceType = Literal["image", "stylesheet", "script", "applet"]
CanonicalRule = Literal[
    "session-ids", "empty-query", "escapes", "case", "www", "scheme", "query-order", "tracking", "slashes"
]

HIDDEN = "(hidden)"  # in place of a secret
# Headers that the fetcher writes itself, or that would carry a secret to every site.
OWN_HEADERS = frozenset(
    {"host", "cookie", "authorization", "proxy-authorization", "content-length", "transfer-encoding", "range"}
    | {"user-agent", "from", "referer", "if-none-match", "if-modified-since", "upgrade", "expect"}
)
# What may differ from one site to another within a job.
SITE_KEYS = (
    *("scope.max_hops", "scope.max_embed", "scope.max_spec", "scope.max_re", "scope.max_depth", "scope.max_folder"),
    *("scope.rules", "scope.traps", "scope.builtin_traps", "scope.include", "scope.skip_", "scope.junk"),
    *("robots.policy", "robots.nofollow", "robots.rel_nofollow", "robots.max_crawl_delay"),
    *("politeness.delay", "politeness.min_delay", "politeness.max_delay", "politeness.bandwidth_per_host"),
    *(
        "politeness.connections_per_domain",
        "frontier.priorities",
        "frontier.learn_traps",
        "extract.",
        "quota.domain.",
        "quota.host.",
    ),
    *("quota.server.", "http.user_agent", "http.contact", "http.headers.", "http.referer", "http.retry_"),
    *("http.timeout", "http.min_speed", "http.max_"),
    *("browser.enabled", "browser.hops", "browser.resource_delay"),
)

_WIDEST = 8000  # pixels
_OPTIONS = {
    "patterns": ("url-matches", "host-matches", "hops-match"),
    "all": ("url-matches", "host-matches", "hops-match"),
    "types": ("type",),
    "prefixes": ("in-scope", "listed", "excluded"),
    "kind": ("in-scope",),
    "limit": ("too-many-hops", "too-many-redirects", "embedded", "repeating-path", "deep-path", "deep-url"),
    "speculative_limit": ("embedded",),
}


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class ScopeRule(Section):
    accept: Condition | None = None
    reject: Condition | None = None
    patterns: OneOrMore[Pattern] = ()
    all: bool = False
    types: OneOrMore[ResourceType] = ()
    prefixes: OneOrMore[Prefix] = ()
    kind: ScopeKind | None = None
    limit: Count | None = None
    speculative_limit: Count | None = None
    of: Literal["url", "referrer", "either"] = "url"
    negate: bool = False
    unless: OneOrMore[Pattern] = ()
    options: dict[str, Any] = {}  # of a condition that another package adds

    @property
    def condition(self) -> Condition:
        return self.accept or self.reject or "everything"

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if (self.accept is None) == (self.reject is None):
            raise ValueError("a rule needs either accept or reject")
        for option, conditions in _OPTIONS.items():
            is_given = (
                getattr(self, option) is not ScopeRule.model_fields[option].default and getattr(self, option) != ()
            )
            if is_given and self.condition not in conditions:
                raise ValueError(f"{self.condition} takes no {option}; {' and '.join(conditions)} can")
            if not is_given and self.condition in conditions and option in ("patterns", "types"):
                raise ValueError(f"{self.condition} needs {option}")
        return self


class ScopeSettings(Section):
    kind: ScopeKind
    max_hops: HopLimit
    max_embed_hops: Count
    max_speculative_hops: Count
    max_redirects: Count
    max_repetitions: Count
    max_depth: Count
    seed_redirects: Literal["anywhere", "front-page", "domain", "nowhere"]
    include: OneOrMore[Pattern]
    traps: OneOrMore[Pattern]
    builtin_traps: bool
    shared_traps: OneOrMore[Pattern]
    domain_traps: dict[Line, OneOrMore[Pattern]]
    prefixes: OneOrMore[Prefix]
    excluded_prefixes: OneOrMore[Prefix]
    rules: OneOrMore[ScopeRule]
    skip_types: OneOrMore[ResourceType]
    skip_queries: bool
    junk_filter: bool
    junk: OneOrMore[Pattern]
    servers_by: Literal["domain", "host"]
    max_folder_depth: CountLimit
    max_external_depth: CountLimit
    max_external_servers: CountLimit
    max_external_folders: CountLimit


class Priority(Section):
    pattern: Pattern
    priority: int

    @field_validator("priority")
    @classmethod
    def _is_in_range(cls, priority: int) -> int:
        if abs(priority) > 5:
            raise ValueError(f"must be from -5 to 5, not {priority}")
        return priority


class FrontierSettings(Section):
    queue_by: Literal["domain", "host", "seed"]
    priorities: OneOrMore[Priority]
    canonicalise: OneOrMore[CanonicalRule]
    max_refused: Count
    policy: Annotated[str, _installed("policies")]
    query: Line
    queue_order: Literal["turns", "finish"]
    learn_traps: bool

    @model_validator(mode="after")
    def _has_query(self) -> Self:
        if self.policy == "focused" and not re.search(r"[^\W_]", self.query):
            raise ValueError("the focused policy needs some words in frontier.query")
        return self


class RobotsSettings(Section):
    policy: Literal["obey", "ignore"]
    nofollow: bool
    rel_nofollow: bool
    agent: Line
    agents: OneOrMore[Line]
    match_user_agent: bool
    group: Literal["first-named", "most-favoured"]
    masquerade: bool
    custom: str
    max_crawl_delay: Duration
    max_age: PositiveDuration

    @field_validator("agent")
    @classmethod
    def _is_token(cls, agent: str) -> str:
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9._-]*", agent):
            raise ValueError(f"must be one word, without a version, not {agent!r}")
        return agent


class DomainPoliteness(Section):
    delay: Delay = None
    connections: PositiveCount | None = None


class PolitenessSettings(Section):
    delay: Delay
    delay_factor: Number
    min_delay: Duration
    max_delay: Duration
    per: Literal["domain", "host"]
    connections_per_domain: PositiveCount
    connections_per_address: PositiveCount
    connections: PositiveCount
    bandwidth_per_host: RateLimit
    bandwidth: RateLimit
    max_retry_after: Duration
    max_challenges: CountLimit
    domains: dict[str, DomainPoliteness]

    @field_validator("domains")
    @classmethod
    def _are_hosts(cls, domains: dict[str, DomainPoliteness]) -> dict[str, DomainPoliteness]:
        by_host = {}
        for name, politeness in domains.items():
            url = None if re.search(r"[/*@?#]|:\d*$", name) else urls.resolve(f"http://{name}/")
            if not url:
                raise ValueError(f"{name!r} is not a domain name")
            by_host[urls.split(url).host] = politeness
        return by_host

    @model_validator(mode="after")
    def _bounds_agree(self) -> Self:
        if self.min_delay > self.max_delay:
            raise ValueError(f"min_delay ({self.min_delay:g} s) is above max_delay ({self.max_delay:g} s)")
        return self


class HttpSettings(Section):
    user_agent: Line
    contact: Line
    proxy: Line
    headers: dict[HeaderName, Line]
    referer: bool
    cookies: bool
    keep_cookies: bool
    cookies_file: Line
    retry_waits: OneOrMore[Duration]
    retry_errors: bool
    patience: Delay
    timeout: PositiveDuration
    min_speed: Size
    max_time: PositiveDuration
    max_size: PositiveSize
    max_stream_size: PositiveSize
    dns_max_age: PositiveDuration
    wait_for_resolver: bool

    @property
    def has_contact(self) -> bool:
        return bool("@" in self.contact or re.search(r"https?://\S|\S@\S", f"{self.user_agent} {self.contact}"))

    @model_validator(mode="before")
    @classmethod
    def _without_example_addresses(cls, given: Any) -> Any:
        """It is done here so that it also reaches stored and converted templates, and jobs that are half done."""
        if not isinstance(given, dict) or not all(isinstance(given.get(key), str) for key in ("user_agent", "contact")):
            return given
        user_agent, contact = contacts.without_examples(given["user_agent"], given["contact"])
        return given | {"user_agent": user_agent, "contact": contact}

    @field_validator("headers")
    @classmethod
    def _are_free(cls, headers: dict[str, str]) -> dict[str, str]:
        if taken := [name for name in headers if name.lower() in OWN_HEADERS]:
            raise ValueError(f"{taken[0]} cannot be set here; see user_agent, contact, referer and logins")
        return headers

    @field_validator("user_agent")
    @classmethod
    def _is_not_empty(cls, user_agent: str) -> str:
        if not user_agent.strip():
            raise ValueError("must not be empty")
        return user_agent

    @field_validator("proxy")
    @classmethod
    def _is_proxy(cls, proxy: str) -> str:
        if proxy:
            Proxy.parse(proxy)
        return proxy


class ExtractSettings(Section):
    html: bool
    css: bool
    css_files: bool
    scripts: bool
    script_files: bool
    inline_scripts: bool
    values: bool
    forms: bool
    frames: Literal["embed", "link"]
    tidy: bool
    sitemaps: bool
    feeds: bool
    oai: bool
    json_files: bool
    xml: bool
    pdf: bool
    office: bool
    plugins: OneOrMore[Annotated[str, _installed("extractors")]]
    max_size: PositiveSize
    max_streamed_size: PositiveSize
    max_links: PositiveCount
    max_failed_guesses: PositiveCount


class BrowserSettings(Section):
    enabled: bool
    hops: Pattern
    resource_delay: Duration
    pages: Annotated[PositiveCount, _at_most(64)]
    recycle_after: PositiveCount
    width: Annotated[PositiveCount, _at_most(_WIDEST)]
    height: Annotated[PositiveCount, _at_most(_WIDEST)]
    phone_width: Annotated[Count, _at_most(_WIDEST)]
    screenshot: bool
    settle: PositiveDuration
    timeout: PositiveDuration
    max_time: PositiveDuration
    max_scrolls: Count
    max_requests: PositiveCount
    umbra: Secret
    umbra_wait: Duration

    @field_validator("umbra")
    @classmethod
    def _is_broker(cls, url: str) -> str:
        if url:
            brokers.host_and_port(url)
        return url.strip()


class Quota(Section):
    objects: CountLimit
    bytes: SizeLimit
    ok_objects: CountLimit
    ok_bytes: SizeLimit


class Caps(Section):
    objects: CountLimit = None
    bytes: SizeLimit = None


class QuotaSettings(Section):
    when_reached: Literal["park", "log", "retire"]
    domain_caps: dict[Line, Caps]
    domain: Quota
    host: Quota
    server: Quota


class LimitSettings(Section):
    objects: CountLimit
    bytes: SizeLimit
    time: TimeLimit
    stall: TimeLimit
    min_free_disk: Size


class DedupSettings(Section):
    match: Literal["url", "digest", "off"]
    equivalent_urls: bool
    skip_types: Pattern
    only_types: Pattern
    conditional: bool
    conditional_embeds: bool
    only_new: bool
    originals: bool
    count_bytes: bool
    origin: Line


class WriterSettings(Section):
    enabled: bool
    prefix: FileNamePart
    suffix: FileNamePart
    max_size: PositiveSize
    compress: bool

    @field_validator("prefix")
    @classmethod
    def _is_not_empty(cls, prefix: str) -> str:
        if not prefix:
            raise ValueError("must not be empty")
        return prefix


class WarcSettings(WriterSettings):
    requests: bool
    metadata: bool
    operator: Line
    organisation: Line
    info: dict[HeaderName, Line]


class MirrorSettings(Section):
    enabled: bool
    basedir: Line
    name: Line
    html: bool
    rewrite_links: bool
    verify: bool
    signatures: bool

    @field_validator("name")
    @classmethod
    def _is_one_folder(cls, name: str) -> str:
        if re.search(r"[/\\]|^\.\.?$", name) or len(name.encode()) > 200:
            raise ValueError(f"must be the name of one folder, not {name[:100]!r}")
        return name


class Login(Section):
    """With `url` or `page` it is a form; with `user`, HTTP Basic or Digest, whichever the server asks for.

    With neither, it only names the certificate that a cookies file and secret headers may be sent to.
    """

    host: Line
    realm: Line = ""
    user: Line = ""
    password: Secret = ""
    url: Line = ""
    page: Line = ""
    method: Literal["post", "get"] = "post"
    fields: dict[Line, Secret] = {}
    certificate: OneOrMore[Line] = ()  # SHA-256 fingerprints, which are trusted although they fail the check

    @property
    def is_form(self) -> bool:
        return bool(self.url or self.page)

    @property
    def has_password(self) -> bool:
        return self.is_form or bool(self.user)

    @field_validator("host")
    @classmethod
    def _is_server(cls, host: str) -> str:
        scheme, _, place = host.strip().removesuffix("/").rpartition("://")
        href = None if re.search(r"[/*@?#]", place) else urls.resolve(f"{scheme or 'http'}://{place}/")
        if not href or not href.startswith(urls.WEB_SCHEMES):
            raise ValueError("must be a host, such as example.org, example.org:8080 or https://example.org")
        return urls.split(href).origin if scheme else urls.split(href).origin.removeprefix("http://")

    @field_validator("url", "page")
    @classmethod
    def _is_url(cls, text: str) -> str:
        href = urls.resolve(text) if text else ""
        if href is None or (href and not href.startswith(urls.WEB_SCHEMES)):
            raise ValueError("must be a whole http:// or https:// URL")
        return href

    @field_validator("certificate")
    @classmethod
    def _are_fingerprints(cls, given: tuple[str, ...]) -> tuple[str, ...]:
        """They are taken as OpenSSL or a browser shows them, and kept as plain hex digits."""
        digits = tuple(re.sub(r"^\s*sha-?256(?: fingerprint)?[=:]|[:\s]", "", text.lower()) for text in given)
        if not all(re.fullmatch(r"[0-9a-f]{64}", fingerprint) for fingerprint in digits):
            raise ValueError("must be a SHA-256 fingerprint, as from: openssl x509 -noout -fingerprint -sha256")
        return digits

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        is_http = bool(self.user or self.password or self.realm)
        if self.certificate and not (is_http or self.is_form or self.fields):
            return self
        if self.is_form == is_http or (is_http and (self.fields or not self.user)):
            raise ValueError("a login needs either a user and a password, or a form's url or page and its fields")
        return self


class Site(Section):
    prefixes: OneOrMore[Prefix] = ()
    patterns: OneOrMore[Pattern] = ()
    set: dict[str, Any]

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if not (self.prefixes or self.patterns):
            raise ValueError("a site needs prefixes or patterns")
        if barred := [key for key, _ in trees.flattened(self.set) if not key.startswith(SITE_KEYS)]:
            raise ValueError(f"{barred[0]} is not a key that can be set for one site")
        return self


class Template(Section):
    name: Line
    version: Count
    description: Line
    seeds: OneOrMore[Line]
    warnings: OneOrMore[Line]
    verbosity: Literal["quiet", "normal", "urls", "debug"]
    logins: OneOrMore[Login]
    sites: OneOrMore[Site]
    writers: OneOrMore[Annotated[str, _installed("writers")]]
    scope: ScopeSettings
    frontier: FrontierSettings
    robots: RobotsSettings
    politeness: PolitenessSettings
    http: HttpSettings
    extract: ExtractSettings
    browser: BrowserSettings
    quota: QuotaSettings
    limits: LimitSettings
    dedup: DedupSettings
    warc: WarcSettings
    arc: WriterSettings
    mirror: MirrorSettings

    @field_validator("writers")
    @classmethod
    def _are_further(cls, writers: tuple[str, ...]) -> tuple[str, ...]:
        if {"warc", "arc"} & set(writers):
            raise ValueError("warc and arc are switched on by warc.enabled and arc.enabled")
        return writers

    @field_validator("arc")
    @classmethod
    def _something_is_written(cls, arc: WriterSettings, others: ValidationInfo) -> WriterSettings:
        if not arc.enabled and "warc" in others.data and not others.data["warc"].enabled:
            raise ValueError("must be enabled if warc is not, or nothing would be kept")
        return arc

    @property
    def renders(self) -> bool:
        """Whether any page goes to a browser, be it ours or Umbra's."""
        own = ({"browser": site.set["browser"]} for site in self.sites if "browser" in site.set)
        return self.browser.enabled or any(self.with_changes(changes).browser.enabled for changes in own)

    @property
    def needs_chromium(self) -> bool:
        return self.renders and not self.browser.umbra

    def with_changes(self, changes: trees.Tree) -> Template:
        """Only the sections that change are checked again, which keeps this cheap for a large template."""
        sections = {}
        for name, table in changes.items():
            section: Section = getattr(self, name)
            sections[name] = section.model_validate(trees.merged(section.model_dump(exclude_defaults=True), table))
        return self.model_copy(update=sections)
