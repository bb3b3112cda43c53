"""Heritrix's requests, logins, extractors and canonicalisation."""

from __future__ import annotations

import re
from urllib.parse import quote

from harvester.template.headers import is_harmless
from harvester.template.importers.draft import ABSENT, Draft, Setting, bound, flag, negated, text, whole
from harvester.template.importers.heritrix.profile import Profile
from harvester.template.model import OWN_HEADERS

_CANONICAL = {
    "LowercaseRule": "case",
    "StripWWWRule": "www",
    "StripWWWNRule": "www",
    "StripSessionIDs": "session-ids",
    "StripSessionCFIDs": "session-ids",
    "FixupQueryString": "empty-query",
    "StripExtraSlashes": "slashes",
}
# Heritrix reads none of these unless it is told to.
_OTHER_FORMATS = {
    "sitemaps": ("ExtractorSitemap", "ExtractorRobotsTxt", "SitemapExtractor", "RobotsTxtSitemapExtractor"),
    "feeds": ("ExtractorXML", "RssExtractor"),
    "oai": ("ExtractorOAI",),
    "json_files": ("ExtractorJson", "ExtractorJSON"),
    "xml": ("ExtractorXML",),
    "pdf": ("ExtractorPDF", "ExtractorPDFContent"),
    "office": ("ExtractorDOC",),
}

_FTP_LIMITS = ("max-length-bytes", "fetch-bandwidth", "maxFetchKBSec", "timeout-seconds", "soTimeoutMs")


def read(profile: Profile, draft: Draft) -> None:
    _read_requests(profile, draft)
    _read_ftp(profile, draft)
    _read_logins(profile, draft)
    _read_extractors(profile, draft)
    _read_canonicalisation(profile, draft)


def _read_requests(profile: Profile, draft: Draft) -> None:
    get = (profile.first("FetchHTTP") or ABSENT).get

    def positive(setting: Setting, otherwise: str, unit: float = 1) -> object:
        return bound(setting) * unit if bound(setting) > 0 else otherwise

    draft.take(get("timeout-seconds"), "http.max_time", lambda given: positive(given, "1h"), 1200)
    draft.take(get("sotimeout-ms"), "http.timeout", lambda given: positive(given, "1h", 0.001))
    draft.take(get("max-length-bytes"), "http.max_size", lambda given: positive(given, "50GB"))
    draft.take(get("ignore-cookies"), "http.cookies", negated)
    draft.take(get("send-referer"), "http.referer", flag)
    age = profile.setting("PreconditionEnforcer", "ip-validity-duration-seconds")
    draft.take(age, "http.dns_max_age", lambda given: positive(given, "5000w"), "6h")

    cookies = get("load-cookies-from-file") or profile.setting("BdbCookieStore BdbCookieStorage", "cookiesLoadFile")
    cookies = cookies.objects[0].get("path") if cookies and cookies.objects else cookies
    if cookies and draft.is_given(cookies):
        if draft.folder:
            draft.put("http.cookies_file", str((draft.folder / cookies.text).absolute()), cookies)
        else:
            draft.unsupported(cookies, "a template that was uploaded cannot name a file")

    headers = get("accept-headers")
    for line in [child for child in headers.children if child.text] if headers else ():
        name, _, value = text(line).partition(":")
        if name.strip().lower() in OWN_HEADERS or not value:
            draft.unsupported(line, f"the header {name[:40]} cannot be set for every site")
        elif is_harmless(name.strip()):
            draft.put(f"http.headers.{name.strip()}", value.strip(), line)
        else:
            draft.put(key := f"http.headers.{name.strip()}", value.strip())
            draft.lines[key] = line.line
            draft.applied(line, f"in {key}, which is a secret and goes only to the job's own sites")

    if (proxy := get("http-proxy-host")) and (host := draft.value(proxy, text, "", "http.proxy")):
        draft.lines["http.proxy"] = proxy.line
        user, password = (draft.value(get(f"httpProxy{part}"), text, "", "http.proxy") for part in ("User", "Password"))
        login = f"{quote(user, safe='')}:{quote(password, safe='')}@" if user else ""
        draft.put("http.proxy", f"http://{login}{host}:{draft.value(get('http-proxy-port'), whole, 80, 'http.proxy')}")


def _read_ftp(profile: Profile, draft: Draft) -> None:
    if not (fetcher := profile.first("FetchFTP")):
        return
    draft.applied(fetcher, "ftp:// URLs are fetched")
    user = fetcher.get("username")
    is_anonymous = not user or user.text.strip().lower() in ("anonymous", "ftp")
    for setting in filter(None, (user, fetcher.get("password"))):
        if is_anonymous:
            draft.irrelevant(setting, "an FTP login is anonymous unless logins names the server")
        else:
            draft.unsupported(setting, 'no login goes to every server; add one with host = "ftp://HOST" to logins')
    for setting in filter(None, map(fetcher.get, _FTP_LIMITS)):
        draft.irrelevant(setting, "the limits for HTTP hold for FTP too")


def _read_logins(profile: Profile, draft: Draft) -> None:
    profile.first("CredentialStore")
    logins = []
    for credential in profile.all("HttpAuthenticationCredential", "Rfc2617Credential", "HtmlFormCredential"):

        def field(*names: str, of: Setting = credential) -> str:
            return draft.value(of.get(*names), lambda given: given.text, "", "logins")

        host = field("domain", "credential-domain")
        if credential.kind == "HtmlFormCredential":
            items = draft.value(credential.get("form-items"), lambda given: given.children, [], "logins")
            draft.findings |= {item: [] for item in items}
            url, fields = field("login-uri"), {item.name: item.text for item in items}
            url = url if "://" in url else f"{'https' if host.endswith(':443') else 'http'}://{host}/{url.lstrip('/')}"
            login = {
                "url": url,
                "method": field("http-method").lower().removeprefix("method.") or "post",
                "fields": fields,
            }
            secrets = list(fields.values())
        else:
            login = {"realm": field("realm"), "user": field("login"), "password": (password := field("password"))}
            secrets = [password]
        if any(re.fullmatch(r"\*+", secret) for secret in secrets):
            draft.unsupported(credential, f"its password is starred out, so {host} is crawled without a login")
        else:
            logins.append({"host": host, **login})
            draft.lines.setdefault("logins", credential.line)
    draft.put("logins", logins)


def _read_extractors(profile: Profile, draft: Draft) -> None:
    profile.first("ExtractorHTTP")
    for kind, key in (("ExtractorHTML", "html"), ("ExtractorCSS", "css_files"), ("ExtractorJS", "script_files")):
        found = profile.all(kind)
        draft.put(f"extract.{key}", bool(found) or not profile.lists_extractors, found[0] if found else None)
    for key, kinds in _OTHER_FORMATS.items():
        found = profile.all(*kinds)
        draft.put(f"extract.{key}", bool(found), found[0] if found else None)
        for extractor in found[1:]:
            draft.applied(extractor, f"extract.{key} = true")
    get = (profile.first("ExtractorHTML") or ABSENT).get
    draft.take(get("extract-javascript"), "extract.inline_scripts", flag)
    draft.take(get("ignore-form-action-urls"), "extract.forms", negated, True)
    draft.take(get("extract-value-attributes", "overly-eager-link-detection"), "extract.values", flag)
    draft.take(get("treat-frames-as-embed-links"), "extract.frames", lambda given: "embed" if flag(given) else "link")
    draft.take(profile.setting("BdbFrontier", "maxOutlinks"), "extract.max_links", whole)


def _read_canonicalisation(profile: Profile, draft: Draft) -> None:
    listed = profile.setting("CrawlController RulesCanonicalizationPolicy", "uri-canonicalization-rules", "rules")
    if listed is None:
        draft.put("frontier.canonicalise", ["case", "www", "session-ids", "empty-query"])
        return
    rules = profile.all(*_CANONICAL)
    for rule in rules:
        draft.applied(rule, f"{_CANONICAL[rule.kind]} in frontier.canonicalise")
    draft.put("frontier.canonicalise", list(dict.fromkeys(_CANONICAL[rule.kind] for rule in rules)))
