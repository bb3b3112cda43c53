"""`harvester crawl --browser`, on sites whose text, images and links are all put there by script."""

from __future__ import annotations

import contextlib
import json
import os
import threading
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks import audit, running, sites
from benchmarks.running import scratch
from benchmarks.server import Server

PAGES, IMAGES, LATENCY = 7, 8, 0.05

_PROBES = 2
_SHELL = b"<!doctype html><link rel=stylesheet href=/app.css><body><script src=/app.js></script>"
_SCRIPT = b"""fetch('/api' + location.pathname).then((answer) => answer.json()).then((page) => {
  const add = (tag, fields) => document.body.append(Object.assign(document.createElement(tag), fields));
  for (const id of page.images) add('div', {innerHTML: page.text}), add('img', {loading: 'lazy', src: '/i/' + id});
  for (const id of page.links) add('a', {href: '/' + id, textContent: id});
})"""
_RESPONSIVE = "the same, with a style sheet that treats phones differently"
_IMAGE = "<svg xmlns='http://www.w3.org/2000/svg' width='300' height='200'><text y='20'>{}</text></svg>"


def browser() -> Iterator[str]:
    """Single-page applications that are 50 ms away: pages a minute, and the memory of one Chromium."""
    cases: tuple[tuple[str, int, float, list[str]], ...] = (
        ("4 sites, no delay, 1 Chromium", 4, 0, ["browser.pages=1"]),
        ("4 sites, no delay, 2 Chromiums", 4, 0, []),
        (_RESPONSIVE, 4, 0, []),
        ("1 site, a delay of 1 s", 1, 1, []),
    )
    for name, hosts, delay, settings in cases:
        with (
            Server(_application(name == _RESPONSIVE), hosts, LATENCY) as web,
            scratch() as folder,
            _sampling() as samples,
        ):
            options = [part for setting in settings for part in ("--set", setting)]
            seeds = running.write_seeds(folder, web.origins)
            cost = running.crawl(folder, "--seeds", seeds, "--browser", *options, delay=delay)
            pages = sites.tree_urls(web.origins, PAGES)
            images = (
                f"{origin}/i/{page}-{n}" for origin in web.origins for page in range(PAGES) for n in range(IMAGES)
            )
            audit.check(folder, {*pages, *images})
            hits = [hit.url for hit in web.hits()]
            # Pages that are all alike could be an outage's notice, so each site is probed as its queue ends.
            audit.need(len(hits) <= len(set(hits)) + _PROBES * hosts, "a URL was fetched twice")
        memory = f"{median(samples):.0f} MB a Chromium, at most {max(samples):.0f} MB"
        yield f"{name}: {60 * len(pages) / cost.seconds:.0f} pages a minute; {memory}"


def _application(is_responsive: bool) -> sites.Site:
    texts = sites.short_pages()
    style = b"img {height: 200px}" + (b"@media (max-width: 600px) {img {height: 100px}}" if is_responsive else b"")

    def answer(host: str, path: str) -> tuple[str, bytes] | None:
        kind, _, name = path.rpartition("/")
        if kind == "/i":
            return "image/svg+xml", _IMAGE.format(name).encode()
        if not name.isdigit():
            return {"app.js": ("text/javascript", _SCRIPT), "app.css": ("text/css", style)}.get(name)
        if not kind:
            return "text/html", _SHELL
        links = [child for child in (2 * int(name) + 1, 2 * int(name) + 2) if child < PAGES]
        page = {"text": texts[int(name)].decode(), "images": [f"{name}-{n}" for n in range(IMAGES)], "links": links}
        return "application/json", json.dumps(page).encode()

    return answer


@contextlib.contextmanager
def _sampling() -> Iterator[list[float]]:
    samples, over = list[float](), threading.Event()

    def sample() -> None:
        while not over.wait(1):
            samples.extend(_megabytes_of_browsers())

    (thread := threading.Thread(target=sample)).start()
    try:
        yield samples
    finally:
        over.set()
        thread.join()


def _megabytes_of_browsers() -> list[float]:
    """Of each driver below this process, with its Playwright and its Chromium. Shared pages are shared out (PSS)."""
    children: dict[int, list[int]] = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            children.setdefault(int(stat.read_text().rpartition(")")[2].split()[1]), []).append(int(stat.parent.name))

    def family(pid: int) -> list[int]:
        return [pid, *(member for child in children.get(pid, ()) for member in family(child))]

    def read(pid: int, name: str) -> str:
        try:
            return Path(f"/proc/{pid}/{name}").read_text(errors="replace")
        except OSError:
            return ""

    def kilobytes(pid: int) -> int:
        return sum(int(line.split()[1]) for line in read(pid, "smaps_rollup").splitlines() if line.startswith("Pss:"))

    drivers = (pid for pid in family(os.getpid()) if "chromium.driver" in read(pid, "cmdline"))
    return [sum(map(kilobytes, family(pid))) / 1024 for pid in drivers]
