"""`harvester login`, in a real Chromium whose page signs in and closes its window, as an operator would."""

import gzip
import os

from harvester.browser import chromium
from tests.support.crawling import command
from tests.support.sites.browsing import BRISK, scripted
from tests.support.web import Reply

SIGN_IN = """localStorage.token = 'token-' + 6 * 7; sessionStorage.tab = 'first';
    for (const [name, key] of [['auth', 'key-' + 7 * 8], ['cache', 'x'.repeat(5e6)]])
        indexedDB.open(name).onupgradeneeded = ({target}) => target.result.createObjectStore('users').put({key}, 'me');
    get('http://other.test/', {mode: 'no-cors', credentials: 'include'}).then(() => setTimeout(close, 1500))"""
READ = """indexedDB.open('auth').onsuccess = ({target}) => {
    target.result.transaction('users').objectStore('users').get('me').onsuccess = ({target}) =>
        get('/api', {headers: {'X-Token': localStorage.token + target.result.key}})
            .then((text) => link(text + sessionStorage.tab)) }"""


def test_a_session_is_kept_encrypted_and_opens_the_site_to_a_crawl(tmp_path, serve, crawl):
    def private(hit):
        is_in = hit.headers.get("cookie") == "session=s3cret" and hit.headers.get("x-token") == "token-42key-56"
        return Reply("story" if is_in else "refused", kind="text/plain")

    web = serve({
        "/sign-in": Reply(scripted(SIGN_IN), headers={"Set-Cookie": "session=s3cret; HttpOnly"}),
        "http://other.test/": Reply(headers={"Set-Cookie": "theirs=1"}),
        "/": scripted(READ),
        "/api": private,
    })  # fmt: skip
    program, file = tmp_path / "chromium", tmp_path / "a.login"
    only_our_server = f"--host-resolver-rules=MAP *.test 127.0.0.1:{web.port}, MAP * ~NOTFOUND"
    switches = f"--headless --blink-settings=allowScriptsToCloseWindows=true '{only_our_server}'"
    program.write_text(f"#!/bin/sh\nexec '{chromium.check()}' {switches} \"$@\"\n")
    program.chmod(0o755)
    arguments, env = ("login", "http://a.test/sign-in", "--to", file), os.environ | {"HARVESTER_CHROMIUM": str(program)}

    assert "Kept 1 cookie and the storage of 1 site" in command(*arguments, env=env).stdout
    assert "s3cret" not in file.read_text()
    assert file.stat().st_mode & 0o77 == 0
    assert "--replace" in command(*arguments, env=env).stderr

    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    crawl("http://a.test/", via=web, settings=BRISK | {"http.cookies_file": str(file)})
    assert "http://a.test/storyfirst" in web.pages
    stored = [path for path in crawl.folder.rglob("*") if path.is_file()]
    everything = b"".join((gzip.decompress if path.suffix == ".gz" else bytes)(path.read_bytes()) for path in stored)
    assert b"s3cret" not in everything
    assert b"token-42" not in everything
    assert b"key-56" not in everything
