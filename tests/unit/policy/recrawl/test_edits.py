"""Edits and non-edits that look alike, on a page captured on Saturday 2 and Tuesday 12 January 2027."""

import random
import re
from datetime import UTC, datetime

import pytest

from harvester.extract.content.snapshots import snapshot
from harvester.policy.recrawl import differences
from harvester.postcrawl.compare import versions

URL = "http://www.a.test/"
TIMES = [datetime(2027, 1, *moment, tzinfo=UTC).timestamp() for moment in ((2, 10, 7, 31), (12, 14, 23, 5))]


def side_by_side(page, read=lambda captured, text: versions.of_page(URL, captured, text.encode())):
    """A page has its two versions as {first~second}."""
    texts = (re.sub(r"{(.*?)~(.*?)}", side, page, flags=re.DOTALL) for side in (r"\1", r"\2"))
    return versions.side_by_side(*map(read, TIMES, texts))


@pytest.mark.parametrize(
    "page",
    [
        "We {polish~Polish} the furniture.",
        "They blame {US~us} for it.",
        "<h2>{Save the harbour~SAVE THE HARBOUR}</h2>",
        "Wir danken {Ihnen~ihnen}.",
        "The dose is 5 {mg~Mg}.",
        "<div class=banner><h2>{Vote for change~Vote for stability}</h2></div>",
        "<div class=banner>The library is {open~closed} on Monday.</div>",
        "<div class=hero-banner><img src=/img/{spring~winter}.jpg alt=''></div>",
        "<div id=banner><a href=/join>Join {us~the party} today</a></div>",
        "<div class=promo><p>Members get {10~20}% off.</p><a href=/shop>Shop</a></div>",
        "<section class=sponsors><h2>Our sponsors</h2><ul><li>{Carlsberg~Tuborg}</li><li>Lego</li></ul></section>",
        "<div class=sponsor><p>Bill sponsor: Senator {Adams~Baker}</p></div>",
        "<div class=annonce><h3>Vélo à vendre</h3><p>Prix: {200~150} €</p><a href=/annonce/12>Voir</a></div>",
        "<div class=anzeige><h3>Wohnung, 3 Zimmer</h3><p>Miete {800~950} Euro</p></div>",
        "<div class=recommended><p>The recommended dose is {two~three} tablets.</p></div>",
        "<div class=related><p>This act {amends~repeals} the Act of 1998.</p></div>",
        "<section><h2>Related</h2><p>The council has {approved~rejected} a similar plan.</p></section>",
        "<section id=advertising><h2>Advertising</h2><p>We {do not accept~accept} political adverts.</p></section>",
        "<div class='alert banner'><p>Boil water notice {issued~lifted}.</p></div>",
        "The vote is on {2~12} January.",
        "The vote is on {2~12} January 2027 in the town hall.",
        "Afstemningen finder sted den {2~12}. januar.",
        "Die Sitzung findet am {02~12}.01.2027 statt.",
        "{2~12} January, general meeting",
        "Bad weather moves the race to {2~12} January.",
        "<p>Time: {14:05~14:35}<p>Place: Town hall",
        "Deadline: {2~12} January 2027",
        "<li>Next meeting: {2027-01-02~2027-01-12}</li>",
        "投票は1月{2~12}日に行われます。",
        "<table><tr><td>Hearing</td><td>{2~12} January</td></tr><tr><td>Vote</td><td>1 March</td></tr></table>",
        "<h2>Concert on {2~12} January</h2>",
        "The club was founded {5~7} years ago.",
        "He resigned {3~9} days ago, the paper says.",
        "<ul><li>8:07</li><li>{9:07~9:12}</li><li>10:37</li></ul>",
        "<table><tr><td>8:07</td></tr><tr><td>{9:07~9:12}</td></tr></table>",
        "<h3>First ferry</h3><p>{9:07~9:12}</p>",
        "<dl><dt>Departure</dt><dd>{9:07~9:22}</dd></dl>",
        "<div class=departure><div>Aarhus</div><div>{9:07~9:37}</div></div>",
        "The eclipse begins at {10:15:01~10:17:44}.",
        "<ol><li>{2:41:07~2:39:55}</li><li>2:45:10</li></ol>",
        "<img src='/image.php?id={1~2}'>",
        "<img src='/thumb?file={mayor~deputy}.jpg&w=300'>",
        "<img src='/_next/image?url=%2F{a~b}.jpg&w=640&q=75'>",
        "<img src='/image.php?id={1700000001~1700000002}'>",
        "<p>The debt is now {1700000001~1700000002} in all</p>",
        "<img src='/getfile?uuid={0b8e1c52-7d1f-4c4e-9a58-0f1d2e3c4b5a~7c9e6679-7425-40de-944b-e07fc1f90ae7}'>",
        "<iframe src='https://video.test/embed?v={dQw4w9WgXcQ~9bZkp7q19f0}'></iframe>",
        "<iframe src='https://maps.test/embed?q={Aarhus~Odense}'></iframe>",
        "<video src='/stream?clip={4~5}'></video>",
        "<picture><source srcset=/img/{a~b}.webp><img src=/img/x.jpg></picture>",
        "<object data=/files/{plan~plan2}.pdf></object>",
        "<img src=/img/mayor.jpg alt='{The mayor~The former mayor}'>",
        "<a href=/files/{Report~report}.pdf>The report</a>",
        "<a href='https://www.youtube.com/watch?v={dQw4w9WgXcQ~9bZkp7q19f0}'>Watch</a>",
        "<h3>For</h3><p>{Anna~Bo}</p><h3>Against</h3><p>{Bo~Anna}</p>",
        "<ol><li>{Anna~Bo}</li><li>{Bo~Anna}</li></ol>",
        "<header><p>Next meeting: {5~6} March 2027</p></header>",
        "<header><p>Open today {9:00-17:00~10:00-16:00}</p></header>",
        "<header><div class=banner>Election on {2~12} January</div></header>",
        "<footer><p>Phone: {3312 3456~3312 9999}</p></footer>",
        "<footer><p>Open Monday to Friday {9:15~9:45}-17:00</p></footer>",
        "<footer><p>Chair: {Anna Holm~Bo Berg}</p></footer>",
        "<footer><p>Charity no. {1089464~1089465}</p></footer>",
        "<footer><p>We answer queries within {3~5} days.</p></footer>",
        "<footer><p>Hosted by {Acme~Zenith} Ltd</p></footer>",
        "<footer><p>Room {B12~B14}</p></footer>",
        "Results for the covid-19-vaccination-{programme~review} are in.",
        "<a href=/news/2027-budget-{approved~rejected}-by-council>Budget</a>",
        "<a href='/viewtopic.php?t={101~102}'>Thread</a>",
        "<a href='/shop?brand={acme~zenith}'>Shop</a>",
        "<a href='/?s={ferry~bridge}'>Search</a>",
        "<a href='/files/my report {1~2}.pdf'>Report</a>",
        "<a href='#/{one~two}'>Go</a>",
        "The law was updated on {5~6} March 2026.",
        "Latency fell to {20~35} ms after the change.",
        "The server answers in {20~35} ms.",
        "Reaction time is {1.5~2.5} seconds.",
        "Use the code {SAVE20NOW5~SAVE30NOW5} at checkout.",
        "Send to {bc1qxy2kgdygjrsqtzq2n0yrf2493p83kkfjhx0wlh~bc1qar0srrr7xfkvy5l643lydnw9re59gtzzwf5mdq}",
        "<div class=card><h3>Concert</h3><div class=card-footer>{5~6} March 2027</div></div>",
        "<div class=today>Concert at {19:00~20:00}</div>",
        "<div id=3f2ad9c1><p>We {do~don't}</p></div>",
        "<p class=ad-price>{80~60} EUR</p>",
        "<h2 id=ad-hominem>{Bad~Good} arguments</h2>",
        "<div class=banner style='background-image:url('/img/{a~b}.jpg')'></div>",
        "<div class=banner><img src=/banners/{a~b}.jpg></div>",
        "<div class=banner><p>{Watch~See} our film</p><iframe src=https://www.youtube.com/embed/x></iframe></div>",
        "<div class=banner><p>We {win~lose}</p><div class=ad><a href=https://x.test>Soap</a></div></div>",
        "<div class=promo><p>Tickets {50~60} kr.</p><a href='https://tickets.test/?utm_source=us'>Buy</a></div>",
        "<div class=banner><img src=https://cdn.cloud.net/{a~b}.jpg></div>",
        "<div class=recommended><p>Take {two~three}.</p><a href=/more>More</a></div>",
        "<div class=related-links><a href=https://{soap~cars}.test/>Partner</a></div>",
        "<p>{We do~<s>We do</s>}</p>",
        "Published {5~7} years ago, the book still sells.",
        "By then the mill had closed {5~7} years ago.",
        "By law it ended {5~7} years ago.",
        "<li>Founded {5~6} years ago</li>",
        "Today we announce that the vote is on {2~12} January.",
        "<p>Meeting <span>{2~12} January</span> in the hall</p>",
        "The vote (on {2~12} January) is open",
        "<p>Closing date (<b>{2~12} January</b>) is firm</p>",
        "Town meeting - {2~12} January 2027",
        "<p>Our next meeting is<br>{2~12} January 2027</p>",
        "Doors open {MONDAY~Monday} only",
        "Winning time: {02:41:07~02:39:07}",
        "<p>8:07<br>{9:07~9:12}<br>10:07</p>",
        "Downloads: {5~10} per day",
        "<header><p>{12~19} June 2027</p></header>",
        "<header><p>{12 June 2026~11 June 2027}</p></header>",
        "<footer><p>Next meeting: <b>{5~6} March 2027</b></p></footer>",
        "<footer><p>Last ferry {23:07~23:37}</p></footer>",
        "<footer><p>VAT {DK12345678~DK12345679}</p></footer>",
        "<footer><p>Org.nr {5560360793~5560360794}</p></footer>",
        "<footer><p>Write to {frontdesk1~frontdesk2}@a.test</p></footer>",
        "<footer><p>Hostel {web1~Bo}</p></footer>",
        "<footer><p>See you at {festival2026~festival2027}</p></footer>",
        "<dl><dt>Ann<dd>{for~against}<dt>Bob<dd>{against~for}</dl>",
        "<dl><dt><a href=/a>Ann</a><dd>{<a href=/l>Left</a><dt>Bo<dd>None~None<dt>Bo<dd><a href=/l>Left</a>}</dl>",
        "<div><div>Adults</div><div>{100~Free}</div></div><div><div>Children</div><div>{Free~100}</div></div>",
        "<p>Chair<p>{<a href=/a>Ann</a><p>Deputy<p><a href=/b>Bo</a>~<a href=/b>Bo</a><p>Deputy<p><a href=/a>Ann</a>}",
        "<h2>Aims</h2><p>{Schools first.~Then roads.}<p>{Then roads.~Schools first.}",
        "<ul><li><a href=/a>Ann</a><br>{for~against}<li><a href=/b>Bo</a><br>{against~for}</ul>",
        "<ol>{<li><a href=/a>Ann</a><li><a href=/b>Bo</a>~<li><a href=/b>Bo</a><li><a href=/a>Ann</a>}</ol>",
        "<p>Budget<p><a href=/{a~b}.pdf>Download</a><p>Audit<p><a href=/{b~a}.pdf>Download</a>",
        "<img src=/{ann~bo}.jpg><p>Chair</p><img src=/{bo~ann}.jpg><p>Deputy</p>",
        "<section><h2>Werbung</h2><p>Wir wollen Tabakwerbung {verbieten~erlauben}.</p></section>",
        "<div id=werbung><h2>Werbung</h2><p>Wir sind {für~gegen} <a href=//b.test>das Gesetz</a>.</p></div>",
        "<section id=ads><h2>Ads near schools</h2><p>We {back~oppose} <a href=//b.test>the ban</a>.</p></section>",
        "<div><p><b>Werbung</b></p><p>Wir wollen sie {verbieten~erlauben}.</p></div>",
        "<p>Werbung: Wir wollen sie {verbieten~erlauben}.",
        "<section><h2>Advertisement</h2><p>We will {ban~allow} it.</p></section>",
        "<section><h2>広告</h2><p>賭博の広告を{禁止~許可}します。</p></section>",
        "<div><span>إعلان</span><p>{فتح~إغلاق} باب التسجيل</p></div>",
        "<p>Skoler</p>{<section><h2>Reklame</h2><p>Vi vil forbyde den.</p></section>~}",
        "<ul class=sponsors><li><a href=//b.test>Oil</a>{<li><a href=//c.test>Tobacco</a>~}</ul>",
        "<div class=sponsor-banner><a href=//b.test><img src=/{oil~gas}.png></a></div>",
        "<div class=banner><a href=//b.test>Sign {for~against} the bridge</a></div>",
        "<ul id=recommendations><li><a href=/1>Close it</a>{<li><a href=/2>Pay</a>~}</ul>",
        "<ul class=related-laws><li><a href=/1>Mines Act</a>{<li><a href=/2>Water Act</a>~}</ul>",
        "<div class=leaderboard><p>Ann {12~15}</p></div>",
        "<div class=today>{10:00~11:00}-17:00</div>",
        "<div class=clock>{10:00~11:00}-17:00</div>",
        "<div class=page-header><h2>Town meeting</h2><p>{19:05~19:35}</p></div>",
        "<p class=visitors>Adults {120~150}</p>",
        "<p class=hits>Adults {120~150}</p>",
        "<span class=price-now>{12:50~14:50}</span>",
        "<h2>Signatures</h2><span class=counter>{1041~2057}</span>",
        "<h2>Visitors</h2><p>Today<p>10-{17~15}",
        "<p>Visitors today: 41<p>{33124567~33124599}",
        "We have {40~60} guests online and 20 in the hall.",
        "<p>Winner: Ann<p>Time: {2:41:07~2:43:09}",
        "<p>Date: {2~12} January 2027<p>Place: Town hall",
        "<img src=/photo-{3f9a1c~8d7e02}.jpg>",
        "<img src=/chart.{20270102~20270112}.png>",
    ],
)
def test_an_edit_is_a_change_and_shows_in_the_difference(page):
    before, now, are_same = side_by_side(page)
    assert not are_same
    assert any(piece.mark != "same" for line in differences.lines(before, now) for piece in line)


@pytest.mark.parametrize(
    "page",
    [
        "<header><span>{lørdag den 2~tirsdag den 12}. januar 2027</span></header>",
        "<header><div>{3 May 2026~17 May 2026}</div></header>",
        "Time: {10:07~14:23}",
        "Time: {11:05~15:20}",
        "Time: {14:05~14:06}",
        "<span>{3 minutes~10 days} ago</span>",
        "Posted {3~13} days ago by Anna",
        "Anna commented {2 hours~10 days} ago",
        "The council published the plan {4~14} days ago, and wants your view.",
        "Posted {yesterday~11 days ago}",
        "Updated {5~2} minutes ago",
        "<li><a href=/a>Ferry is late</a> <time datetime=2027-01-02T09:00Z>{1 hour~1 week} ago</time></li>",
        "{58~48} days until the election",
        "<footer><p>Served by {web01~web03}</p></footer>",
        "<footer><p>Server: {app-7f9c4~app-2b1d8}</p></footer>",
        "<footer><p>{web-fra-2.a.test~web-ams-1.a.test}</p></footer>",
        "<footer><p>{23~27} queries in {0.042~0.051} seconds</p></footer>",
        "<footer><p>Page generated in {0.042~0.051} seconds with {14~17} queries.</p></footer>",
        "<footer><p>Queries: {14~17} | Memory: {2.1~2.4} MB | Node {3~5}</p></footer>",
        "<footer><p>Rendered in {41~58} ms on {prod-web-12~prod-web-7}</p></footer>",
        "<footer><p>Seite in {0,04~0,09} Sekunden erstellt, {12~15} Datenbankabfragen</p></footer>",
        "<footer><p>Ray ID: {8a1b2c3d4e5f6a7b~9f8e7d6c5b4a3f2e} • Your IP: {192.0.2.1~192.0.2.77}</p></footer>",
        "<footer><p>Build {a1b2c3d~f4e5d6c}</p></footer>",
        "<div class=debug>{23~27} queries. {0.412~0.377} seconds.</div>",
        "<img src='/logo.png?v={a8f5f16~e4d909c}'>",
        "<img src='/logo.png?v={3~4}'>",
        "<p>Served at {1798884451.123456~1799763785.4} to you</p>",
        "<p>This is build {1798884451123~1799763785456} of the page</p>",
        "<img src='/logo.png?{1798884451~1799763785}'>",
        "<img src='/webcam.jpg?t={1798884451~1799763785}'>",
        "<img src='/image.php?id=1&t={1798884451123~1799763785456}'>",
        "<img src='/image.php?id=1&_={0.4417~0.9921}'>",
        "<img src='/image.php?id=1&v={a8f5f167~e4d909c2}'>",
        "<img src='/a.jpg?itok={Xy3_k9Qa~pL0-m2Zr}'>",
        "<img src='https://cdn.a.test/a.jpg?Expires={1798884451~1799763785}&Signature={aB3dE5~zY9xW7}'>",
        "<img src='/captcha.php?sid={a8f5f167f44f~e4d909c290d0}'>",
        "<img src='https://stats.test/p.gif?r={4417~9921}' width=1 height=1>",
        "<img src='https://stats.test/hit?uid={4417~9921}' width=1 height=1>",
        "<img src=https://{img1~img3}.a.test/a.jpg>",
        "<iframe src='https://video.test/embed?v=dQw4w9WgXcQ&cb={4417~9921}'></iframe>",
        "<div class=ad><a href=https://shop.test/{shoes~hats}>Buy {shoes~hats}</a></div>",
        "<div class=ad>Buy {shoes~hats} now</div>",
        "<div class=advert>Cheap {flights~loans}!</div>",
        "<div class=banner><a href=https://{shoes~hats}.test/><img src=/b/{1~2}.gif></a></div>",
        "<div class=banner><a href='/adclick.php?id={1~2}'><img src=/b/{1~2}.gif></a></div>",
        "<div class=banner><iframe src=https://ads.test/{1~2}></iframe></div>",
        "<div class=promo><span>Advertisement</span><p>Try {Acme~Zenith} soap</p></div>",
        "<div class=sponsor><a rel=sponsored href=https://{soap~cars}.test/>{Acme~Zenith} soap is best</a></div>",
        "<div class=anzeige><small>Anzeige</small><a href=https://{soap~cars}.test/>Jetzt {Strom~Gas} sparen</a></div>",
        "<div class=annonce><a href='https://{soap~cars}.test/?utm_source=x'>Køb {sko~hatte}</a></div>",
        "<div id=div-gpt-ad-{123~456}-0><iframe src=https://tpc.googlesyndication.com/{a~b}></iframe></div>",
        "<a href='https://ad.doubleclick.net/clk;{1~2}'><img src=https://s0.2mdn.net/{1~2}.gif></a>",
        "<p class={a~b}>The {same  text~same text}{&nbsp;~ }here&{amp~#38}; there</p>",
        "<div id=header><div class=date>{Saturday, January 2~Tuesday, January 12}, 2027</div></div>",
        "<header><span>{14:05~09:40}</span></header>",
        "<header><p>Time: {14:00~09:30}</p></header>",
        "Time: {14:05~14:10}",
        "<header>{Saturday 2~Saturday 16} January 2027</header>",
        "<div class=ad-300x250>{Soap~Cars}</div>",
        "<footer>Server name: {zeus~hera} | Query count: {12~15}</footer>",
        "Time: {14:05~09:30}",
        "<ul><li><a href=/a>Story</a> {5~15} days ago</li></ul>",
        "<ul><li><a href=/a>Story</a><br>{5 minutes~2 hours} ago</li></ul>",
        "12 points by anna {3 hours~10 days} ago | hide",
        "Last reply {3~4} minutes ago",
        "Served by {web01~web03} in {12~15} ms",
        "Generated by {node-3~node-7} with {12~15} queries",
        "{12~15} queries",
        "<footer><p>Host: {www3~www7}</p></footer>",
        "<footer><p>Powered by {srv-03~srv-11} (db: {12~15} queries, {0.02~0.04}s)</p></footer>",
        "<footer><p>Time: {0.123~0.231}s | {12~15} Queries | GZIP: On</p></footer>",
        "<footer><p>SQL queries: {12~15} / Peak memory: {2.1~2.4} MiB</p></footer>",
        "<div class=site-footer><p>{fe1~fe2}</p></div>",
        "<div id=footer-info><p>Served by {mw1~mw2}</p></div>",
        "<div class=ad-container><h3>{Soap~Cars}</h3><a href=https://{soap~cars}.test>Buy</a></div>",
        "<div class=sidebar-ad><img src=/img/{a~b}.jpg></div>",
        "<div class=ad-banner>{Soap~Cars} half price</div>",
        "<ins class=adsbygoogle data-ad-slot={1~2}><iframe src=/{1~2}></iframe></ins>",
        "<div class=banner><a href='/out?to={1~2}'><img src=/b/{1~2}.gif alt={Soap~Cars}></a></div>",
        "<div class=sponsored><p>{Soap~Cars} for all</p><small>Sponsored</small></div>",
        "<div class=sponsored-content>Sponsored by {Acme~Zenith}</div>",
        "<div class=banner>Advertisement: {Soap~Cars}</div>",
        "<img src='/chart.php?t={1~2}'>",
        "<img src='/image.php?id=1&v={3~4}'>",
        "<img src='/image.php?id=1&v={20270102~20270112}'>",
        "<img src='/a.jpg?d={20270102100731~20270112142305}'>",
        "<img src='https://scontent.test/a.jpg?oh={00_AfB3k9xLm2Qp8Zr4~00_AfC81mPq7Ya3Bc9X}&oe={65A1B2C3~65B2C3D4}'>",
        "<ul>{<li><a href=/a>Us</a><li><a href=/b>News</a>~<li><a href=/b>News</a><li><a href=/a>Us</a>}</ul>",
        "<div><h3><a href=/{a>A~b>B}</a></h3>{Wet~Dry}</div><div><h3><a href=/{b>B~a>A}</a></h3>{Dry~Wet}</div>",
        "<li><a href=/{a>A~b>B}</a><br>{1 hour~9 days} ago</li><li><a href=/{b>B~a>A}</a><br>{2~8} days ago</li>",
        "<div><a href=/{a~b}><img src=/{a~b}.png></a><a href=/{b~a}><img src=/{b~a}.png></a></div>",
        "<p>Oslo {11:07~15:23}<p>Baku {14:07~18:23}",
        "We have {one guest and no members~4 guests and 2 members} online",
        "{4~7} users online :: 0 hidden and {4~7} guests (based on users active over the past 5 minutes)",
        "Aktuell sind {4~7} Gäste und keine Mitglieder online",
        "Besucher: {1041~1057} | Heute: {41~57} | Gestern: {80~75}",
        "<h3>Visitor counter</h3><table><tr><td>Today<td>{41~57}<tr><td>This week<td>{80~96}</table>",
        "<table class=vvisit_counter><tr><td>Today<td>{41~57}<tr><td>All<td>{80~96}</table>",
        "<dl><dt>Besøg i dag<dd>{41~57}<dt>I alt<dd>{1.041~1.057}</dl>",
        "<footer><div class=counter><img src=/d/{4~5}.gif><img src=/d/{1~7}.gif></div></footer>",
        "<div class='g g-1'><div class='g-single a-{3~7}'><a href=//{b~c}.test>{Soap~Cars}</a></div></div>",
        "<div id=topad>{Soap~Cars}</div>",
        "<div class=leaderboard><a href=//{b~c}.test><img src=/{b~c}.gif></a></div>",
        "<div><span>PR</span><a href=//{b~c}.test><img src=/{b~c}.gif></a></div>",
        "<div><h3>إعلان</h3><a href=//{b~c}.test><img src=/{b~c}.gif></a></div>",
        "<div class=ad><h4>Advertisement</h4><p>{Soap~Cars}</p></div>",
        "<p>Ours <span class=ad><script></script>{Soap~Cars}</span></p>",
        "<a href='/?task=logout&{a8f3c2d4e5a8f3c2d4e5a8f3c2d4e5aa~0b91ad83ff0b91ad83ff0b91ad83ff12}=1'>Log out</a>",
        "<p>Date: {2~12} January 2027",
        "<img src=/logo.{8d7e~3f9a}.png>",
    ],
)
def test_what_changes_by_itself_is_no_change(page):
    assert side_by_side(page).are_same


def test_swapped_values_are_shown_beside_their_labels_even_with_another_edit():
    before, now, _ = side_by_side("<dl><dt>Ann<dd>{for~against}<dt>Bo<dd>{against~for}</dl><p>End{~<p>More}")
    shown = [(piece.mark, piece.text) for line in differences.lines(before, now) for piece in line]
    assert [text for mark, text in shown if mark == "same"] == ["Ann", "Bo", "End"]
    assert [text for mark, text in shown if mark == "added"] == ["against", "for", "More"]


def test_any_new_order_of_paragraphs_is_a_change_and_none_of_a_menu_is():
    chance = random.Random(1)
    for _ in range(200):
        old = chance.choices("abcd", k=chance.randrange(1, 8))
        new = chance.sample(old, len(old))
        for form, are_same in (("<p>{0}", old == new), ("<li><a href=/{0}>{0}</a>", True)):
            first, second = ("".join(map(form.format, words)) for words in (old, new))
            found = side_by_side(f"<ul>{{{first}~{second}}}</ul>")
            assert found.are_same == are_same
            assert any(differences.lines(found.before, found.now)) != are_same


@pytest.mark.parametrize("text", ["They blame {US~us}.", "Ferry\n{9:07~9:12}", "For\n{Ann\nAgainst~Against\nAnn}"])
def test_a_documents_case_times_and_order_count(text):
    before, now, are_same = side_by_side(text, lambda at, text: versions.of_document(URL, at, text.splitlines()))
    assert not are_same
    assert [*differences.lines(before, now)]


@pytest.mark.parametrize(("query", "are_same"), [("v={ferry~bridge}", False), ("v=ferry&amp;cb={1~2}", True)])
def test_the_frames_of_a_rendered_page_are_compared(query, are_same):
    page = f'<p>Watch</p><iframe name="{{a~b}}" src="/embed?{query}">{{Unseen~words}}</iframe>'
    assert side_by_side(page, lambda at, dom: versions.of_page(URL, at, snapshot(dom, URL))).are_same == are_same
