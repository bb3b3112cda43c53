"""`harvester crawl` against its peers, and against itself on other workloads."""

from __future__ import annotations

import itertools
import json
import random
import ssl
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import median

import trustme

from benchmarks import audit, running, sites
from benchmarks.running import Cost, scratch
from benchmarks.server import Hit, Server, addresses

HOSTS, PAGES, LATENCY = 200, 40, 0.05
URLS = HOSTS * PAGES
ROUNDS = 3


def middle(costs: Sequence[Cost]) -> Cost:
    return Cost._make(map(median, zip(*costs, strict=True)))


def broad_web(tls: ssl.SSLContext | None = None) -> Server:
    return Server(sites.tree(PAGES, 6, sites.real_pages()), HOSTS, LATENCY, tls)


def crawl_broadly(web: Server, *options: object, env: Mapping[str, str] | None = None) -> Cost:
    with scratch() as folder:
        seeds = running.write_seeds(folder, web.origins)
        cost = running.crawl(folder, "--seeds", seeds, "--workers", 2, *options, env=env)
        audit.check(folder, sites.tree_urls(web.origins, PAGES))
    return cost


def site() -> Iterator[str]:
    """Three real sites, against wget."""
    start, our_cpu, their_cpu = "http://manual.test/index.html", 0.0, 0.0
    for package in sites.MANUALS:
        ours, theirs = [], []
        with Server(sites.folder(sites.manual(package))) as web:
            for _ in range(ROUNDS):
                with scratch() as peer, scratch() as folder:
                    web.hits()
                    theirs.append(running.wget(peer, start, web.origins[0]))
                    wanted = {hit.url for hit in web.hits() if hit.found}
                    audit.check(peer, wanted, is_ours=False)
                    ours.append(running.crawl(folder, start, "--proxy", web.origins[0]))
                    audit.check(folder, wanted)
                    size = audit.size(folder) / audit.size(peer)
        cpu, peer_cpu = middle(ours).cpu, middle(theirs).cpu
        our_cpu, their_cpu = our_cpu + cpu, their_cpu + peer_cpu
        yield f"{package}: {len(wanted)} URLs, CPU {cpu:.2f} s, wget {peer_cpu:.2f} s; files {size:.2f}x wget's"
    yield f"{their_cpu / our_cpu:.2f}x wget's URLs per CPU second"


def broad() -> Iterator[str]:
    """200 hosts that are 50 ms away, with no delay, against Scrapy."""
    with broad_web() as web, scratch() as folder:
        peer = running.scrapy(folder, running.write_seeds(folder, web.origins))
        audit.check(folder, sites.tree_urls(web.origins, PAGES), is_ours=False)
        ours = middle([crawl_broadly(web) for _ in range(ROUNDS)])
    for name, cost in (("Harvester", ours), ("Scrapy", peer)):
        yield f"{name}: {URLS / cost.seconds:.0f} URLs/s, {1000 * cost.cpu / URLS:.2f} ms CPU per URL"
    yield f"{peer.seconds / ours.seconds:.1f}x Scrapy's rate"


def polite() -> Iterator[str]:
    """300 hosts with a delay of 1 s, against Scrapy."""
    with Server(sites.tree(20, 6, sites.real_pages()), 300, LATENCY) as web:
        for is_ours in (True, False):
            with scratch() as folder:
                seeds = running.write_seeds(folder, web.origins)
                if is_ours:
                    running.crawl(folder, "--seeds", seeds, delay=1)
                else:
                    running.scrapy(folder, seeds, delay=1)
                audit.check(folder, sites.tree_urls(web.origins, 20), is_ours)
            share, gap = _pace(web.hits(), delay=1)
            audit.need(gap >= 1 or not is_ours, f"a host was left alone for only {gap:.3f} s")
            yield f"{'Harvester' if is_ours else 'Scrapy'}: {share:.0%} of the rate allowed; shortest gap {gap:.3f} s"


def _pace(hits: Sequence[Hit], delay: float) -> tuple[float, float]:
    by_host = defaultdict[str, list[Hit]](list)
    for hit in hits:
        by_host[hit.url.split("/")[2]].append(hit)
    longest = max(map(len, by_host.values()))
    gaps = (
        later.asked_at - earlier.answered_at
        for of_host in by_host.values()
        for earlier, later in itertools.pairwise(of_host)
    )
    return (longest * (delay + LATENCY) - delay) / (hits[-1].answered_at - hits[0].asked_at), min(gaps)


def scale() -> Iterator[str]:
    """One endless site with 30 new links on each page, cut off at two sizes."""
    costs = []
    for size in (4000, 40_000):
        with Server(sites.tree(10**12, 30, sites.short_pages())) as web, scratch() as folder:
            costs.append(cost := running.crawl(folder, f"{web.origins[0]}/0", "--objects-per-domain", size))
            audit.need(len(audit.archived(folder)) == size, f"the crawl did not stop at {size} URLs")
        yield f"{size} URLs fetched, {30 * size} found: {cost.megabytes:.0f} MB, CPU {cost.cpu:.1f} s"
    yield f"{costs[1].megabytes / costs[0].megabytes:.2f}x the memory, {costs[1].cpu / costs[0].cpu:.1f}x the CPU"


def https() -> Iterator[str]:
    """The broad workload with and without TLS. Certificates are verified."""
    import certifi

    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(*addresses(HOSTS)).configure_cert(tls)
    with scratch() as folder, broad_web() as plain, broad_web(tls) as secure:
        bundle = folder / "authorities.pem"
        bundle.write_text(certifi.contents() + authority.cert_pem.bytes().decode())
        env = {"SSL_CERT_FILE": str(bundle)}
        rounds = [(crawl_broadly(plain), crawl_broadly(secure, env=env)) for _ in range(ROUNDS)]
    for name, costs in zip(("HTTP", "HTTPS"), zip(*rounds, strict=True), strict=True):
        yield f"{name}: {1000 * middle(costs).cpu / URLS:.2f} ms CPU per URL"


def traps() -> Iterator[str]:
    """The broad workload with and without 1,000 trap patterns."""
    chance = random.Random(1)
    shapes = (r".*/{}/.*\?{}=\d+.*", r"(?i).*[?&]{}=(day|week|{}).*", r"https?://(www\.)?{}\.dk/{}/.*", r".*{}.*{}.*")
    words = ("".join(chance.choices("abcdefghiklmnoprstuv", k=7)) for _ in itertools.count())
    patterns = [chance.choice(shapes).format(next(words), next(words)) for _ in range(1000)]
    with scratch() as folder, broad_web() as web:
        template = folder / "traps.toml"
        template.write_text(f"scope.traps = {json.dumps(patterns)}")
        rounds = [(crawl_broadly(web), crawl_broadly(web, "--template", template)) for _ in range(ROUNDS + 2)]
    without, with_them = (middle(costs) for costs in zip(*rounds, strict=True))
    yield f"{URLS / without.seconds:.0f} URLs/s without them, {URLS / with_them.seconds:.0f} with them"
    yield f"they cost {1 - without.seconds / with_them.seconds:.0%} of the rate"


def start() -> Iterator[str]:
    """`harvester --help`, and a crawl of one page."""
    with scratch() as folder:
        cost = middle([running.run(running.HARVESTER, "--help", cwd=folder) for _ in range(9)])
    yield f"--help: {cost.seconds:.2f} s"
    costs = []
    with Server(sites.tree(1, 1, [b""])) as web:
        for _ in range(9):
            with scratch() as folder:
                costs.append(running.crawl(folder, f"{web.origins[0]}/0"))
                audit.check(folder, sites.tree_urls(web.origins, 1))
    yield f"one page: {middle(costs).seconds:.2f} s, CPU {middle(costs).cpu:.2f} s"
