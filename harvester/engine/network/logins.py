"""Logging in. A secret is sent only to its own host, and nothing that carries one is archived."""

from __future__ import annotations

import functools
import logging
import re
from collections import Counter
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, urlencode

from gevent.lock import Semaphore

from harvester import extract, lazy_re, urls
from harvester.engine.network import responses
from harvester.engine.network.fetcher import Fetcher, PauseJob
from harvester.engine.state.crawl_url import CrawlUrl
from harvester.engine.state.job_context import JobContext
from harvester.engine.state.requester import Request
from harvester.engine.state.results import Result
from harvester.engine.state.sites import Sites
from harvester.engine.state.work_queues import WorkItem, WorkQueue
from harvester.errors import InputError
from harvester.extract.content import forms
from harvester.fetch import auth
from harvester.fetch.exchange import Exchange, FetchError, Untrusted
from harvester.policy.privacy import trust
from harvester.template import secrets
from harvester.template.model import Login
from harvester.urls import Url, hops
from harvester_db.model import LOGIN_FAILED_NOTE

log = logging.getLogger(__name__)

_LOGS_OUT = lazy_re.compile(r"(?<![a-z])(?:log|sign)[-_]?(?:out|off)(?![a-z])", re.IGNORECASE)
_LOGS_IN = lazy_re.compile(r"(?<![a-z])(?:log|sign)[-_]?(?:in|on)(?![a-z])", re.IGNORECASE)
_NAMES_THE_FORM = lazy_re.compile(r"(?:log|sign)[-_]?(?:in|on)$", re.IGNORECASE)
_MAX_REDIRECTS = 5
_MAX_PAGE = 2_000_000
_MAX_REFUSALS = 3  # More could lock the account.
_MAX_IN_VAIN = 2
_MAX_RENEWALS_PER_REQUEST = 3


def refuse_if_logout(uri: CrawlUrl) -> Result | None:
    is_logout = uri.host.cookie_domain.is_secret and uri.pending.hops and _LOGS_OUT.search(uri.url.target)
    return uri.refused("would-log-out") if is_logout and uri.url.scheme != "ftp" else None


def send_through_logins(uri: CrawlUrl) -> None:
    uri.send = functools.partial(uri.crawler.logins.fetch, uri.queue)


@dataclass
class _Session:
    """What has come of one login so far."""

    login: Login
    answers: dict[str, auth.Authorizer] = field(default_factory=dict)  # The key is the origin.
    refusals: int = 0
    has_worked: bool = False
    is_sent: bool = False
    uses: int = 0  # This counts the requests that were let in.
    sendings: int = 0
    in_vain: Counter[int] = field(default_factory=Counter)  # Renewals in a row are counted by their cause, a status.
    target: str = ""  # The login form was sent to this URL.
    shows_form_to_members: bool = False  # Some sites have a login box on every page, so a box is no refusal there.
    has_warned: bool = False
    objection: trust.Flaw | None = None
    failures: int = 0  # This counts the times that the login form got no answer at all.
    sending: Semaphore = field(default_factory=Semaphore)

    def may_renew(self, status: int) -> bool:
        """Some pages turn members away too, and must not each cost a login."""
        return self.has_worked and not self.refusals and self.in_vain[status] < _MAX_IN_VAIN


class Logins:
    """Sends requests for the job, logging in first where a host has a login, and again when its session expires."""

    def __init__(self, context: JobContext, sites: Sites, fetcher: Fetcher) -> None:
        self._context, self._sites, self._fetcher = context, sites, fetcher
        self._sessions: dict[str, list[_Session]] = {}
        self._warned_of: set[str] = set()  # Secrets were kept from these origins.
        for login in context.logins:
            if login.has_password:
                self._sessions.setdefault(login.host, []).append(_Session(login))

    def fetch(self, queue: WorkQueue, request: Request) -> Exchange:
        """Fetch as the fetcher does, but logged in where there is a login."""
        sessions = self._of(request.item.url) if self._sessions else []
        if sessions and request.item.url.scheme == "ftp":
            return self._fetch_by_ftp(request, sessions[0])
        exchange = self._fetch_logged_in(queue, request, sessions) if sessions else self._fetcher.fetch(request)
        if exchange.objection and exchange.secret_headers and _may_have_needed_secrets(exchange):
            _note_objection(exchange, exchange.objection)
            if exchange.url.origin not in self._warned_of:
                self._warned_of.add(exchange.url.origin)
                why = trust.explained(exchange.objection, exchange.url)
                log.warning("the login for %s was not sent: %s", exchange.url.host, why)
        return exchange

    def _fetch_by_ftp(self, request: Request, session: _Session) -> Exchange:
        """An FTP server does not ask first. Once the password is given up, what is open to anyone is still fetched."""
        login, is_sent = _usable(session.login), session.refusals < _MAX_REFUSALS
        request.ftp_login = (login.user, login.password) if is_sent else None
        exchange = self._fetcher.fetch(request)
        if not is_sent or exchange.response.status == 401:
            self._refused(session, "was refused")
            exchange.response.notes.append(LOGIN_FAILED_NOTE)
        elif exchange.response.status < 500:
            session.refusals = 0
        return exchange

    def _fetch_logged_in(self, queue: WorkQueue, request: Request, sessions: list[_Session]) -> Exchange:
        with_form = [session for session in sessions if session.login.is_form]
        others = [session for session in sessions if not session.login.is_form]
        for session in with_form:
            self._ensure_logged_in(queue, request, session)
        sendings = [session.sendings for session in with_form]
        exchange = self._fetch_with_challenge(request, others)
        for session, before in zip(with_form, sendings, strict=True):
            if session.objection:
                _note_objection(exchange, session.objection)
            if session.objection or (exchange.objection and exchange.secret_headers):
                continue  # The server has not seen the session, so its answer tells nothing about it.
            status = exchange.response.status
            if not _turns_away(exchange, session):
                session.uses += 1
                session.has_worked |= status < 400 and not _is_the_form(exchange.url.href, session.login)
                continue
            if not request.requester.is_waiting and session.may_renew(status):
                exchange = self._fetch_renewed(queue, request, session, before, others)
                if not _turns_away(exchange, session):
                    session.in_vain[status] = 0
                    continue
                session.in_vain[status] += 1
            if not hops.length(request.item.pending.hops) and exchange.response.status != 403:
                self._note_seed_turned_away(session, exchange)
        if any(session.refusals for session in with_form) and LOGIN_FAILED_NOTE not in exchange.response.notes:
            exchange.response.notes.append(LOGIN_FAILED_NOTE)
        return exchange

    def expire(self, url: Url) -> bool:
        """Have the server's form sent again before the next request. Returns whether it has one that has worked."""
        sessions = [session for session in self._of(url) if session.login.is_form and session.has_worked]
        expired = [session for session in sessions if not session.refusals]
        for session in expired:
            session.is_sent = False
        return bool(expired)

    def forgive(self, url: Url) -> None:
        """The server is back from an outage, in which it may have refused its form for no fault of the login's."""
        for session in self._of(url):
            if session.login.is_form:
                session.is_sent, session.refusals, session.failures = False, 0, 0
                session.objection = None
                session.in_vain.clear()

    def _note_seed_turned_away(self, session: _Session, exchange: Exchange) -> None:
        """A seed still leads to the form. Most sites answer a wrong password with 200, so nothing else shows it."""
        exchange.response.notes.append(LOGIN_FAILED_NOTE)
        how = f"has failed: {exchange.url.href} still asks for it"
        if not session.has_worked:
            self._refused(session, how)
        elif not session.has_warned:
            session.has_warned = True
            log.warning("the login for %s %s", session.login.host, how)

    def _fetch_renewed(
        self, queue: WorkQueue, request: Request, session: _Session, sendings: int, others: list[_Session]
    ) -> Exchange:
        """Log in again and refetch. The new session can expire during the delay, so only a fresh refusal is final."""
        for _ in range(_MAX_RENEWALS_PER_REQUEST):
            # Of the requests that were in flight when the session expired, only the first sends the form.
            session.is_sent &= session.sendings != sendings
            is_fresh = not session.is_sent
            self._ensure_logged_in(queue, request, session)
            sendings, uses = session.sendings, session.uses
            exchange = self._fetch_with_challenge(request, others)
            # Other requests may have used the new session up while this one was on its way.
            is_final = session.refusals or (is_fresh and session.sendings == sendings and session.uses == uses)
            if is_final or not _turns_away(exchange, session):
                break
        return exchange

    def _ensure_logged_in(self, queue: WorkQueue, request: Request, session: _Session) -> None:
        with session.sending:
            if not session.is_sent:
                self._log_in(queue, request, session)
                session.sendings += 1

    def _of(self, url: Url) -> list[_Session]:
        if url.scheme == "ftp":  # A web site's password must not go in clear to an FTP server of the same name.
            return self._sessions.get(url.origin, [])
        # Heritrix names every server that speaks TLS with its port, even the usual one.
        hosts = dict.fromkeys((url.origin, url.origin.partition("://")[2], f"{url.host}:{url.port}"))
        return [session for host in hosts for session in self._sessions.get(host, [])]

    def _fetch_with_challenge(self, request: Request, sessions: list[_Session]) -> Exchange:
        url, method = request.item.url, request.method if request.body is None else "POST"
        # A password goes unasked only to an origin that has asked for it before.
        known = next((session for session in sessions if url.origin in session.answers), None)
        if known:
            exchange = self._fetch_authorised(request, known.login, known.answers[url.origin](method, url))
        else:
            exchange = self._fetcher.fetch(request)
        for session in sessions if exchange.response.status == 401 else ():
            login, challenges = _usable(session.login), exchange.response.header_values("www-authenticate")
            if not (answer := auth.answer_to(challenges, login.realm, login.user, login.password)):
                continue
            if session.has_worked or session.refusals < _MAX_REFUSALS:
                exchange = self._fetch_authorised(request, login, answer(method, url))
            if exchange.objection:
                continue
            if exchange.response.status != 401:
                session.answers[url.origin], session.has_worked = answer, True
                break
            self._refused(session, "was refused with status 401")
            exchange.response.notes.append(LOGIN_FAILED_NOTE)
        return exchange

    def _fetch_authorised(self, request: Request, login: Login, authorization: str) -> Exchange:
        of_form = request.trust
        request.secret_headers = {"Authorization": authorization}
        request.trust = trust.of_login(login).narrowed(of_form)
        try:
            return self._fetcher.fetch(request)
        finally:
            request.secret_headers, request.trust = {}, of_form

    def _log_in(self, queue: WorkQueue, original: Request, session: _Session) -> None:
        """Send the form. If it never answers, give up after a few tries and crawl without the login."""
        try:
            self._send_form(queue, original, session)
        except Untrusted as untrusted:
            session.is_sent, session.objection = True, untrusted.flaw
            self._refused(session, f"was not sent: {untrusted.cause}")
        except FetchError as failure:
            session.failures += 1
            if session.failures < _MAX_REFUSALS:
                raise
            session.is_sent = True
            self._refused(session, f"failed: {failure.cause}")

    def _send_form(self, queue: WorkQueue, original: Request, session: _Session) -> None:
        login = _usable(session.login)
        target, fields = login.url, dict[str, str]()
        if login.page:
            page = self._follow(queue, original, login, login.page)
            action, fields = forms.login_form(page.url.href, page.response.headers, page.response.payload())
            # The page chooses the path, but never which server gets the password.
            target = target or (action if action and _is_same_server(action, login.page) else login.page)
        session.target = target
        body = urlencode(fields | login.fields)
        cookies_before = _cookies_of(original.item)
        if login.method == "get":
            exchange = self._follow(queue, original, login, f"{target}{'&' if '?' in target else '?'}{body}")
        else:
            exchange = self._follow(queue, original, login, target, body.encode())
        session.is_sent = True
        has_moved_on = not _is_same_page(exchange.url.href, target) and not _is_the_form(exchange.url.href, login)
        looks_accepted = has_moved_on and _cookies_of(original.item) != cookies_before
        session.shows_form_to_members = looks_accepted and _holds_the_form(exchange, session)
        if exchange.response.status >= 400:
            self._refused(session, f"was refused with status {exchange.response.status}")

    def _follow(
        self, queue: WorkQueue, original: Request, login: Login, href: str, body: bytes | None = None
    ) -> Exchange:
        """Follow redirects, which often set up the session. The body follows only a 307 or 308 to the same server."""
        for _ in range(_MAX_REDIRECTS + 1):
            item = self._sites.item_for(queue, original.item, urls.split(href))
            request = Request(item, original.stopping, {}, original.crawl_delay, _MAX_PAGE, body=body)
            # A redirect may repeat the query of a form that was sent by GET.
            request.has_secret_url = login.method == "get" and _holds_fields(href, login)
            if request.has_secret_url or body is not None:
                request.trust = trust.of_login(login)
            without_form = [other for other in self._of(item.url) if not other.login.is_form]
            exchange = self._fetch_with_challenge(request, without_form)
            if not (href := _location(exchange)):
                break
            if exchange.response.status not in (307, 308) or not _is_same_server(href, item.url.href):
                body = None
        return exchange

    @staticmethod
    def _refused(session: _Session, how: str) -> None:
        if not session.refusals:
            log.warning("the login for %s %s", session.login.host, how)
        session.refusals += 1


def _holds_fields(href: str, login: Login) -> bool:
    return bool(login.fields) and login.fields.items() <= set(parse_qsl(href.partition("?")[2], keep_blank_values=True))


def _may_have_needed_secrets(exchange: Exchange) -> bool:
    """A site with TLS has many http:// links that only redirect, or that lead to files which anyone may have."""
    if exchange.objection != trust.NO_TLS:
        return True
    status = exchange.response.status
    if 300 <= status < 400:
        return _looks_like_login_url(_location(exchange))
    return status in (401, 403) or (status < 300 and responses.is_page(exchange.response))


def _looks_like_login_url(href: str) -> bool:
    return _LOGS_IN.search(href.partition("?")[0]) is not None


def _note_objection(exchange: Exchange, flaw: trust.Flaw) -> None:
    """The fingerprint is noted too, since the operators of a fleet may never see a worker's warning."""
    notes = exchange.response.notes
    notes += [note for note in (LOGIN_FAILED_NOTE, f"not-trusted:{flaw.certificate or flaw.note}") if note not in notes]


def _location(exchange: Exchange) -> str:
    response = exchange.response
    found = extract.extract(exchange.url.href, response.status, response.headers, (), extract.Options())
    href = next((link.url for link in found.links if link.context == "Location"), "")
    return href if urls.is_fetchable(href) else ""


def _turns_away(exchange: Exchange, session: _Session) -> bool:
    """Whether the answer looks like an expired session's: a 401 or 403, a redirect to the form, or the form."""
    response, href = exchange.response, exchange.url.href
    if response.status >= 400 or _is_the_form(href, session.login):
        return response.status in (401, 403)
    if response.status >= 300:
        return _is_the_form(_location(exchange), session.login)
    return not session.shows_form_to_members and _holds_the_form(exchange, session)


def _cookies_of(item: WorkItem) -> str | None:
    cookies = item.host.cookie_domain.cookies
    return cookies.header_for(item.url.without_route) if cookies else None


def _holds_the_form(exchange: Exchange, session: _Session) -> bool:
    response, href = exchange.response, exchange.url.href
    if not responses.is_page(response):
        return False
    action = forms.login_form(href, response.headers, response.payload())[0]
    return action is not None and (_is_same_page(action, session.target) or _is_the_form(action, session.login))


def _is_the_form(href: str, login: Login) -> bool:
    is_own = any(_is_same_page(href, place) for place in (login.page, login.url) if place)
    return is_own or _looks_like_login_url(href)


def _is_same_page(href: str, form: str) -> bool:
    """Where one script serves a whole site, a parameter such as `title=Special:UserLogin` tells its form apart."""
    (place, _, query), (own_place, _, own_query) = href.partition("?"), form.partition("?")
    marks = {pair for pair in parse_qsl(own_query) if _NAMES_THE_FORM.search(pair[1])}
    return place == own_place and (not marks or not marks.isdisjoint(parse_qsl(query)))


def _usable(login: Login) -> Login:
    try:
        return secrets.usable(login)
    except InputError as error:
        raise PauseJob(str(error)) from None


def _is_same_server(href: str, source: str) -> bool:
    """Whether `href` has the origin of `source`, or that origin with TLS."""
    origin = urls.split(source).origin
    return urls.split(href).origin in (origin, origin.replace("http://", "https://", 1))
