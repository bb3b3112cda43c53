"""What on a page is a clock, a token or an advert, and what only looks like one."""

import pytest

from harvester.extract.content import text


def said(markup):
    return [text.without_passing(block.lower(), 2027) for block in text.passages(markup.encode(), by_row=True)]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Lørdag den 2. januar 2027 kl. 9.05", "Mandag den 4. januar 2027 kl. 14.30"),
        ("Opdateret for 5 minutter siden", "Opdateret for 1 time siden"),
        ("Stand: Sonntag, 28. Februar 2027, 9.05 Uhr", "Stand: Montag, 1. März 2027, 14.30 Uhr"),
        ("Aktualisiert vor 5 Minuten", "Aktualisiert vor 2 Stunden"),
        ("更新2027年1月2日(土) 午前9時05分", "更新2027年1月4日(月) 午後2時30分"),
        ("2027/01/02 5分前", "2027/01/04 ２時間前"),
        ("السبت ٢ يناير ٢٠٢٧ ٩:٠٥ ص", "الاثنين ١ فبراير ٢٠٢٧ ٢:٣٠ م"),
        ("منذ 5 دقائق", "منذ 11 ساعة"),
        ("Made in 0.023 s, request 9f3a2c1b, x7Kq9PzL2m", "Made in 0.4410 s, request abcdef01, 4Tn8RwYc1e"),
        ("<div class=werbung>Seife</div>", "<div class=werbung>Autos</div>"),
        ("<aside aria-label=Advertisement><p class=ad>Soap</aside>", "<aside aria-label=Advertisement>Cars</aside>"),
        ("<ul><li data-ad-slot=1>Soap<li>News</ul>", "<ul><li data-ad-slot=1>Cars<li>News</ul>"),
        ("A <a rel=sponsored>Soap</a> b<img src=/ads/1.gif>", "A <a rel=sponsored>Cars</a> b<img src=/ads/2.gif>"),
        ("<div class=has-ads>Ours<div id=ad>Soap</div></div>", "<div class=has-ads>Ours<div id=ad>Cars</div></div>"),
    ],
)
def test_clocks_tokens_and_adverts_are_left_out(first, second):
    assert said(first) == said(second)


@pytest.mark.parametrize(
    "page",
    [
        "<div class='page has-ads'><p>We want {} ferries</p></div>",
        "<div class=banner><h1>{} ferries</h1></div>",
        "<div class=ad-layout><p>" + "A long programme. " * 200 + "<p>{} ferries</div>",
        "<p class=advert>Soap<p>We want {} ferries",
        "<div class=promo>Soap<p>We want {} ferries",
        "<p>The plant closes on 1 January 20{}.",
        "<p>Værket lukker 1.1.20{}.",
        "<p>20{}年1月1日に閉鎖します。",
        "<p>Skatten bliver {}.50 kr., eller {}000000 i alt",
    ],
)
def test_what_the_site_itself_says_is_kept(page):
    assert said(page.format(30, 30)) != said(page.format(40, 40))


def test_a_cell_is_read_with_its_row():
    assert said("<table><tr><th>Bridge</th><td>Yes<tr><td>Ferry<td>No</table>") == [b"bridge | yes", b"ferry | no"]
