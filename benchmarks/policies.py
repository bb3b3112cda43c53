"""What each selection policy has captured of real sites when a fifth of them has been fetched.

The pages that count are chosen from the files on disk, with none of the crawler's code.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from html.parser import HTMLParser
from statistics import mean
from urllib.parse import urldefrag, urljoin

from benchmarks import running, sites
from benchmarks.server import Server

POLICIES = ("breadth-first", "depth-first", "opic", "pagerank", "longest-queue")
BUDGET, TOP, TOPICS = 0.2, 0.1, 4

_DAMPING, _ROUNDS = 0.85, 60


class Page(HTMLParser):
    def __init__(self, url: str, markup: str) -> None:
        super().__init__()
        self.url, self.links, self.parent = url, set[str](), ""
        title = re.search(r"<title[^>]*>(?:Chapter|Part|Appendix)?([^<&]*)", markup)
        self.title = re.sub(r"^\s*\w+\.\s|—.*", "", title[1]).strip() if title else ""
        self.feed(markup)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        values = {name: value or "" for name, value in attrs}
        target = urldefrag(urljoin(self.url, values.get("href", ""))).url
        if tag == "a" and target != self.url:
            self.links.add(target)
        if not self.parent and (values.get("rel") == "up" or values.get("accesskey", "").lower() == "u"):
            self.parent = target


def read(host: str, site: sites.Site) -> dict[str, Page]:
    """The pages that links lead to from the front page, which comes first."""
    origin, pages = f"http://{host}", {}
    line = [f"{origin}/index.html"]
    for url in line:
        if url not in pages and (found := site(host, url.removeprefix(origin))) and found[0] == "text/html":
            pages[url] = Page(url, found[1].decode())
            line += sorted(link for link in pages[url].links if link.startswith(f"{origin}/") and link not in pages)
    return pages


def top_ranked(pages: Mapping[str, Page]) -> set[str]:
    links = {url: sorted(page.links & pages.keys()) or [*pages] for url, page in pages.items()}
    ranks = dict.fromkeys(pages, 1 / len(pages))
    for _ in range(_ROUNDS):
        before, ranks = ranks, dict.fromkeys(pages, (1 - _DAMPING) / len(pages))
        for url, targets in links.items():
            for target in targets:
                ranks[target] += _DAMPING * before[url] / len(targets)
    return set(sorted(pages, key=ranks.__getitem__, reverse=True)[: round(TOP * len(pages))])


def topics(pages: Mapping[str, Page]) -> dict[str, set[str]]:
    """The titles and pages of the largest chapters of up to a tenth of it, by the manual's own "Up" links."""
    sizes = Counter(page.parent for page in pages.values() if page.parent in pages)
    chapters = [url for url, size in sizes.most_common() if size <= TOP * len(pages) and pages[url].parent]
    return {
        pages[chapter].title: {url for url, page in pages.items() if page.parent == chapter}
        for chapter in chapters[:TOPICS]
    }


def fetched(web: Server, hosts: Iterable[str], *settings: str) -> set[str]:
    """With one connection, so that hosts must compete for it."""
    seeds = (f"http://{host}/index.html" for host in hosts)
    options = [part for setting in (*settings, "politeness.connections=1") for part in ("--set", setting)]
    with running.scratch() as folder:
        running.crawl(folder, *seeds, "--proxy", web.origins[0], "--workers", 1, *options)
    return {hit.url for hit in web.hits() if hit.found}


def share(wanted: set[str], got: set[str]) -> float:
    return len(wanted & got) / len(wanted)


def policies() -> Iterator[str]:
    """Three real sites under each selection policy, with a budget of a fifth."""
    hosts = {f"{package.replace('.', '')}.test": sites.folder(sites.manual(package)) for package in sites.MANUALS}
    manuals = {host: read(host, site) for host, site in hosts.items()}
    tops = {host: top_ranked(pages) for host, pages in manuals.items()}
    with Server(lambda host, path: hosts[host](host, path) if host in hosts else None) as web:
        sizes = {host: len(fetched(web, [host])) for host in hosts}
        yield "; ".join(f"{host}: {len(manuals[host])} pages, {sizes[host]} URLs" for host in hosts)

        def on_budget(some: Collection[str], *settings: str) -> set[str]:
            return fetched(web, some, f"limits.objects={round(BUDGET * sum(sizes[host] for host in some))}", *settings)

        for policy in POLICIES:
            setting = f"frontier.policy={policy}"
            alone = ", ".join(f"{share(tops[host], on_budget([host], setting)):.0%}" for host in hosts)
            together = share(set[str]().union(*tops.values()), on_budget(hosts, setting))
            yield f"{policy}: {alone} of the top tenth; all at once {together:.0%}"
        for host, pages in manuals.items():
            chapters, plain = topics(pages), on_budget([host])
            focused = [
                share(wanted, on_budget([host], "frontier.policy=focused", f"frontier.query={title}"))
                for title, wanted in chapters.items()
            ]
            listed = ", ".join(f"{title} {part:.0%}" for title, part in zip(chapters, focused, strict=True))
            usual = mean(share(wanted, plain) for wanted in chapters.values())
            yield f"focused, {host}: {mean(focused):.0%} of a chapter ({listed}); breadth-first {usual:.0%}"
