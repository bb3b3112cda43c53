"""What on a page is a clock, a counter, a token or an advert, and what only looks like one."""

import random
from datetime import UTC, datetime, timedelta

import pytest

from harvester.extract.content import text, wording
from harvester.policy.recrawl import changes
from harvester.postcrawl.compare import versions

SATURDAY = datetime(2027, 1, 2, 8, 5, tzinfo=UTC).timestamp()
MONDAY = datetime(2027, 1, 4, 13, 30, tzinfo=UTC).timestamp()
SOON = SATURDAY + 5


def compared(first, second, then, now):
    pages = (versions.of_page("http://a.test/", at, page.encode()) for page, at in ((first, then), (second, now)))
    return not versions.side_by_side(*pages).are_same


def revisited(first, second, then, now):
    memory = b""
    for page, at in ((first, then), (second, now)):
        passages = versions.of_page("http://a.test/", at, page.encode()).passages
        has_changed, memory = changes.compare(memory, [fact for found in passages for fact in found.wording.facts()])
    return has_changed


def verdicts(page, then=SATURDAY, now=SOON):
    """A page has its two versions as {first~second}. Return what a comparison and a continuous harvest make of it."""
    start, *rest = page.replace("}", "{").split("{")
    first, second = (start + "".join(part.split("~")[side] for part in rest) for side in (0, -1))
    return {judge(first, second, then, now) for judge in (compared, revisited)}


@pytest.mark.parametrize(
    "page",
    [
        "{Lørdag den 2. januar 2027 kl. 9.05~Mandag den 4. januar 2027 kl. 14.30}",
        "Vejret i Aarhus {lørdag 2. januar~mandag 4. januar} er fint",
        "Berlin, {Samstag, 02.01.2027, 9.05~Montag, 04.01.2027, 14.30} Uhr",
        "東京 {2027年1月2日(土) 午後5時05分~2027年1月4日(月) 午後10時30分}",
        "{令和９年１月２日（土）~令和９年１月４日（月）}の天気",
        "{السبت ٢ يناير ٢٠٢٧ ١١:٠٥ ص~الاثنين ٤ يناير ٢٠٢٧ ٤:٣٠ م}",
        "بيروت {السبت 24 رجب 1448 هـ - 2~الاثنين 26 رجب 1448 هـ - 4} كانون الثاني 2027",
        "Honolulu has {Friday, January 1, 2027 10:05 PM~Monday, January 4, 2027 3:30 AM}",
        "Delhi has {13:35~19:00} and sun",
        "Log in | {Saturday~Monday} | Weather",
        "Paris, {samedi 2 janvier 2027 à 9h05~lundi 4 janvier 2027 à 14h30}",
        "Madrid, {sábado, 2 de enero de 2027~lunes, 4 de enero de 2027}",
        "<table><tr><td>Welcome<td>{09:05:00~14:30:00}<tr><td>News</table>",
        "From a cache of {1/1/27 23:12~1/4/27 06:41}",
    ],
)
def test_what_keeps_step_with_the_captures_is_a_clock(page):
    assert verdicts(page, now=MONDAY) == {False}


@pytest.mark.parametrize("now", [SOON, MONDAY])
@pytest.mark.parametrize(
    "page",
    [
        "Opdateret for {5 minutter~1 time} siden",
        "Stand: {Sonntag, 28. Februar 2027, 9.05~Montag, 1. März 2027, 14.30} Uhr",
        "Aktualisiert vor {5 Minuten~2 Stunden}",
        "Diese Seite wurde am {1.3.2026~2.3.2026} aktualisiert.",
        "更新{2027年3月2日(火) 午前9時05分~2027年3月4日(木) 午後2時30分}",
        "{5分前~２時間前}",
        "منذ {5 دقائق~ساعتين}",
        "آخر تحديث: {٢ مارس~٩ مارس} ٢٠٢٧",
        "By Ann, {an hour ago~3 days ago}",
        "Words <small>Served at 12:0{1~2}:00</small>",
        "Words. Served at {12:00~13:00} by web1",
        "Page generated on {2026-05-01 10:00:00~2026-05-02 11:00:00} UTC",
        "Last updated: {12~19} January 2026",
        "Today is {Monday~Tuesday}.",
        "<p>{Mon May  3 10:15:01~Tue May  4 11:00:07} 2027",
        "<p>{2027-05-03T10:15:01.123+02:00~2027-05-04T10:15:09.5+02:00}",
        "<p>Time: 12:0{1~2}",
        "<div id=clock><b>{10:00~11:00}</b></div>",
        "<div class=site-footer><p>Harbour Party · {Monday 3~Tuesday 4} May 2027</div>",
        "<div class=topbar><span>{Mandag 3.~Tirsdag 4.} maj 2027</span></div>",
        "<table><tr><td>Welcome<td>{14:03:22~09:41:07}</table>",
        "<table><tr><td>Server time<td>{14:03:22~09:41:07}<tr><td>Visitors: {4~5}</table>",
        "<p>Klokken er {14.03~09.41}<p>Es ist jetzt {14:05~09:40} Uhr<p>現在時刻：{14:05~09:40}",
        "<p>Mise à jour : {3 février~4 août} 2027<p>Visiteurs : {41~57}<p>il y a {3 minutes~2 heures}",
        "<p>Visitor count: {41~57}<p>Users online: {4~17}<p>Besucherzähler: {41~57}<p>Visitors since 2004: {8~9}",
        "<p>Request id {483920~119284}<p>Token: {dGhp+IHR2/Zm9v==~QW5v/B0b2+ZXJl==}<p>{1700000000~1700000456}",
        "<div class=topAd>{Soap~Cars}</div><p>Advertisement: {Soap~Cars}",
        "<iframe class=ad src=/{1~2}></iframe><iframe src=/ads/{1~2}></iframe><iframe src='/map?t={1~2}'></iframe>",
        "© 2019-{2026~2027} Harbour Party",
        "Made in {0.023~0.4410} s, request {9f3a2c1b, x7Kq9PzL2m~abcdef01, 4Tn8RwYc1e}",
        "You are visitor number {1,041~1,187}.",
        "You are our <b>{1041st~1042nd}</b> visitor!",
        "Visitors: {999~1 002} | Page views today: {5~17}",
        "Our words <small>Visitors: {41~57}</small><p>More words <small>Served at {12:00~13:00}</small>",
        "By Ann {987~1.2k} views",
        "This page has been viewed {12~13} times.",
        "<p>{1041~1187} visitors since 2004",
        "There are {3~12} users online",
        "Du er besøgende nr. {1.041~1.187}<p>Læst {5~6} gange<p>{5~6} visninger",
        "Besucher: {1.041~1.187}<p>{5~6} Aufrufe<p>Sie sind der {7~8}. Besucher",
        "あなたは{1041~1187}人目の訪問者です<p>閲覧数：{５~６}",
        "عدد الزوار: {١٠٤١~١١٨٧}<p>{5~6} مشاهدة",
        "<span class=hit-counter>{41~57}</span><p>00{1041~1187}<p><img src=/digits/{1~7}.gif>",
        "<div class=werbung>{Seife~Autos}</div>",
        "<aside aria-label=Advertisement>{<p class=ad>Soap~Cars}</aside>",
        "<ul><li data-ad-slot=1>{Soap~Cars}<li>News</ul>",
        "A <a rel=sponsored href=/{1~2}>{Soap~Cars}</a> b<img src=/ads/{1~2}.gif>",
        "<div class=has-ads>Ours<div id=ad>{Soap~Cars}</div></div>",
        "<ul class=related-posts><li><a href=/{1~2}>{Rain~Sun}</a></ul>",
        "<aside><h3>Mest læste</h3><a href=/{1~2}>{Regn~Sol}</a></aside>",
        "<p>{<a href=/a>Ferries</a>, <a href=/b>Schools</a>~<a href=/b>Schools</a>, <a href=/a>Ferries</a>}",
        "<a href='/join?id=1&amp;csrf={ab~cd}&amp;utm_source={x~y}'>Go</a> <a href='/a;jsessionid={AB12~CD34}'>Us</a>",
    ],
)
def test_stamps_ages_counters_tokens_and_adverts_are_no_change(page, now):
    assert verdicts(page, now=now) == {False}


@pytest.mark.parametrize("now", [SOON, MONDAY])
@pytest.mark.parametrize(
    "page",
    [
        "The vote is on {12~19} January",
        "The vote is on {2 January~2 February} 2027.",
        "The vote is on {2~9} January 2027. <small>Served at 12:0{1~2}:00</small>",
        "Open {Monday~Tuesday}",
        "We are open {Saturday~Sunday}",
        "The deadline is now {2027-01-12~2027-01-19}.",
        "Deadline: {2027-01-12~2027-01-19} 23:59:59",
        "Updated: the vote is on {12~19} January",
        "The list will be updated on {12~19} January.",
        "As of {12~19} January the fee rises",
        "Dinner is served at {18:00~19:00}.",
        "<dt>Date<dd>{12~19} January 2027<dt>Time<dd>19:00",
        "<p><i class='fa fa-clock'></i> {19:00~19:30}",
        "<table><tr><td>Ferry<td>{9:07~9:37}</table>",
        "<footer>Open Monday to {Friday~Thursday}</footer>",
        "<footer><p>Next meeting: {12~19} January 2027</footer>",
        "Afstemningen er {tirsdag~onsdag} den 12. januar",
        "Mødet begynder kl. {19.00~19.30}",
        "Die Frist endet am {12.01.2027~19.01.2027}.",
        "Geöffnet am {Montag~Dienstag}",
        "投票は{1月12日~1月19日}です。",
        "{月~火}曜日は休館です。",
        "申込は{3~5}日前までに。",
        "التصويت يوم {١٢~١٩} يناير ٢٠٢٧",
        "مفتوح يوم {الاثنين~الثلاثاء}",
        "The plant closes on 1 January 20{30~40}.",
        "Version 3.11.{10~11} is out",
        "Wait {30~60} seconds",
        "The museum had {12,000~15,000} visitors last year.",
        "<p>{12,000~15,000} visitors came to the fair.",
        "<table><tr><td>Visitors<td>{12,000~15,000}</table>",
        "Votes: {1041~1187}",
        "<span class=counter>{1041~1187}</span> signatures",
        "<div class=views-field>{120~150}</div>",
        "Skatten bliver {30~40}.50 kr.",
        "The budget is {1~2}000000000",
        "Call +{4930123456789~4930987654321}",
        "Pay to DK{5000400440116243~5000400440116244}",
        "<div class='page has-ads'><p>We want {30~40} ferries</p></div>",
        "<div class=banner><h1>{30~40} ferries</h1></div>",
        "<div class=alert-banner>The bridge is {open~closed}</div>",
        "<div class=ad-layout><p>" + "A long programme. " * 200 + "<p>{30~40} ferries</div>",
        "<p class=advert>Soap<p>We want {30~40} ferries",
        "<div class=promo>Soap<p>We want {30~40} ferries",
        "<table><tr><td>Ann<td>{02:41:07~02:39:55}<tr><td>Bo<td>02:50:11</table>",
        "<ol><li>Ann, {2:41:07~2:39:55}</ol>",
        "Ann won in {12:41:07~12:39:55}.",
        "The record is {9.58~9.69} seconds",
        "We meet at {19:00~19:05} in the hall",
        "ISBN {9788702123456~9788702654321}",
        "Tel. {0301234567~0307654321}",
        "It costs {1234567890~2234567890} kr.",
        "<iframe src=/embed/{ferry~bridge}></iframe>",
        "<video><source src={ferry~bridge}.mp4></video>",
        "<img src=blank.gif data-src={ann~bo}.jpg>",
    ],
    ids=lambda page: page[:60],
)
def test_what_the_site_itself_says_is_kept(page, now):
    assert verdicts(page, now=now) == {True}


@pytest.mark.parametrize(
    ("first", "second"), [("/v1.pdf", "/v2.pdf"), ("/a?id=1", "/a?id=2"), ("/give", "//bets.test/give")]
)
@pytest.mark.parametrize("link", ["Read <a href='{}'>this</a>.", "<a href='{}'><img src=a.png></a>"])
def test_a_link_that_leads_elsewhere_is_a_change(link, first, second):
    assert compared(link.format(first), link.format(second), SATURDAY, SOON)


def test_a_true_clock_is_never_a_change_and_a_date_that_stays_is_none_either():
    chance = random.Random(1)
    forms = ("%A %d %B %Y", "%a, %b %d", "%d.%m.%Y %H:%M", "%I:%M %p", "%Y年%m月%d日", "%m/%d/%y", "%Y-%m-%dT%H:%M")
    for _ in range(500):
        form, zone = chance.choice(forms), timedelta(minutes=30 * chance.randint(-22, 28))
        then = SATURDAY + chance.uniform(0, 4e7)
        now = then + 10 ** chance.uniform(0, 7)
        first, second = ((datetime.fromtimestamp(at, UTC) + zone).strftime(form) for at in (then, now))
        assert verdicts(f"Today we have {{{first}~{second}}} here, and voted at {first} there", then, now) == {False}


@pytest.mark.parametrize("ending", [b"", b"\x02", b"\x03"])
def test_a_memory_made_by_earlier_rules_gives_no_verdict_of_change(ending):
    passages = [*wording.of("The vote is on 12 January 2027", SATURDAY).facts()]
    has_changed, memory = changes.compare(b"\x01\x02\x03\x04" * 3 + ending, passages)
    assert has_changed is None
    assert changes.compare(memory, passages)[0] is False
    assert changes.compare(memory, wording.of("The vote is on 19 January 2027", MONDAY).facts())[0] is True


def test_a_cell_is_read_with_its_row():
    rows = text.blocks(b"<table><tr><th>Bridge</th><td>Yes<tr><td>Ferry<td>No</table>", by_row=True)
    assert [(row.text, row.setting.name) for row in rows] == [("Bridge | Yes", "DATA"), ("Ferry | No", "DATA")]
