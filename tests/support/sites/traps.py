"""Sites with endless spaces, and sites that only look so. Each is a function of a path, for the part under /x."""

import datetime
import functools
import itertools
import random
import re
import time
from urllib.parse import parse_qsl, quote, urlencode

from tests.support import web
from tests.support.web import Reply, redirect

prose = functools.cache(web.prose)
MENU = "".join(f"<li>{prose(f'menu {number}', 2)}</li>" for number in range(60))
ADVERTS = [prose(f"advert {number}", 8) for number in range(5)]
GOODS = [(prose(f"good {number}", 2), 40 + 7 * number) for number in range(60)]
_visitors = itertools.count(48200)


def page(body, *links):
    """With all that changes from one request to the next on a real site."""
    token = f"{random.getrandbits(128):032x}"
    anchors = "".join(f'<a href="{link}">more</a>' for link in links)
    return (
        f'<meta name=csrf content="{token}"><script>var nonce = "{token}";</script><ul>{MENU}</ul>'
        f"<aside>{random.choice(ADVERTS)}</aside><main>{body}</main>{anchors}"
        f"<p>You are visitor {next(_visitors)}. Made in {random.random():.3f} seconds at {time.strftime('%H:%M:%S')}"
    )


def day_of(text):
    return datetime.date.fromisoformat(text) if text else datetime.date(2027, 3, 1)


def calendar_of_days(path):
    day = day_of(path.removeprefix("/x").strip("/").replace("/", "-"))
    near = (day + datetime.timedelta(days) for days in (-365, -30, -7, -1, 1, 7, 30, 365))
    return page(f"<h1>{day:%A %d %B %Y}</h1>Nothing is planned.", *(f"/x/{linked_day:%Y/%m/%d}" for linked_day in near))


def calendar_of_months(path):
    year, month, *day = [*map(int, re.findall(r"\d+", path))] or (2027, 3)
    if day:
        return page(f"<h1>{day[0]}.{month}.{year}</h1>Ingen arrangementer")
    months = [(year - 1, month), (year + 1, month), (year, month % 12 + 1), (year, (month - 2) % 12 + 1)]
    grid = "".join(f'<td><a href="/x/day?y={year}&m={month}&d={n}">{n}</a>' for n in range(1, 29))
    return page(f"<h1>{datetime.date(year, month, 1):%B %Y}</h1>{grid}", *(f"/x/month?y={y}&m={m}" for y, m in months))


def filters(path):
    chosen = dict(parse_qsl(path.partition("?")[2]))
    goods = random.Random(str(sorted(chosen.items()))).sample(GOODS, 12)
    names = ("colour", "size", "brand", "sort", "stock", "shop")
    more = (urlencode(chosen | {name: value}) for name in names for value in ("red", "small", "any"))
    shelf = "".join(f"<div><h2>{name}</h2><span>{price} kr</span></div>" for name, price in goods)
    return page(f"Showing {' '.join(chosen.values())}{shelf}", *(f"/x?{query}" for query in more))


def growing_path(path):
    return page(
        f"You are at {path}. {prose('handbook')}", *(f"{path.rstrip('/')}/{to}/" for to in ("help", "faq", "news"))
    )


def soft_404(path):
    guesses = (f"/x/{prose((path, number), 1)}.html" for number in range(4))
    return page(f"Sorry, {path} could not be found.", *guesses)


def suggested_searches(path):
    words = (prose((path, number), 2) for number in range(4))
    return page("No results. Try " + "".join(f'<a href="/x?q={quote(word)}">{word}</a>' for word in words))


def endless_pagination(path):
    number = int(path.partition("=")[2] or 1)
    pages = "".join(f'<a href="/x?page={n}">{n}</a>' for n in (*range(number + 1, number + 6), number * 10))
    return page(f"Page {number}: no more results {pages}")


def branching_redirects(path):
    token = f"{random.getrandbits(48):012x}"
    if path.startswith("/x/go/"):
        return redirect(f"/x/land/{token}" if random.random() < 0.5 else f"/x/go/{token}")
    return page("Please wait", *(f"/x/go/{token}{number}" for number in range(3)))


TRAPS = {
    calendar_of_days: "calendar",
    calendar_of_months: "calendar",
    filters: "filters",
    growing_path: "growing path",
    soft_404: "soft 404",
    suggested_searches: "soft 404",
    endless_pagination: "pagination",
    branching_redirects: "redirect chain",
}
SIZE = 400


def sessions(letters, length, path):
    """Every page has new ids in its links. What counts is that each number is fetched once."""
    found, token = re.search(r"/p(\d+)$", path), "".join(random.choices(letters, k=length))
    number = int(found[1]) if found else 0
    near = {0, 1, 2, number // 4, *range(4 * number + 1, min(4 * number + 5, SIZE))}
    return page(prose(number), *(f"/x/{token}/p{other}" for other in near))


def listed(item, anchor=lambda number: f"Item {number}"):
    """Fifty to a list, and each list leads to the next."""

    def site(path):
        if found := re.fullmatch(r"/x/item/(\d+)", path):
            return item(int(found[1]))
        if path.startswith("/x/img"):
            return Reply(f"GIF89a{path}", kind="image/gif")
        first = 50 * int(path.partition("=")[2] or 0)
        items = "".join(f'<a href="/x/item/{n}">{anchor(n)}</a>' for n in range(first, min(first + 50, SIZE)))
        return page(items, *[f"/x?page={first // 50 + 1}"] * (first + 50 < SIZE))

    return site


def linked(body, fan=3, url="/x/item/{}"):
    """Items that link to each other, and to nothing else."""

    def site(path):
        if path.startswith("/x/img"):
            return Reply(f"GIF89a{path}", kind="image/gif")
        number = int(path.split("/")[3].removeprefix("7a0c9e")) if "item" in path else -1
        children = range(fan * (number + 1), min(fan * (number + 2), SIZE))
        return page(body(number), *map(url.format, children))

    return site


def wrapped(path):
    """Two levels of pages with no words of their own stand before the content."""
    if found := re.fullmatch(r"/x/(shelf|frame|item)/(\d+)", path):
        kind, number = found[1], int(found[2])
        if kind == "shelf":
            shelves = (f"/x/shelf/{n}" for n in range(4 * number + 1, min(4 * number + 5, SIZE)))
            return page("", f"/x/frame/{number}", *shelves)
        return page("", f"/x/item/{number}") if kind == "frame" else page(prose(number))
    return page("", "/x/shelf/0")


def reading(number):
    chance = random.Random(number)
    return (
        f"<td>Rain<td>{chance.randint(0, 30)}<td>Wind<td>{chance.randint(0, 20)}<td>Warmth<td>{chance.randint(0, 30)}"
    )


REAL = {
    "terse": linked(lambda number: prose(number, 1)),
    "readings": linked(reading),
    "gallery": linked(lambda number: f'<img src="/x/img?id={number}">'),
    "gallery-with-ids": linked(lambda number: f'<img src="/x/img?id={number}">', 2, "/x/item/7a0c9e{}/view"),
    "few-prices": linked(lambda number: f"10² screws cost {random.Random(number).randint(1, 60)} kr"),
    "rates": linked(lambda number: f"A pound is 1.{random.Random(number).randint(1000, 1400)} euros"),
    "syllables": linked(lambda number: "".join(f"क{vowel}" for vowel in random.Random(number).choices("ािीुूेो", k=6))),
    "gallery-elsewhere": linked(lambda number: f'<img src="http://cdn.test/x/img/{number}.gif">'),
    "in-script": linked(lambda number: f'<script>show({{"text": "{prose(number, 9)}"}})</script>'),
    "only-its-number": listed(lambda number: page(f"Item {number}")),
    "long-dead-run": listed(lambda number: page(prose(number) if number > 320 else "Item not found")),
    "mostly-dead": listed(lambda number: page(prose(number) if number % 20 == 7 else "Item not found")),
    "wrapped": wrapped,
}


# The unit tests crawl these sites of REAL, and the integration tests crawl the others.
QUICK_TO_CRAWL = ("terse", "readings", "in-script", "gallery-elsewhere")


def town(part):
    """Sixty articles, and `part` under /x."""

    def site(hit):
        if hit.path == "/":
            return page("Welcome", "/x", *(f"/article/{number}" for number in range(60)))
        if hit.path.startswith("/article/"):
            return page(prose(hit.path), "/")
        return part(hit.path) if hit.path.startswith("/x") else None

    return site
