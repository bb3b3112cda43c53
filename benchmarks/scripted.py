"""Small sites built with today's frameworks: what a plain crawl has of what a browser asks for, and what it wastes."""

from __future__ import annotations

import os
import random
import re
import shutil
import subprocess
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks import audit, running, sites
from benchmarks.server import Server
from harvester.browser import chromium

HOME = "http://www.example.test"

_SOURCES = Path(__file__).with_name("frameworks")
_BUILDS = Path(__file__).parents[1] / ".tools" / "frameworks"
_NO_TELEMETRY = {"NEXT_TELEMETRY_DISABLED": "1", "NO_UPDATE_NOTIFIER": "1", "npm_config_update_notifier": "false"}
_HOSTS = ("www.example.test", "cdn.other.test")
# Next.js's router asks for these with a hash of its own state.
_ROUTER_DATA = re.compile(r"[?&]_rsc=")
# Some frameworks load less for a browser that says it is headless.
_READER = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/150.0.0.0 Safari/537.36"


class Sample(NamedTuple):
    source: str  # its folder in frameworks/
    pages: str  # what the browser opens; the first is the seed
    pictures: str  # These are drawn before the build.
    script: str = "build"  # in package.json


_NEXT = Sample(
    "next",
    "/ /menu/ /news/ /news/opening/ /news/sourdough/",
    "parts/shop.png parts/wheat.png parts/paper.png "
    + " ".join(f"public/photos/{name}.png" for name in ("rye", "buns", "cake", "loaf", "opening", "sourdough")),
)
SAMPLES = {
    "Vite": Sample(
        "vite",
        "/museum/ /museum/#/gallery /museum/#/tides",
        "src/pictures/logo.png src/pictures/paper.png src/ships/brig.png src/ships/ketch.png src/ships/sloop.png "
        "src/tables/tides.bin public/photos/quay.png public/photos/crane.png public/photos/dock.png",
    ),
    "Next.js, Turbopack": _NEXT,
    "Next.js, webpack": _NEXT._replace(script="build-with-webpack"),
    "MkDocs Material": Sample(
        "mkdocs", "/ /beds/soil/ /beds/seeds/", "docs/pictures/paper.png docs/pictures/plot.png docs/pictures/spade.png"
    ),
    "Docusaurus": Sample(
        "docusaurus",
        "/ /docs/ropes /docs/methods/changes /blog /blog/2026/05/01/peal /blog/tags/peals",
        "static/img/icon.png static/img/logo.png src/tower.png docs/rope.png blog/band.png",
    ),
    "docsify": Sample("docsify", "/ /#/bowline", "docs/bowline.png docs/favicon.ico"),
}


def scripted() -> Iterator[str]:
    """Sites built with Vite, Next.js and others: the share of a browser's requests that a plain crawl captures."""
    for name, sample in SAMPLES.items():
        pages = [HOME + path for path in sample.pages.split()]
        with Server(_served(built(sample))) as web, running.scratch() as folder:
            _browse(pages, web.origins[0])
            wanted = {hit.url for hit in web.hits() if hit.found}
            # Other hosts never answer here, and are not waited for.
            no_waits = ("--set", "http.retry_waits=[]", "--set", "http.patience=0")
            running.crawl(folder, "--proxy", web.origins[0], *no_waits, "--no-browser", pages[0])
            asked = [hit for hit in web.hits() if _is_own(hit.url) and not hit.url.endswith("/robots.txt")]
            missed = wanted - set(audit.archived(folder))
            logged = (line.split()[3] for line in (folder / "jobs/1/crawl.log").read_text().splitlines())
            elsewhere = {url for url in logged if url.startswith("http") and not _is_own(url)}
        files = {url for url in wanted if not _ROUTER_DATA.search(url)}
        wasted = [hit.url for hit in asked if not hit.found]
        yield (
            f"{name}: requests {_share(len(wanted - missed), len(wanted))}; "
            f"static files {_share(len(files - missed), len(files))}; "
            f"wasted {_share(len(wasted), len(asked))}; {len(elsewhere)} for other hosts"
        )
        for label, urls in (("missed", missed), ("wasted", wasted), ("other host", elsewhere)):
            yield from (f"  {label}: {url}" for url in sorted(urls))


def built(sample: Sample) -> Path:
    """Return the folder of the finished site. It is built again only if its sources have changed."""
    source = _SOURCES / sample.source
    files = sorted(path for path in source.rglob("*") if path.is_file())
    version = zlib.crc32(sample.pictures.encode() + b"".join(path.read_bytes() for path in files))
    site, work = _BUILDS / f"{sample.source}-{sample.script}-{version:08x}", _BUILDS / sample.source
    if site.is_dir():
        return site
    print(f"Building {site} ...", file=sys.stderr)
    shutil.rmtree(work, ignore_errors=True)
    shutil.copytree(source, work)
    for picture in sample.pictures.split():
        (work / picture).parent.mkdir(parents=True, exist_ok=True)
        (work / picture).write_bytes(_noise(picture))
    if (work / "package.json").exists():
        commands = [["npm", "install", "--ignore-scripts", "--no-audit", "--no-fund"], ["npm", "run", sample.script]]
    else:
        install = ["env/bin/pip", "install", "--requirement", "requirements.txt"]
        commands = [[sys.executable, "-m", "venv", "env"], install, ["env/bin/mkdocs", "build"]]
    for command in commands:
        subprocess.run(command, cwd=work, env=os.environ | _NO_TELEMETRY, stdout=sys.stderr, check=True)
    (work / "site").rename(site)
    shutil.rmtree(work)
    return site


def _noise(name: str) -> bytes:
    """Return a PNG that is too large for a bundler to inline, and unlike any other."""
    side, chance = 128, random.Random(name)
    header = 2 * side.to_bytes(4) + bytes([8, 0, 0, 0, 0])  # It has eight bits of grey.
    rows = b"".join(b"\0" + chance.randbytes(side) for _ in range(side))
    chunks = (b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND")
    return b"\x89PNG\r\n\x1a\n" + b"".join((len(c) - 4).to_bytes(4) + c + zlib.crc32(c).to_bytes(4) for c in chunks)


def _served(root: Path) -> sites.Site:
    """Serve the files on the site's host and on its CDN."""
    files = sites.folder(root)
    return lambda host, path: files(host, path) if host in _HOSTS else None


def _is_own(url: str) -> bool:
    return url.split("/")[2] in _HOSTS


def _browse(pages: list[str], proxy: str) -> None:
    """Open each page afresh, as a reader would who came to it from elsewhere."""
    from playwright.sync_api import sync_playwright

    only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.*"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium.check(), proxy={"server": proxy}, args=[only_loopback]
        )
        for url in pages:
            with browser.new_page(user_agent=_READER) as page:
                page.goto(url, wait_until="networkidle")
                page.mouse.wheel(0, 10_000)
                page.wait_for_timeout(2000)
        browser.close()


def _share(part: int, whole: int) -> str:
    return f"{part} of {whole} ({part / whole:.1%})"
