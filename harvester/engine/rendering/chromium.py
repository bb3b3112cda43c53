"""Pages in the built-in browser: what goes in, how its requests are judged, and what is kept of it."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

import gevent
from gevent.pool import Group

from harvester import urls
from harvester.browser.chromium import BrowserRequest, ChromiumSettings, PageSettings, Rendered, Reply
from harvester.engine.rendering.browsers import Browsers, BrowsersOnDemand, Unavailable
from harvester.engine.rendering.renderer import SENT, Renderer
from harvester.engine.rendering.subrequests import QueueElsewhere, Subrequests
from harvester.engine.state import requester
from harvester.engine.state.concurrency import Event, QueueReleased, in_thread
from harvester.engine.state.crawl_url import CrawlUrl
from harvester.engine.state.results import Result
from harvester.engine.state.work_queues import WorkItem
from harvester.errors import HarvesterError
from harvester.extract import NEEDS_BROWSER, extract
from harvester.extract.content import snapshots
from harvester.extract.decoding.media import SNIFF_BYTES
from harvester.extract.manifests import narrowing
from harvester.fetch.client import user_agent
from harvester.fetch.cookies import Cookies
from harvester.fetch.spool import Spool
from harvester.fetch.wire import Response
from harvester.policy.browsing.shells import ShellLearner
from harvester.policy.scheduling import lease_policy
from harvester.policy.scope import page_requests
from harvester.template.model import Template
from harvester.urls import hops
from harvester.urls.domains import registered_domain
from harvester_db.model import Candidate, PendingUrl, Trail

if TYPE_CHECKING:
    from harvester.engine.crawler import Crawler

_DEADLOCK = 3.0  # Two shifts that have waited so long for each other's queues are taken to be stuck.
NOTHING_TO_GAIN = "browser:nothing-to-gain"
_MANIFEST = re.compile(rb"#EXTM3U|[<:]MPD\s")
_DOM_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/html; charset=utf-8\r\n\r\n"


class Chromium(Renderer):
    """Renders pages in the built-in browser, every request of which the crawler answers."""

    is_in_use = True

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        template = crawler.context.template
        settings = _settings(template)
        self._browsers = Browsers(settings) if template.needs_chromium else BrowsersOnDemand(settings, crawler.env)
        per_page = lease_policy.GUEST_QUEUES_PER_PAGE if crawler.lease.is_guest else lease_policy.QUEUES_PER_PAGE
        self.most_queues = per_page * template.browser.pages
        self._shells = ShellLearner()
        self._pages: set[_Page] = set()
        self._subrequests = Subrequests(crawler, self._ending)
        self._renders = Group()

    def watch(self, uri: CrawlUrl) -> None:
        self._subrequests.watch(uri)

    def asking(self, request: requester.Request) -> None:
        self._subrequests.asking(request)

    def fetched(self, uri: CrawlUrl) -> None:
        self._subrequests.fetched(uri)

    def hops_of(self, item: WorkItem) -> str:
        """A page's links are queued once it is rendered. Meanwhile, a guess from its scripts may get to one first."""
        if item.pending.hops.endswith(hops.GUESS):
            for page in self._pages:
                if (link := page.plain.get(item.url.href)) and link.hop == hops.LINK and not link.nofollow:
                    return hops.extended(page.hops, hops.LINK)
        return item.pending.hops

    def committed(self) -> None:
        self._subrequests.dispatch()
        if not self._renders:
            self._browsers.rest()
        elif self._subrequests.blocked_for > _DEADLOCK:
            # The younger lease gives up its pages, which stay pending. The oldest never does, so one always gets on.
            for page in self._pages:
                if page.queue.wanted_by and page.queue.wanted_by < self._crawler.lease.id:
                    page.given_up.set()

    def close(self) -> None:
        self.end(False)
        self._renders.join()
        self._browsers.close()

    def render(self, uri: CrawlUrl) -> bool:
        item, result = uri.item, uri.result
        is_on_demand = item.template.browser.enabled is not True
        if is_on_demand and not self._shells.is_worth_rendering(item.url.href):
            result.notes = [NOTHING_TO_GAIN if note == NEEDS_BROWSER else note for note in result.notes]
            return True
        self._pages.add(page := _Page(self._subrequests, uri))
        try:
            rendered = self._rendered(item, page)
        except Unavailable:
            return True
        finally:
            self._pages.remove(page)
        # A script that sets a cookie and reloads is a gate, and the page is behind it.
        is_gate = self._keep_cookies(uri, rendered) and item.url.without_route in rendered.held
        if (is_gate or rendered.was_consent_gate) and not item.pending.tries:
            return False
        uri.was_consent_gate = rendered.was_consent_gate
        found = in_thread(rendered.links, self._crawler.context.extraction(item.template))
        known = {(link.url, link.hop) for link in result.links}
        new = {(link.url, link.hop): link for link in (*page.embeds.values(), *found.links)}
        added = [link for pair, link in new.items() if pair not in known]
        uri.found_by_browser = by_browser = {link.url for link in added} - page.plain.keys()
        result.links, result.screenshot = [*result.links, *added], rendered.screenshot
        result.notes = list(dict.fromkeys((*result.notes, SENT, *rendered.notes, *page.notes, *found.notes)))
        is_whole = rendered.documents and not any(note.startswith("browser:") for note in result.notes)
        if is_on_demand and is_whole:
            self._shells.learn(item.url.href, by_browser | page.sent)
        if rendered.documents:
            # The shells of a single-page application are all alike, but its pages are not.
            result.is_doubtful = False
            result.notes = [note for note in result.notes if note != NEEDS_BROWSER]
            uri.content = dom = Response(Spool(self._crawler.env.folder))
            dom.feed(_DOM_HEAD + "".join(document.html for document in rendered.documents).encode(errors="replace"))
            dom.cut("disconnect")
            # Frames come after the page's own document. They are captures too, and access rules may hide them.
            if urls.split((own := rendered.documents[0]).url).origin == item.url.origin:
                result.dom = in_thread(snapshots.snapshot, own.html, own.url)
        return True

    def _rendered(self, item: WorkItem, page: _Page) -> Rendered:
        context, domain = self._crawler.context, item.host.cookie_domain
        has_login = domain.name in context.logged_in
        # The jar does not know which of a login's cookies are HttpOnly, and a script must not get at those.
        cookies = domain.cookies.listed() if domain.cookies and not has_login else []

        def render() -> Rendered | Exception:
            try:
                return self._browsers.get().render(item.url.href, page.answer, cookies, page.settings)
            except Exception as error:  # gevent would print an error that escaped.
                return self._browsers.failed(error) if type(error) is HarvesterError and not page.has_asked else error

        outcome: object = None
        if not self._ending.is_set():
            task = self._renders.spawn(render)
            try:
                gevent.wait(list[Any]([task, self._ending, page.given_up]), count=1)
                outcome = task.value
            finally:
                task.kill(block=False)
        if isinstance(outcome, Exception) and not isinstance(outcome, QueueReleased):
            raise outcome
        if isinstance(outcome, Rendered) and not self._ending.is_set():
            return outcome
        if self._is_final:
            return Rendered(notes=["browser:job-ended"])
        raise QueueReleased

    def _keep_cookies(self, uri: CrawlUrl, rendered: Rendered) -> bool:
        """Keep the cookies that scripts have set for the page's own site, and return whether there were any."""
        domain = uri.host.cookie_domain
        if uri.exchange.objection and domain.name in self._crawler.context.logged_in:
            return False  # The page may be an impostor's, whose cookies must not join the login's.
        own = [cookie for cookie in rendered.cookies if registered_domain(cookie.host) == domain.name]
        if not own or not (self._crawler.context.template.http.cookies or domain.is_secret):
            return False
        domain.cookies = domain.cookies or Cookies()
        for cookie in own:
            domain.cookies.add(cookie)
        domain.cookies.accept(uri.url.without_route, [])  # This applies the jar's limits.
        self._crawler.buffer.domains.add(domain)
        return True


class _Page:
    """Answers the requests of one page."""

    def __init__(self, subrequests: Subrequests, uri: CrawlUrl) -> None:
        self.has_asked = False
        self.settings = _page_settings(uri)
        self.given_up, self.hops = Event(), uri.pending.hops
        self.notes: list[str] = []
        self.sent: set[str] = set()  # These stand for its requests other than GET.
        self.embeds: dict[str, hops.Link] = {}
        self.plain: dict[str, hops.Link] = {}  # These links were found without a browser. Guesses are left out.
        for link in uri.result.links:
            if link.hop in (hops.LINK, hops.EMBED) and (link.hop == hops.LINK or link.url not in self.plain):
                self.plain[link.url] = link
        self._crawler, self._subrequests = uri.crawler, subrequests
        self.queue, self._item, self._response = uri.queue, uri.item, uri.content
        self._redirects: dict[str, tuple[PendingUrl, bool]] = {}  # The flag says that the URL set a cookie.
        self._unserved: set[bytes] = set()

    def answer(self, request: BrowserRequest) -> Reply | None:
        self.has_asked = True
        if request.method == "GET" and request.url == self._item.url.without_route:
            return Reply(self._response.status, self._response.headers, self._response.payload())
        candidates = self._candidates(request)
        candidate = candidates[-1]
        if candidate.key in self._unserved:
            return None
        # Sound and video lead to no further URLs, and would keep the page and its domain waiting.
        if candidate.refusal or (request.kind == "media" and request.method == "GET"):
            self._unserved.add(candidate.key)
            self._crawler.buffer.add(Result(self._item.pending, candidates=[candidate]))
            return None
        if request.method != "GET":
            self.sent.add(candidate.key.hex())
        try:
            served = self._subrequests.serve(self.queue, self._item, candidates, request)
        except QueueElsewhere:
            served, self.notes = None, ["browser:timeout"]
        if not served:
            self._unserved.add(candidate.key)
            return None
        url_id, head, body = served
        if 300 <= head.status < 400:
            trail = candidate.trail if request.method == "GET" else Trail.FOUND_BY_BROWSER
            source = self._item.pending._replace(id=url_id, url=request.url, hops=candidate.hops, trail=trail)
            self._redirects[request.url] = source, bool(head.header("set-cookie"))
        if request.kind in ("xhr", "fetch") and (manifest := self._narrowed(request.url, body)):
            return Reply(head.status, [field for field in head.headers if field[0] != "content-encoding"], manifest)
        return Reply(head.status, head.headers, body.payload())

    def _narrowed(self, href: str, response: Response) -> bytes | None:
        """Show a player only the rendition that is archived, as replay will. Any other would be archived as well."""
        if not _MANIFEST.search(response.decoded(SNIFF_BYTES).content):
            return None
        context = self._crawler.context
        options = context.extraction(context.link_judge.overlays.of(urls.split(href)))
        found = in_thread(extract, href, response.status, response.headers, response.payload, options)
        content, note = response.decoded(narrowing.MAX_SIZE)
        return in_thread(narrowing.narrowed, content, found.replay_limits) if found.replay_limits and not note else None

    def _candidates(self, request: BrowserRequest) -> list[Candidate]:
        """Return a candidate for each way to the URL. The request's own is last, since the first wins a tie."""
        context, source, queue = self._crawler.context, self._item.pending, self.queue.name
        link_judge, plain, candidates = context.link_judge, self.plain.get(request.url), []
        link = hops.Link(request.url, hops.EMBED, page_requests.context_of(request.kind))
        if redirect := self._redirects.get(request.redirected_from or ""):
            own = link_judge.of_redirect(redirect[0], queue, request.url, redirect[1])[0]
        else:
            own = link_judge.of_request(source, queue, link)._replace(trail=None if plain else Trail.FOUND_BY_BROWSER)
        is_foreign = page_requests.uses_foreign_login(urls.split(request.url), self._item.url, context.logged_in)
        own = page_requests.judged(own, request.method, request.body, request.headers.get("Accept", ""), is_foreign)
        if request.method == "GET" and not redirect and not own.refusal:
            self.embeds.setdefault(request.url, link)
            # A link that is fetched ahead of the click is still a page, to be rendered when its queue reaches it.
            if plain and plain.hop == hops.LINK and not plain.nofollow:
                candidates.append(link_judge.of_request(source, queue, plain))
        return [*candidates, own]


def _page_settings(uri: CrawlUrl) -> PageSettings:
    context, origin = uri.crawler.context, uri.url.origin
    # A page that came over failed TLS may be an impostor's.
    storage = None if uri.exchange.objection else context.saved_storage.get(origin)
    return PageSettings(
        # Any page may have a frame of a site that the job is signed in to.
        is_signed_in=bool(context.logged_in) or context.secret_headers.are_set,
        steps=[step.model_dump(exclude_none=True) for step in uri.template.browser.steps],
        storage={origin: storage} if storage else None,
    )


def _settings(template: Template) -> ChromiumSettings:
    own = template.browser
    alike = own.model_dump(exclude={"enabled", "hops", "resource_delay", "settle", "steps", "umbra", "umbra_wait"})
    return ChromiumSettings(**alike, quiet=own.settle, user_agent=user_agent(template.http))
