"""A workspace in which every page of the console has something to show, under names and URLs that are too long."""

from harvester_db.postcrawl import replay_checks
from tests.support.sites import traps
from tests.support.web import Reply, links, prose

WORD = "Rindfleischetikettierungsueberwachungsaufgabenuebertragungsgesetz"
HOST = f"{WORD[:60].lower()}.test"
URL = f"http://{HOST}/{WORD}/{WORD}?from=2027-01-31T12:00:00Z"
HERITRIX = f"""<crawl-order><controller><string name="{WORD}">1</string>
<integer name="max-toe-threads">5</integer></controller></crawl-order>"""


def site(hit):
    if hit.host == "town.test":
        return traps.town(traps.soft_404)(hit)
    if hit.host == "away.test":
        has_gone = hit.is_probe or WORD in hit.path
        return b"" if has_gone else links(*(f"/{WORD}/{number}" for number in range(9)), text=prose(hit.url))
    if hit.host == "sold.test":
        return Reply(f"<title>{prose(hit.began, 2)}</title><p>{WORD}<p>{prose(hit.began)}" if hit.path == "/" else "")
    if hit.url == URL:
        return links("/refused", "http://elsewhere.test/", text=f"<img src=/{WORD}.png>")
    return Reply(status=403) if hit.path == "/refused" else None


def populate(place, web, admin):
    """Job 1 has finished, job 2 is its patch, job 3 is of a deleted harvest, job 4 waits for a site, and job 6 finds
    that the front page of job 5 has been replaced.
    """
    admin.ask("POST /webhooks", {"url": f"{web.url}/{WORD}/{WORD}"})
    admin.ask("POST /tokens", {"name": WORD, "days": 30})
    admin.ask("POST /users", {"name": WORD[:40], "role": "viewer", "password": WORD})
    admin.ask(f"PUT /trap-lists/{WORD}", f".*/{WORD}/calendar/.*")
    admin.ask(f"PATCH /domains/{HOST}", {"notes": WORD, "add_traps": [f".*/{WORD}/print/.*"]})
    for _ in range(2):
        admin.ask(f"PUT /templates/{WORD[:60]}", HERITRIX)

    seeds = [URL, "http://town.test/", f"http://gone.test/{WORD}"]
    place.apply(f"name = '{WORD}'\ndescription = '{WORD} {WORD}'\nseeds = {seeds}\n", web)
    place.run(WORD)
    admin.submit("/jobs/1/verdicts", verdict="patch", seeds=URL, note=WORD)
    place.serve(lambda: admin.ask("GET /jobs/2/progress")["closed"], fires=False)
    failed = {"url": URL, "method": "POST", "type": "xhr", "cause": WORD, "is_lack": True, "counted_as": "replay"}
    played = {"url": URL, "seed": URL, "is_seed": True, "is_blank": True, "trouble": None, "share": 0, "answered": 1}
    played |= {"failed": [failed], "analytics_and_adverts": [URL]}
    replay_checks.store(place.database, 1, [(played, b"a picture")], [], 3)

    place.apply("name = 'old'\nseeds = ['http://gone.test/']\n", web)
    place.run("old")
    admin.ask("DELETE /harvests/old")

    weekly = "name = 'Election 2027'\nschedule = {every = '1w', timezone = 'Europe/Copenhagen'}\n"
    place.apply(f"{weekly}seeds = ['http://away.test/']\n", web, patience=3600)
    admin.ask("POST /domains/slow.test/slow", {"reason": WORD, "delay": "0.3s", "expires": "30d"})
    admin.ask("POST /harvests/Election%202027/runs", {})
    place.serve(lambda: (job := admin.ask("GET /jobs/4/progress"))["outages"] or job["ended"], fires=False)
    assert admin.ask("GET /jobs/4/progress")["outages"]
    place.apply("name = 'parties'\nseeds = ['http://sold.test/']\n", web)
    for _ in range(2):
        place.run("parties")
    admin.ask("POST /removals", {"pattern": f".*/{WORD}/8", "job": 4, "apply": True})
    place.apply(f"name = 'Election 2031'\ndomains = ['{HOST}']\n", web)
    for name in ("Election%202027", "Election%202031"):
        admin.ask(f"POST /harvests/{name}/seeds", f"url,{WORD}\n{URL},{WORD}\n")
    admin.ask("POST /access-rules", {"address": f"{URL}&{WORD}", "reason": WORD, "until": "2020", "expires": "30d"})
    admin.ask(f"POST /openings/{WORD}", {"networks": ["2001:db8:1234:5678:9abc:def0:1234:0/112"], "reason": WORD})
    admin.ask(f"POST /domains/{HOST}/block", {"reason": WORD, "expires": "30d"})
