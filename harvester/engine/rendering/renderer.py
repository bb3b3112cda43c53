"""The steps by which a browser takes part in a crawl, and what they ask of it. It may be Chromium or Umbra."""

from __future__ import annotations

import functools
import re
from typing import TYPE_CHECKING

from harvester.engine.network import retries
from harvester.engine.state.concurrency import Event
from harvester.engine.state.crawl_url import CrawlUrl
from harvester.engine.state.open_batch import OpenBatch
from harvester.engine.state.requester import Request
from harvester.engine.state.results import Result
from harvester.engine.state.work_queues import WorkItem
from harvester.extract import NEEDS_BROWSER, media_type
from harvester.extract.decoding import media
from harvester.policy.scheduling import lease_policy
from harvester.urls import hops
from harvester.urls.patterns import Patterns
from harvester_db.crawl import handovers
from harvester_db.model import CHALLENGE_NOTE, Job, Trail, UrlState

if TYPE_CHECKING:
    from harvester.engine.crawler import Crawler

# These are Heritrix's words, which operators search their crawl logs for.
SENT, RECEIVED = "sentToAMQP", "receivedFromAMQP"
MAX_REPLY = 32_000_000  # A browser is given no more of a response than this.
_FILE_ENDING = re.compile(r"\.(?:ico|png|jpe?g|gif|svg|webp|css|m?js|json|map|webmanifest|woff2?|ttf|xml|txt)$")


class Renderer:
    """What the steps below ask of a browser. This base class is the renderer of a job that has none."""

    most_queues = lease_policy.MAX_QUEUES
    is_in_use = False  # Pages go to a browser, whose requests cannot wait long for a commit.
    withheld: Result | None = None  # This is being kept out of the commits.

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._ending = Event()
        self._is_final = False

    def watch(self, uri: CrawlUrl) -> None:
        """Note that the URL has entered the pipeline."""

    def asking(self, request: Request) -> None:
        """Note that its request is about to be sent."""

    def fetched(self, uri: CrawlUrl) -> None:
        """Note that its response has come."""

    def hops_of(self, item: WorkItem) -> str:
        """Return the hop path that decides whether the page is rendered."""
        return item.pending.hops

    def hand_over(self, uri: CrawlUrl) -> Result | None:
        """Put the page off, if it is for another worker to render."""
        return None

    def render(self, uri: CrawlUrl) -> bool:
        """Add the page's links and notes to its result, or return False if it must be fetched again."""
        return True

    def to_commit(self, results: list[Result], job: Job) -> list[Result]:
        """Choose the results that may be committed now."""
        return results

    def committed(self) -> None:
        """Act between two commits, when all earlier results are in the database. This may raise PauseJob."""

    def expects_more(self, job: Job) -> bool:
        """Whether URLs may yet come, even if none is pending."""
        return False

    def end(self, is_final: bool) -> None:
        """Stop rendering. With `is_final` the job ends too, so a page is better kept as it is than left for later."""
        self._is_final |= is_final
        self._ending.set()

    def finish(self, job: Job) -> None:
        """Tidy up after the last commit."""

    def close(self) -> None:
        """Free the browser."""


def renderer_for(crawler: Crawler, job: Job) -> Renderer:
    """The browsers are imported only here, so that other jobs pay nothing for them."""
    if crawler.context.template.needs_chromium or crawler.lease.is_guest:
        from harvester.engine.rendering.chromium import Chromium

        return Chromium(crawler)
    if crawler.context.template.renders:
        from harvester.engine.rendering.umbra import RemoteUmbra

        return RemoteUmbra(crawler, job)
    if crawler.context.may_render:
        from harvester.engine.rendering.on_demand import OnDemand

        return OnDemand(crawler)
    return Renderer(crawler)


def watch_url(uri: CrawlUrl) -> None:
    """Let a page that needs this URL wait for this fetch, rather than make one of its own."""
    uri.crawler.renderer.watch(uri)


def refuse_if_page_has_gone(uri: CrawlUrl) -> Result | None:
    """A POST's body goes with its page. The row is opened again when a page next makes the request."""
    if uri.pending.trail and Trail(uri.pending.trail).is_not_get:
        return uri.passed_over(UrlState.REFUSED, "page-has-gone")
    return None


def share_request(uri: CrawlUrl) -> None:
    """Let a page that needs this URL take its request over, if that has not been sent yet."""
    uri.crawler.renderer.asking(uri.request)


def let_others_read_links(uri: CrawlUrl) -> None:
    """In a job that renders, no flood of links keeps its turn, since a page waits for URLs that may need one."""
    if uri.crawler.context.template.renders:
        uri.turn.end()


@retries.may_fail
def render_page(uri: CrawlUrl) -> Result | None:
    """Render the page. It stays pending meanwhile, so a crash cannot cost its links."""
    renderer, result = uri.crawler.renderer, uri.result
    renderer.fetched(uri)
    if uri.exchange.method != "GET":
        # Only the page knows by which method it follows a redirect.
        result.links = [link for link in result.links if link.hop != hops.REDIRECT]
        return None
    # To run a challenge's script unasked would be to get round the site's refusal.
    is_shell = NEEDS_BROWSER in result.notes and CHALLENGE_NOTE not in result.notes
    if (uri.template.browser.enabled is True or is_shell) and _is_wanted(uri):
        uri.queue.plain_pages = 0
        uri.turn.end()  # The page will wait for other URLs, which may need its turn.
        if handed := renderer.hand_over(uri):
            return handed
        return None if renderer.render(uri) else uri.put_off("asked to reload", spends_try=True)
    if is_shell and (uri.item.requester.is_part_of_page or _is_no_page(uri)):
        result.notes.remove(NEEDS_BROWSER)  # Nothing is lacking. A frame is rendered as part of its page.
    elif uri.crawler.lease.is_guest and _is_wanted(uri):
        uri.queue.plain_pages += 1
        if uri.queue.plain_pages >= lease_policy.PLAIN_PAGES:
            uri.queue.close()
    return None


def mark_links_found_by_browser(uri: CrawlUrl) -> None:
    if uri.found_by_browser:
        uri.result.candidates = [
            found._replace(trail=Trail.FOUND_BY_BROWSER) if found.url in uri.found_by_browser else found
            for found in uri.result.candidates
        ]


def withhold_results(batch: OpenBatch) -> None:
    """Let the renderer keep a result, and its queue, out of this commit."""
    renderer = batch.crawler.renderer
    batch.results = renderer.to_commit(batch.results, batch.crawler.leased.job)
    if withheld := renderer.withheld:
        batch.released = [queue for queue in batch.released if queue.id != withheld.source.queue_id]


def give_back_wanted_queues(batch: OpenBatch) -> None:
    """Close the queues that another shift needs for a page's requests."""
    crawler, leased = batch.crawler, batch.crawler.leased
    if batch.has_polled and leased.job.leases > 1 and leased.by_name and crawler.context.may_render:
        wanted = crawler.env.run_query(handovers.wanted, crawler.lease)
        for queue in leased.by_name.values() if wanted else ():
            queue.wanted_by = wanted.get(queue.id)
            if queue.wanted_by:
                queue.close()


def take_new_requests(batch: OpenBatch) -> None:
    """Turn what the rendered pages have asked for into URLs of the job."""
    batch.crawler.renderer.committed()


def _is_wanted(uri: CrawlUrl) -> bool:
    item, response = uri.item, uri.content
    settings, hop_path = item.template.browser, uri.crawler.renderer.hops_of(item)
    if not settings.enabled or response.is_ftp or not 200 <= response.status < 300 or not response.payload_size:
        return False
    if (item.pending.via or "").startswith(f"{item.url.href}#"):
        hop_path = hop_path.removesuffix(hops.EMBED)  # The document of a route is the app's front page too.
    elif hop_path.endswith(hops.EMBED) and not item.requester.is_part_of_page and _is_own_empty_page(uri):
        # Other sites' frames are left, since an advert or a player would start a Chromium for nearly any site.
        hop_path = hop_path.rstrip(hops.EMBED)
    elif hop_path.endswith(hops.GUESS) and _may_be_route(uri):
        hop_path = hop_path.rstrip(hops.GUESS + hops.EMBED) + hops.LINK
    # A redirect is no page. What it leads to takes its place.
    pattern = _compiled(settings.hops)
    if all(pattern.first_match(path) is None for path in (hop_path, hop_path.rstrip(hops.REDIRECT))):
        return False
    if (kind := media.format_of(media_type(response.header("content-type")))) != "undeclared":
        return kind in ("html", "xhtml")
    return media.looks_like_html(response.decoded(media.SNIFF_BYTES).content)


def _may_be_route(uri: CrawlUrl) -> bool:
    """Whether a guess has found a page of an app, whose bundle names its routes before any page links to them.

    A URL is fetched once, so it cannot wait for its link. Under a login, a route that nothing links to might act.
    """
    from harvester.policy.browsing.actions import is_named_as_action  # Most crawls never come this far.

    context = uri.crawler.context
    if context.logged_in or context.secret_headers.are_set:
        return False
    return _is_own_empty_page(uri) and not is_named_as_action("GET", uri.url.href)


def _is_own_empty_page(uri: CrawlUrl) -> bool:
    """Whether it is empty without a browser, and a link to it would have been followed."""
    if NEEDS_BROWSER not in uri.result.notes or _is_no_page(uri):
        return False
    link = hops.Link(uri.url.href, hops.LINK, "a/@href")
    return not uri.crawler.context.link_judge.of_request(uri.pending, uri.queue.name, link).refusal


def _is_no_page(uri: CrawlUrl) -> bool:
    """Whether an empty page is an advert's frame, or the shell that an app's server sends for a file that it lacks."""
    from harvester.policy.browsing.replaying import is_tracking  # Most crawls never come this far.

    is_advert = uri.pending.hops.endswith(hops.EMBED) and is_tracking(uri.url.href, "document")
    return is_advert or bool(_FILE_ENDING.search(uri.url.path))


@functools.lru_cache(maxsize=64)
def _compiled(pattern: str) -> Patterns:
    return Patterns([pattern])
