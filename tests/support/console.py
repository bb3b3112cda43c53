"""A console on loopback, and clients of it."""

import re

import requests

from harvester.accounts import users
from harvester_db.admin import accounts

PASSWORD = "a password for tests"
ROLES = ("reader", "viewer", "curator", "admin")


def agreement(answer):
    """What the button under a form's question sends."""
    assert answer.status_code == 409, answer.text
    return re.search(r'name="agreed" value="([^"]*)"', answer.text)[1]


class Client(requests.Session):
    def __init__(self, url):
        super().__init__()
        self.url, self.trust_env = url, False

    def request(self, method, path, **options):
        return super().request(method, self.url + path, **{"timeout": 60} | options | {"allow_redirects": False})

    def ask(self, line, body=None, status=200, **parameters):
        """A call of the API. Text and bytes go as a file."""
        method, path = line.split()
        is_file = isinstance(body, str | bytes)
        sent = {"data": body.encode() if isinstance(body, str) else body} if is_file else {"json": body}
        headers = {"Content-Type": "application/octet-stream"} if is_file else {}
        answer = self.request(method, f"/api{path}", params=parameters, headers=headers, **sent)
        assert answer.status_code == status, answer.text
        return answer.json() if status == 200 else answer.json()["error"]["message"]

    def all_of(self, path, **parameters):
        items, after = [], ""
        while after is not None:
            page = self.get(f"/api{path}", params={"after": after, **parameters}).json()
            items, after = items + page["items"], page["next"]
        return items

    @property
    def csrf(self):
        return re.search(r'name="csrf" value="(\w+)"', self.get("/account").text)[1]

    def submit(self, path, files=None, **fields):
        return self.post(path, data={"csrf": self.csrf, **fields}, files=files)


class Console:
    def __init__(self, site, url):
        self.site, self.database, self.url = site, site.database, url

    def client(self, role=None):
        """With both a token and a session. Its user has no password, whose hashing would take most of the time."""
        client = Client(self.url)
        if role:
            accounts.add(self.database, role, role, "scrypt$2$1$1$00$00")
            user = users.get(self.database, role)
            client.headers["Authorization"] = f"Bearer {users.new_token(self.database, user, 'api', 'tests')[1]}"
            session = users.new_token(self.database, user, "session", "", 600)[1]
            client.cookies.set(f"harvester_session_{self.url.rpartition(':')[2]}", session)
        return client
