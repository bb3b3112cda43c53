"""The template model. Defaults and the meaning of each key are in harvester_templates/default.toml."""

# Annotations are not postponed here, since pydantic would have to compile each of them at every start.
import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    field_validator,
    model_validator,
)

from harvester import plugins, urls
from harvester.template import contacts, trees, units
from harvester.urls import brokers
from harvester.urls.proxies import Proxy

STORED = "stored"  # This validation context skips the check of plug-ins, so that a job stays readable without them.


def _installed(kind: plugins.Kind) -> AfterValidator:
    def check(name: str, info: ValidationInfo) -> str:
        if info.context != STORED and name not in plugins.names(kind):
            raise ValueError(f"must be one of {', '.join(plugins.names(kind))}, not {name[:100]!r}")
        if info.context != STORED and not plugins.is_built_in(kind, name):
            plugins.load(kind, name)  # A broken plug-in is then reported before there is a job.
        return name

    return AfterValidator(check)


def _is_not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be empty")
    return text


Condition = Annotated[str, _installed("scope_rules")]
ScopeKind = Literal["site", "domain", "host", "path", "page", "subdomains", "surt", "surt-www"]
ResourceType = Literal["image", "stylesheet", "script", "applet"]
CanonicalRule = Literal[
    "session-ids", "empty-query", "escapes", "case", "www", "scheme", "query-order", "tracking", "slashes"
]

HIDDEN = "(hidden)"  # This is stored and shown in place of a secret.
# The fetcher writes these headers itself, or they would carry a secret to every site.
OWN_HEADERS = frozenset(
    {"host", "cookie", "authorization", "proxy-authorization", "content-length", "transfer-encoding", "range"}
    | {"user-agent", "from", "referer", "if-none-match", "if-modified-since", "upgrade", "expect"}
)
# Keys that begin with one of these may differ from site to site within a job.
SITE_KEYS = (
    "scope.max_hops", "scope.max_embed", "scope.max_spec", "scope.max_re", "scope.max_depth", "scope.max_folder",
    "scope.rules", "scope.traps", "scope.builtin_traps", "scope.include", "scope.skip_", "scope.junk",
    "robots.policy", "robots.nofollow", "robots.rel_nofollow", "robots.max_crawl_delay",
    "politeness.delay", "politeness.min_delay", "politeness.max_delay", "politeness.bandwidth_per_host",
    "politeness.connections_per_domain", "politeness.stream_speed",
    "frontier.priorities", "frontier.learn_traps", "extract.",
    "quota.domain.", "quota.host.", "quota.server.",
    "http.user_agent", "http.contact", "http.headers.", "http.referer", "http.retry_",
    "http.timeout", "http.min_speed", "http.max_",
    "browser.enabled", "browser.hops", "browser.resource_delay", "browser.steps",
)  # fmt: skip

_WIDEST_PIXELS = 8000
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
    """A table of settings, which is immutable and refuses unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class ScopeRule(Section):
    """Accepts or rejects the URLs that meet a condition. As with Heritrix's decide rules, the last match wins."""

    accept: Condition | None = None
    reject: Condition | None = None
    patterns: units.OneOrMore[units.Pattern] = ()
    all: bool = False
    types: units.OneOrMore[ResourceType] = ()
    prefixes: units.OneOrMore[units.Prefix] = ()
    kind: ScopeKind | None = None
    limit: units.Count | None = None
    speculative_limit: units.Count | None = None
    of: Literal["url", "referrer", "either"] = "url"
    negate: bool = False
    unless: units.OneOrMore[units.Pattern] = ()
    options: dict[str, Any] = {}  # These are for a condition that a plug-in adds.

    @property
    def condition(self) -> Condition:
        return self.accept or self.reject or "everything"

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if (self.accept is None) == (self.reject is None):
            raise ValueError("a rule needs either accept or reject")
        for option, conditions in _OPTIONS.items():
            value = getattr(self, option)
            is_given = value is not ScopeRule.model_fields[option].default and value != ()
            if is_given and self.condition not in conditions:
                raise ValueError(f"{self.condition} takes no {option}; {' and '.join(conditions)} can")
            if not is_given and self.condition in conditions and option in ("patterns", "types"):
                raise ValueError(f"{self.condition} needs {option}")
        return self


class ScopeSettings(Section):
    kind: ScopeKind
    max_hops: units.HopLimit
    max_embed_hops: units.Count
    max_speculative_hops: units.Count
    max_redirects: units.Count
    max_repetitions: units.Count
    max_depth: units.Count
    seed_redirects: Literal["anywhere", "front-page", "domain", "nowhere"]
    include: units.OneOrMore[units.Pattern]
    traps: units.OneOrMore[units.Pattern]
    builtin_traps: bool
    shared_traps: units.OneOrMore[units.Pattern]
    domain_traps: dict[units.Line, units.OneOrMore[units.Pattern]]
    prefixes: units.OneOrMore[units.Prefix]
    excluded_prefixes: units.OneOrMore[units.Prefix]
    rules: units.OneOrMore[ScopeRule]
    skip_types: units.OneOrMore[ResourceType]
    skip_queries: bool
    junk_filter: bool
    junk: units.OneOrMore[units.Pattern]
    servers_by: Literal["domain", "host"]
    max_folder_depth: units.CountLimit
    max_external_depth: units.CountLimit
    max_external_servers: units.CountLimit
    max_external_folders: units.CountLimit


class Priority(Section):
    pattern: units.Pattern
    priority: int

    @field_validator("priority")
    @classmethod
    def _is_in_range(cls, priority: int) -> int:
        if abs(priority) > 5:
            raise ValueError(f"must be from -5 to 5, not {priority}")
        return priority


class FrontierSettings(Section):
    queue_by: Literal["domain", "host", "seed"]
    priorities: units.OneOrMore[Priority]
    canonicalise: units.OneOrMore[CanonicalRule]
    max_refused: units.Count
    policy: Annotated[str, _installed("policies")]
    query: units.Line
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
    agent: units.AgentToken
    agents: units.OneOrMore[units.Line]
    match_user_agent: bool
    group: Literal["first-named", "most-favoured"]
    masquerade: bool
    custom: str
    max_crawl_delay: units.Duration
    max_age: units.PositiveDuration


class DomainPoliteness(Section):
    delay: units.Delay = None
    connections: units.PositiveCount | None = None


class PolitenessSettings(Section):
    delay: units.Delay
    delay_factor: units.Number
    min_delay: units.Duration
    max_delay: units.Duration
    stream_speed: units.Speed
    per: Literal["domain", "host"]
    connections_per_domain: units.PositiveCount
    connections_per_address: units.PositiveCount
    connections: units.PositiveCount
    bandwidth_per_host: units.RateLimit
    bandwidth: units.RateLimit
    max_retry_after: units.Duration
    max_challenges: units.CountLimit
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
    user_agent: Annotated[units.Line, AfterValidator(_is_not_blank)]
    contact: units.Line
    proxy: units.Line
    headers: dict[units.HeaderName, units.Line]
    referer: bool
    cookies: bool
    keep_cookies: bool
    cookies_file: units.Line
    retry_waits: units.OneOrMore[units.Duration]
    retry_errors: bool
    patience: units.Delay
    timeout: units.PositiveDuration
    min_speed: units.Size
    max_time: units.ResponseTime
    max_size: units.PositiveSize
    max_stream_size: units.PositiveSize
    dns_max_age: units.PositiveDuration
    wait_for_resolver: bool

    @property
    def has_contact(self) -> bool:
        return bool("@" in self.contact or re.search(r"https?://\S|\S@\S", f"{self.user_agent} {self.contact}"))

    @model_validator(mode="before")
    @classmethod
    def _without_example_addresses(cls, given: Any) -> Any:
        """Drop stock contact addresses. The model does this so that it also reaches stored templates and jobs."""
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
    favicon: bool
    frames: Literal["embed", "link"]
    tidy: bool
    sitemaps: bool
    feeds: bool
    oai: bool
    json_files: bool
    xml: bool
    pdf: bool
    office: bool
    streams: bool
    rendition: units.Rendition
    plugins: units.OneOrMore[Annotated[str, _installed("extractors")]]
    max_size: units.PositiveSize
    max_streamed_size: units.PositiveSize
    max_links: units.PositiveCount
    max_failed_guesses: units.PositiveCount


class BrowserStep(Section):
    """One thing to do on a page. Elements are named by CSS selectors."""

    click: units.Line | None = None
    scroll: units.Line | None = None
    wait_for: units.Line | None = None
    wait: Annotated[units.PositiveDuration, Field(le=600)] | None = None
    script: str | None = None

    @model_validator(mode="after")
    def _is_one(self) -> Self:
        if len(given := self.model_dump(exclude_none=True)) != 1 or not all(given.values()):
            raise ValueError("a step needs exactly one of click, scroll, wait_for, wait and script")
        return self


def _is_switch_or_auto(value: object, as_given: ValidatorFunctionWrapHandler) -> object:
    try:
        return as_given(value)
    except ValidationError:
        raise ValueError(f'must be true, false or "auto", not {repr(value)[:100]}') from None


class BrowserSettings(Section):
    enabled: Annotated[bool | Literal["auto"], WrapValidator(_is_switch_or_auto)]
    hops: units.Pattern
    resource_delay: units.Duration
    pages: Annotated[units.PositiveCount, Field(le=64)]
    recycle_after: units.PositiveCount
    width: Annotated[units.PositiveCount, Field(le=_WIDEST_PIXELS)]
    height: Annotated[units.PositiveCount, Field(le=_WIDEST_PIXELS)]
    phone_width: Annotated[units.Count, Field(le=_WIDEST_PIXELS)]
    screenshot: bool
    settle: units.PositiveDuration
    timeout: units.PositiveDuration
    max_time: units.PositiveDuration
    max_scrolls: units.Count
    max_clicks: units.Count
    steps: units.OneOrMore[BrowserStep]
    max_requests: units.PositiveCount
    umbra: units.Secret
    umbra_wait: units.Duration

    @field_validator("umbra")
    @classmethod
    def _is_broker(cls, url: str) -> str:
        if url:
            brokers.host_and_port(url)
        return url.strip()


class Quota(Section):
    objects: units.CountLimit
    bytes: units.SizeLimit
    ok_objects: units.CountLimit
    ok_bytes: units.SizeLimit


class Caps(Section):
    objects: units.CountLimit = None
    bytes: units.SizeLimit = None


class QuotaSettings(Section):
    when_reached: Literal["park", "log", "retire"]
    domain_caps: dict[units.Line, Caps]
    domain: Quota
    host: Quota
    server: Quota


class LimitSettings(Section):
    objects: units.CountLimit
    bytes: units.SizeLimit
    time: units.TimeLimit
    stall: units.TimeLimit
    min_free_disk: units.Size


class DedupSettings(Section):
    match: Literal["url", "digest", "off"]
    equivalent_urls: bool
    skip_types: units.Pattern
    only_types: units.Pattern
    conditional: bool
    conditional_embeds: bool
    only_new: bool
    originals: bool
    count_bytes: bool
    origin: units.Line


class WriterSettings(Section):
    enabled: bool
    prefix: Annotated[units.FileNamePart, AfterValidator(_is_not_blank)]
    suffix: units.FileNamePart
    max_size: units.PositiveSize
    compress: bool


class WarcSettings(WriterSettings):
    requests: bool
    metadata: bool
    operator: units.Line
    organisation: units.Line
    info: dict[units.HeaderName, units.Line]


class QaSettings(Section):
    replay: Literal["auto", "always", "never"]
    patch: bool
    time_limit: units.PositiveDuration
    pages_per_shape: Annotated[units.Count, Field(le=100)]
    max_samples: units.Count


class MirrorSettings(Section):
    enabled: bool
    basedir: units.Line
    name: units.Line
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
    """A login to one host: a form if it has `url` or `page`, and HTTP Basic, Digest or FTP if it has `user`.

    With neither, it only names the certificate that a cookies file and secret headers may be sent to.
    """

    host: units.Line
    realm: units.Line = ""
    user: units.Line = ""
    password: units.Secret = ""
    url: units.Line = ""
    page: units.Line = ""
    method: Literal["post", "get"] = "post"
    fields: dict[units.Line, units.Secret] = {}
    # These SHA-256 fingerprints are trusted although they fail the check.
    certificate: units.OneOrMore[units.Line] = ()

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
        if not href or not href.startswith(urls.HARVESTED_SCHEMES):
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
        """Take fingerprints as OpenSSL or a browser shows them, and keep them as plain hex digits."""
        digits = tuple(re.sub(r"^\s*sha-?256(?: fingerprint)?[=:]|[:\s]", "", text.lower()) for text in given)
        if not all(re.fullmatch(r"[0-9a-f]{64}", fingerprint) for fingerprint in digits):
            raise ValueError("must be a SHA-256 fingerprint, as from: openssl x509 -noout -fingerprint -sha256")
        return digits

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.host.startswith(urls.FTP) and (self.is_form or self.realm or self.certificate):
            raise ValueError("a login to an FTP server has only a user and a password")
        is_http = bool(self.user or self.password or self.realm)
        if self.certificate and not (is_http or self.is_form or self.fields):
            return self
        if self.is_form == is_http or (is_http and (self.fields or not self.user)):
            raise ValueError("a login needs either a user and a password, or a form's url or page and its fields")
        return self


class Site(Section):
    """Overrides some settings for the URLs that match its prefixes or patterns, like a sheet in Heritrix."""

    prefixes: units.OneOrMore[units.Prefix] = ()
    patterns: units.OneOrMore[units.Pattern] = ()
    set: dict[str, Any]

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if not (self.prefixes or self.patterns):
            raise ValueError("a site needs prefixes or patterns")
        if barred := [key for key, _ in trees.flattened(self.set) if not key.startswith(SITE_KEYS)]:
            raise ValueError(f"{barred[0]} is not a key that can be set for one site")
        return self


class Template(Section):
    """All the settings that say how to crawl. Each job keeps a fixed copy."""

    name: units.Line
    version: units.Count
    description: units.Line
    seeds: units.OneOrMore[units.Line]
    warnings: units.OneOrMore[units.Line]
    verbosity: Literal["quiet", "normal", "urls", "debug"]
    logins: units.OneOrMore[Login]
    sites: units.OneOrMore[Site]
    writers: units.OneOrMore[Annotated[str, _installed("writers")]]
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
    qa: QaSettings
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
        """Whether a browser was asked for, be it ours or Umbra's."""
        return True in self._browser_choices()

    @property
    def may_render(self) -> bool:
        """Whether any page may go to a browser, if only one that is empty without it."""
        return any(self._browser_choices())

    def _browser_choices(self) -> Iterator[bool | str]:
        yield self.browser.enabled
        for site in self.sites:
            if "browser" in site.set:
                yield self.with_changes({"browser": site.set["browser"]}).browser.enabled

    @property
    def needs_chromium(self) -> bool:
        return self.renders and not self.browser.umbra

    def with_changes(self, changes: trees.Tree) -> Self:
        """Return a changed copy. Only the changed sections are validated, which is cheap for a large template."""
        sections = {}
        for name, table in changes.items():
            section: Section = getattr(self, name)
            sections[name] = section.model_validate(trees.merged(section.model_dump(exclude_defaults=True), table))
        return self.model_copy(update=sections)
