"""Sites that exist only as answers to a browser, and a view of the processes that it leaves."""

import subprocess

import gevent

from harvester.browser.chromium import ChromiumSettings, Reply
from harvester.extract import Options

PAGE = "http://a.test/"
QUICK = ChromiumSettings(phone_width=0, quiet=0.3, pages=1)
# For crawls. Nothing is guessed from scripts, so what they load can only have been found by running them.
BRISK = {"browser.enabled": True, "browser.phone_width": 0, "browser.settle": 0.3, "extract.scripts": False}
_TYPES = {"js": "text/javascript", "css": "text/css", "json": "application/json"}


def reply(body="", kind="text/html", status=200, **headers):
    fields = [("content-type", kind), *((name.replace("_", "-"), value) for name, value in headers.items())]
    return Reply(status, fields, body.encode() if isinstance(body, str) else body)


class Site:
    """`table` goes by URL or by path. It holds text, replies, None to refuse, or functions of a request."""

    def __init__(self, table, wait=0.0):
        self.table, self.wait, self.requests = table, wait, []

    def __call__(self, request):
        self.requests.append(request)
        gevent.sleep(self.wait)
        path = "/" + request.url.split("/", 3)[3].partition("?")[0]
        found = self.table.get(request.url, self.table.get(path, reply(status=404)))
        found = found(request) if callable(found) else found
        return reply(found, _TYPES.get(path.rpartition(".")[2], "text/html")) if isinstance(found, str) else found

    @property
    def asked(self):
        """In order, with the page's own origin left off, and without the icon that Chromium may ask for."""
        return [short(request.url) for request in self.requests if not request.url.endswith("/favicon.ico")]

    def request(self, url):
        return next(request for request in self.requests if short(request.url) == url)


def short(url):
    return url.removeprefix(PAGE[:-1])


def links_of(rendered):
    """Of the DOM proper, and not what could be guessed from its scripts."""
    return {short(link.url) for link in rendered.links(Options(scripts=False, inline_scripts=False)).links}


def processes():
    """The living, as {id: (parent, command)}."""
    table = subprocess.run(["ps", "-eww", "-o", "pid=,ppid=,stat=,args="], capture_output=True, text=True).stdout
    rows = (line.split(None, 3) for line in table.splitlines())
    return {int(pid): (int(parent), command) for pid, parent, state, command in rows if state[0] != "Z"}


def below(ancestor):
    """The drivers that `ancestor` has started and all that is theirs, as {id: command}."""
    living = processes()
    found = {pid: command for pid, (up, command) in living.items() if up == ancestor and "chromium.driver" in command}
    folders = [command.split()[-1] for command in found.values()]
    while more := {
        pid: command
        for pid, (up, command) in living.items()
        if pid not in found and (up in found or any(folder in command for folder in folders))
    }:
        found |= more
    return found


def scripted(script, html=""):
    """A page whose script has `get`, for the text of a URL, and `link`."""
    helpers = """const get = (...asked) => fetch(...asked).then((answer) => answer.text(), () => '');
        const link = (href) => document.body.append(Object.assign(document.createElement('a'), {href}));"""
    return f"<!doctype html><body>{html}<script>{helpers}{script}</script>"
