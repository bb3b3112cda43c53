"""Chromium reaches no socket, and nothing that a page does outlasts its render."""

import dataclasses
import os
import select
import signal
import socket
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import gevent
import pytest
from gevent.event import Event

from harvester.browser.chromium import Browser, check, process
from tests.support.crawling import wait_until
from tests.support.sites.browsing import PAGE, QUICK, Site, below, links_of, processes, reply

ROOT = Path(__file__).parents[3]

# A page on loopback is a secure context, and may use all of these.
WAYS_OUT = """<!doctype html><body>
<link rel=preconnect href=http://THERE/><link rel=dns-prefetch href=http://THERE/>
<link rel=prefetch href=http://THERE/prefetch><link rel=prerender href=http://THERE/prerender>
<script type=speculationrules>{"prefetch": [{"urls": ["/speculated"]}], "prerender": [{"urls": ["/early"]}]}</script>
<iframe src=http://localhost:PORT/frame></iframe><iframe src=FILE></iframe><script src=FILE></script>
<iframe sandbox=allow-scripts srcdoc="<script>fetch('http://THERE/from-sandbox')</script>"></iframe>
<img src=/moved><video src=/video autoplay></video><object data=/object></object><a id=save href=/save download></a>
<script>
const attempts = [
  () => new WebSocket('ws://THERE/'), () => new WebSocket('wss://localhost:PORT/'),
  () => new WebTransport('https://THERE/'), () => new EventSource('/events'),
  () => new Worker('/worker.js'), () => new SharedWorker('/shared.js'),
  () => navigator.serviceWorker.register('/service.js'), () => navigator.sendBeacon('/beacon'),
  () => addEventListener('pagehide', () => fetch('/leaving', {keepalive: true})),
  () => save.click(), () => open('/window'), () => open('').fetch('http://THERE/from-window'),
  () => fetch('FILE').then(() => fetch('/read-a-file')),
  async () => {
    const urls = ['stun:THERE', 'turn:THERE?transport=udp', 'turn:THERE?transport=tcp'];
    const peer = window.peer = new RTCPeerConnection({iceServers: [{urls, username: 'u', credential: 'p'}]});
    peer.createDataChannel('x');
    await peer.setLocalDescription();
    fetch('/called');
  },
];
for (const attempt of attempts) try { attempt() } catch { fetch('/could-not-try') }
</script>"""
IN_WORKER = "fetch('/from-{}'); new WebSocket('ws://THERE/');"


@pytest.fixture
def listeners():
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(tcp.getsockname())
        yield tcp, udp


def try_every_way_out(settings, port, folder):
    (secret := folder / "secret.js").write_text("fetch('/read-a-file')")

    def filled(text):
        return text.replace("THERE", "127.0.0.1:PORT").replace("PORT", str(port)).replace("FILE", secret.as_uri())

    site = Site({
        "/": reply(filled(WAYS_OUT), link=filled("<http://THERE/>; rel=preconnect"), alt_svc=f'h3=":{port}"'),
        "/frame": filled(f"<script>{IN_WORKER.format('frame')}</script>"),
        "/moved": reply(status=302, location=filled("http://localhost:PORT/target")),
        **{f"/{name}.js": filled(IN_WORKER.format(name)) for name in ("worker", "shared", "service")},
    })  # fmt: skip
    with closing(Browser(dataclasses.replace(settings, quiet=1.0))) as browser:
        rendered = browser.render(filled("http://THERE/"), site)
    assert rendered.notes == []
    return {url.split("/", 3)[3] for url in site.asked}


@pytest.mark.parametrize("by", ["the switches", "the kernel"])
def test_chromium_is_kept_off_the_network(by, listeners, tmp_path, monkeypatch):
    settings = QUICK
    if by == "the switches":
        monkeypatch.setattr("harvester.browser.chromium.pool.started", lambda given: process._started(given, False))
    elif sys.platform != "linux":
        pytest.skip("only Linux has the filter")
    else:
        rules = "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"
        undone = f"'--host-resolver-rules={rules}' --enable-quic --webrtc-ip-handling-policy=default"
        (program := tmp_path / "chromium").write_text(f'#!/bin/sh\nexec "{check()}" "$@" {undone}\n')
        program.chmod(0o755)
        settings = dataclasses.replace(QUICK, program=str(program))
    asked = try_every_way_out(settings, listeners[0].getsockname()[1], tmp_path)
    assert select.select(listeners, [], [], 0)[0] == []
    wanted = {"", "frame", "moved", "target", "video", "object", "events", "beacon", "called", "service.js"}
    wanted |= {
        "worker.js",
        "shared.js",
        *(f"from-{source}" for source in ("frame", "sandbox", "worker", "shared", "window")),
    }
    # Chromium may or may not act on a hint. Nothing of its own is asked for, and no service worker runs.
    assert asked - {"prefetch", "prerender", "speculated", "early", "leaving"} == wanted


def test_waiting_for_answers_is_not_hanging_but_has_a_bound_of_its_own():
    slow = Site({"/": "<script src=/slow.js></script><a href=/after></a>", "/slow.js": lambda _: gevent.sleep(4.5)})
    never = Site({"/": "<a href=/before></a><img src=/never>", "/never": lambda _: Event().wait()})
    patient, bounded = (dataclasses.replace(QUICK, **limit) for limit in ({"timeout": 4}, {"max_time": 6}))
    with closing(Browser(patient)) as first, closing(Browser(bounded)) as other:
        renders = [gevent.spawn(first.render, PAGE, slow), gevent.spawn(other.render, PAGE, never)]
        waited, cut = (render.get() for render in renders)
    assert waited.notes == []
    assert "/after" in links_of(waited)
    assert cut.notes == ["browser:timeout"]
    assert "/before" in links_of(cut)


def assert_all_end(seen):
    assert any("--type=renderer" in command for command in seen.values())
    wait_until(lambda: not seen.keys() & processes().keys())
    assert not any(Path(command.split()[-1]).exists() for command in seen.values() if "chromium.driver" in command)


def signal_those(seen, mark, number):
    chosen = [pid for pid, command in seen.items() if mark in command]
    # Of Chromium's main process, the helpers have most of the arguments too.
    for pid in [pid for pid in chosen if "--type=" not in seen[pid]] or chosen:
        os.kill(pid, number)


@pytest.mark.parametrize(
    ("script", "mark", "number", "note"),
    [
        ("for (;;);", "no process", 0, "browser:timeout"),
        ("", "--remote-debugging-pipe", signal.SIGSTOP, "browser:timeout"),
        ("", "--type=renderer", signal.SIGKILL, "browser:crashed"),
        ("", "chromium.driver", signal.SIGKILL, "browser:crashed"),
    ],
)
def test_a_page_that_hangs_or_crashes_gives_what_it_had_and_leaves_nothing(script, mark, number, note):
    seen = {}

    def strike(_):
        seen.update(below(os.getpid()))
        signal_those(seen, mark, number)
        return reply()

    # Only once the page has been read, which it notices, does the trouble begin.
    html = """<a href=/found></a><script>Object.defineProperty(document, 'characterSet', {get() {
        setTimeout(() => fetch('/x').then(() => { SCRIPT }), 50); return 'UTF-8' }})</script>"""
    site = Site({"/": html.replace("SCRIPT", script), "/x": lambda request: reply() if seen else strike(request)})
    with closing(
        Browser(dataclasses.replace(QUICK, quiet=2, timeout=3 if note == "browser:timeout" else 30))
    ) as browser:
        rendered = browser.render(PAGE, site)
        assert note in rendered.notes
        assert links_of(rendered) == {"/found"}
        assert_all_end(seen)


def test_a_frame_that_hangs_does_not_cost_the_page():
    site = Site(
        {"/": "<iframe src=http://b.test/hang></iframe><a href=/found></a>", "/hang": "<script>for(;;);</script>"}
    )
    with closing(Browser(dataclasses.replace(QUICK, timeout=9))) as browser:
        rendered = browser.render(PAGE, site)
    assert rendered.notes == ["browser:frame-hung"]
    assert "/found" in links_of(rendered)


def test_nothing_is_left_when_the_crawler_is_killed_in_mid_render():
    program = """if True:
        from harvester.browser.chromium import Browser
        from tests.support.sites.browsing import PAGE, QUICK, Site
        page = "<script>fetch('/now'); setTimeout(() => { for (;;); })</script>"
        Browser(QUICK).render(PAGE, Site({"/": page, "/now": lambda _: print(flush=True)}))
    """
    environment = {**os.environ, "HARVESTER_SECRET_KEY": "s3cret"}
    with subprocess.Popen(
        [sys.executable, "-c", program], cwd=ROOT, env=environment, stdout=subprocess.PIPE
    ) as crawler:
        try:
            crawler.stdout.readline()
            seen = below(crawler.pid)
            node = next(pid for pid, command in seen.items() if "run-driver" in command)
            inherited = subprocess.run(["ps", "eww", "-p", str(node)], capture_output=True, text=True).stdout
        finally:
            crawler.kill()
    assert "TMPDIR=" in inherited
    assert "s3cret" not in inherited
    assert any("--no-sandbox" in command for command in seen.values()) == (os.geteuid() == 0)
    assert_all_end(seen)


def test_chromiums_are_shared_out_recycled_and_replaced():
    drivers, seen, both = [], {}, Event()

    def answer(request):
        if request.navigation:
            seen.update(now := below(os.getpid()))
            drivers.append({pid for pid, command in now.items() if "chromium.driver" in command})
            if len(drivers) == 2:
                both.set()
            assert both.wait(60)
        return reply(f"<a href={request.url}/own></a>")

    with closing(Browser(dataclasses.replace(QUICK, pages=2, recycle_after=2))) as browser:
        renders = [gevent.spawn(browser.render, f"{PAGE}{number}", answer) for number in range(3)]
        assert [links_of(render.get()) for render in renders] == [{"/0/own"}, {"/1/own"}, {"/2/own"}]
        assert len(set.union(*drivers)) == 2
        idle = below(os.getpid())
        assert sum("chromium.driver" in command for command in idle.values()) == 1
        signal_those(idle, "--remote-debugging-pipe", signal.SIGKILL)
        rendered = browser.render(f"{PAGE}3", answer)
        assert links_of(rendered) == {"/3/own"}
        assert rendered.notes == []
    assert_all_end(seen)
