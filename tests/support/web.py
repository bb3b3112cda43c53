"""A web server on loopback that sends exactly the bytes it is told to. It also acts as a proxy for every host."""

import contextlib
import itertools
import random
import socket
import ssl
import threading
import time
from dataclasses import dataclass, field


@dataclass
class Hit:
    url: str
    headers: dict
    began: float
    connection: int
    ended: float = 0.0
    body: bytes | None = None

    @property
    def host(self):
        return self.url.split("/")[2]

    @property
    def is_probe(self):
        return self.headers.get("cache-control") == "max-age=0"

    @property
    def path(self):
        return "/" + self.url.split("/", 3)[3]


@dataclass
class Reply:
    body: bytes | str = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    kind: str = "text/html"
    wait: float = 0.0

    def wire(self):
        body = self.body.encode() if isinstance(self.body, str) else self.body
        fields = {"Content-Type": self.kind, "Content-Length": len(body), **self.headers}
        lines = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
        return f"HTTP/1.1 {self.status} Status\r\n{lines}\r\n".encode() + body


def prose(key, words=60):
    """Made-up words, the same for the same key."""
    chance = random.Random(str(key))
    return " ".join("".join(chance.choices("aeioubdgklmnprst", k=chance.randint(3, 8))) for _ in range(words))


def links(*urls, text="", **options):
    return Reply(text + "".join(f'<a href="{url}">link</a>' for url in urls), **options)


def redirect(to, **headers):
    return Reply(status=302, headers={"Location": to, **headers})


def in_turn(*answers):
    """Each answer once, and the last one from then on."""
    left = list(answers)
    return lambda hit: left.pop(0) if len(left) > 1 else left[0]


def slow_body(start, drop, end, until=None, drops=3000):
    """Sends `drop` 50 times a second, so many times or until the event is set."""
    yield start
    for _ in range(drops):
        yield drop
        if (until or threading.Event()).wait(0.02):
            break
    else:
        assert until is None, "a slow response was never told to end"
    yield end


def tree(size, wait=0.0, across=()):
    """Pages /0 to /<size - 1> on every host. Each links to its children, here and on the hosts `across`."""

    def site(hit):
        name = hit.path[1:]
        if not name.isdigit() or int(name) >= size:
            return None
        children = [child for child in range(4 * int(name) + 1, 4 * int(name) + 5) if child < size]
        targets = [f"{place}/{child}" for child in children for place in ("", *(f"http://{h}" for h in across))]
        return links("/0", *targets, f"#{hit.url}", wait=wait, text=prose(hit.url, 4))

    return site


def tree_urls(hosts, size):
    return {f"http://{host}/{number}" for host in hosts for number in range(size)}


class Web:
    """`site` is a function of a Hit, or a table by URL or by path, whose values may be such functions.

    An answer is a Reply, a str of HTML, None for 404, or else raw bytes or an iterator of them, after which the
    connection is closed.
    """

    def __init__(self, site, address="127.0.0.1", tls=None, tunnel_tls=None, login=None, port=0):
        self.site, self.hits = site, []
        self._tls, self._tunnel_tls, self._login = tls, tunnel_tls, login
        self._listener = socket.create_server((address, port), backlog=512)
        self._connections = []
        self.port = self._listener.getsockname()[1]
        self.url = f"{'https' if tls else 'http'}://{address}:{self.port}"
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        for sock in (self._listener, *self._connections):
            with contextlib.suppress(OSError):
                sock.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    @property
    def pages(self):
        """The URLs asked for, in order, robots.txt and probes aside."""
        return [hit.url for hit in self.hits if hit.path != "/robots.txt" and not hit.is_probe]

    @property
    def paths(self):
        return [hit.path for hit in self.hits if hit.path != "/robots.txt" and not hit.is_probe]

    @property
    def probes(self):
        return [hit.url for hit in self.hits if hit.is_probe]

    def gaps(self, belongs=lambda hit: True):
        """The pauses between an answer and the next request."""
        hits = [hit for hit in self.hits if belongs(hit)]
        return [later.began - earlier.ended for earlier, later in itertools.pairwise(hits)]

    def most_at_once(self, belongs=lambda hit: True):
        hits = [hit for hit in self.hits if belongs(hit)]
        return max(sum(other.began <= hit.began < other.ended for other in hits) for hit in hits)

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                connection = self._listener.accept()[0]
                self._connections.append(connection)
                threading.Thread(target=self._serve, args=(connection, len(self._connections)), daemon=True).start()

    def _serve(self, connection, number):
        with contextlib.suppress(OSError, ValueError), contextlib.ExitStack() as stack:
            stack.enter_context(connection)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self._tls:
                connection = stack.enter_context(self._tls.wrap_socket(connection, server_side=True))
            reader = stack.enter_context(connection.makefile("rb"))
            while line := reader.readline():
                method, target, _ = line.decode("latin-1").split(" ")
                fields = (line.partition(":") for line in iter(lambda: reader.readline().decode().strip(), ""))  # noqa: B023
                headers = {name.lower(): value.strip() for name, _, value in fields}
                secure = isinstance(connection, ssl.SSLSocket)
                if self._login and not secure and headers.get("proxy-authorization") != self._login:
                    connection.sendall(Reply(status=407).wire())
                elif method == "CONNECT":
                    connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n" if self._tunnel_tls else Reply(status=502).wire())
                    if not self._tunnel_tls:
                        return
                    connection = stack.enter_context(self._tunnel_tls.wrap_socket(connection, server_side=True))
                    reader = stack.enter_context(connection.makefile("rb"))
                else:
                    origin = f"{'https' if secure else 'http'}://{headers['host']}" if target[0] == "/" else ""
                    body = reader.read(int(headers["content-length"])) if method == "POST" else None
                    if not self._answer(connection, Hit(origin + target, headers, time.monotonic(), number, body=body)):
                        return

    def _answer(self, connection, hit):
        self.hits.append(hit)
        answer = self.site if callable(self.site) else self.site.get(hit.url, self.site.get(hit.path))
        answer = answer(hit) if callable(answer) else answer
        answer = Reply(answer) if isinstance(answer, str) else Reply(status=404) if answer is None else answer
        whole = isinstance(answer, Reply)
        if whole:
            time.sleep(answer.wait)
        for piece in [answer.wire()] if whole else [answer] if isinstance(answer, bytes) else answer:
            hit.ended = time.monotonic()  # before sending, so that a busy test cannot make a gap look short
            connection.sendall(piece)
        return whole
