"""An OAI-PMH repository, as a site for `Web`."""

from urllib.parse import parse_qsl, urlsplit

from tests.support.web import Reply

HOME = "http://a.test/"
LIST = f"{HOME}oai?verb=ListRecords&metadataPrefix=oai_dc"


class Repository:
    """One record a page, each with a document."""

    def __init__(self, **records):
        self.records, self.today = records, "2020-02-01"
        self.trouble = {}  # answers in place of the right ones, by token or by `from`
        self.asked_since = []

    def __call__(self, hit):
        if not hit.path.startswith("/oai"):
            return None if hit.path == "/robots.txt" else "document"
        given = dict(parse_qsl(urlsplit(hit.url).query))
        token = given.get("resumptionToken")
        if not token and not hit.is_probe:
            self.asked_since.append(given.get("from"))
        if (trouble := self.trouble.get(token or given.get("from"))) and (answer := trouble(hit)):
            return answer
        since, _, place = (token or f"{given.get('from', '')}/0").partition("/")
        names, place = [name for name, day in self.records.items() if day >= since], int(place)
        if not names:
            return self.error("noRecordsMatch")
        record = f"<header><identifier>{names[place]}</identifier></header><metadata><id>{HOME}{names[place]}</id>"
        following = f"{since}/{place + 1}" if place + 1 < len(names) else ""
        return self.answer(
            f"<ListRecords><record>{record}</metadata></record><resumptionToken>{following}</resumptionToken></ListRecords>"
        )

    def error(self, code):
        return self.answer(f'<error code="{code}"/>')

    def answer(self, inside):
        return Reply(f"<OAI-PMH><responseDate>{self.today}T12:00:00Z</responseDate>{inside}</OAI-PMH>", kind="text/xml")
