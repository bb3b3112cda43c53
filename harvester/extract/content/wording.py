"""What a passage says, without what differs on every visit: tokens, counters, ages and clocks."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from harvester import lazy_re
from harvester.extract.content import moments
from harvester.extract.content.moments import Moment
from harvester.extract.content.text import COUNTER, FOOTER, ROW, WITHOUT_MARKS

# Arabic, Persian and full-width digits are read as the usual ones.
_PLAIN = str.maketrans("٠١٢٣٤٥٦٧٨٩۰۱۲۳۴۵۶۷۸۹０１２３４５６７８９：（），٬", "0123456789" * 3 + ":(),,")
_AGE = (
    r"\b(?:(?:\d{1,3}|an?|one|a few) ?(?:second|sec|minute|min|hour|hr|day|week|month|[smhdw])s?|(?:\d|a) years?) ago\b"
    r"|\bvor (?:\d{1,3}|eine[mr]|wenigen) (?:sekunde|minute|min|stunde|std|tag|woche|monat)(?:e?n)?\b"
    r"|\b(?:\d{1,3}|e[nt]) (?:sekund|minut|min\.?|time|dag|uge|måned)(?:e?r|e|ter)? siden\b"
    r"|\b\d{1,3} ?(?:秒|分|時間|日|週間|[かヶカ]月)前(?!まで|に|から)|たった今|\bjust now\b|\bgerade eben\b"
    r"|(?:منذ|قبل) (?:\d{1,3} )?(?:ثاني|ثوان|دقيق|دقائق|ساع|يوم|أيام|أسبوع|أسابيع)[^ .،]{0,4}(?! من)"
    r"|\b(?:il y a|hace) (?:\d{1,3}|un[ea]?) (?:seconde|segundo|minut[eo]|heure|hora|jour|día|semaine|semana)s?\b"
    r"|\b\d{1,3} (?:sekunder|minut(?:er|en)?|timm(?:e|ar)|uur|dag(?:ar|en)?) (?:sedan|geleden)\b"
    r"|\b(?:yesterday|i går|gestern)$|昨日$|أمس$"
)
_NUMBER = r"\d(?:[\d.,']|(?<=\d) (?=\d{3}\b)){0,14}(?<!\D)(?: ?[km]\b|万)?"
_GAP = r"[ :#\x02\x03]{0,4}"
_START = r"(?:^|(?<=[|·•(\x02\x03])|(?<=[|·•.!,\u2013-] ))"
_END = r"(?= ?(?:$|[|·•),\x03\u2013-]))"
_VIEWS = (
    r"(?:(?:page ?)?views?|hits|reads|downloads|(?:side)?visninger|(?:seiten)?aufrufe|zugriffe"
    r"|مشاهد(?:ة|ات)|閲覧数|アクセス数)"
)
_VISITORS = (
    r"(?:visit(?:or|e|eur|a|ante)?s|besøg(?:ende)?|besøkende|besök(?:are)?|bezoekers|besucher?"
    r"|(?:hit|visit|visitor) count(?:er)?|besøgstæller|besucherzähler|(?:(?:users|guests) )?online(?= now|:)"
    r"|(?:عدد )?(?:ال)?(?:زوار|زيارات|مشاهدات)|زائر|زيارة|訪問者数?)"
)
_SO_FAR = (
    r"(?: (?:today|so far|now|online|total|count(?:er)?|i dag|i alt|heute|gesamt|اليوم|(?:since|siden|seit) \d{4}:))?"
)
# A sentence that tells of visitors is the author's. A counter is a label and a number, or one of a few set phrases.
_COUNTERS = (
    rf"{COUNTER}[^\d|]{{0,20}}{_NUMBER}(?=\W*$| ?[|{COUNTER}])|^{FOOTER}?(?:counter: )?00\d{{3,7}}$",
    rf"\b{_NUMBER}{_GAP}{_VIEWS}{_SO_FAR}{_END}|{_VIEWS}{_SO_FAR} ?:{_GAP}{_NUMBER}",
    rf"{_START}(?:(?:total|unique|number of|antal|anzahl) )?(?:{_VIEWS}|{_VISITORS}){_SO_FAR}"
    rf"{_GAP}{_NUMBER}(?=\.?$|[^\w ]| \W|[人回])",
    rf"{_START}{_NUMBER}{_GAP}(?:{_VIEWS}|{_VISITORS})(?:{_SO_FAR}(?:\.?$|{_END})|(?= (?:since|siden|seit|منذ) ))",
    rf"(?:visitor|besøgende|gæst|besucher|الزائر) (?:number|no\.?|nummer|nr\.?|رقم|(?=#)){_GAP}{_NUMBER}",
    rf"\b(?:you are (?:the |our |visitor )|sie sind der ){_GAP}{_NUMBER}"
    r"(?:(?:st|nd|rd|th|\.) (?:visitor|besucher)|(?=\W*$| today| since))",
    rf"\b(?:site|page) has had {_NUMBER} (?:{_VIEWS}|{_VISITORS})|\b{_NUMBER} people are (?:reading|viewing)",
    rf"\b(?:viewed|visited|accessed|read|downloaded|vist|set|læst|besøgt){_GAP}{_NUMBER}{_GAP}(?:times?|gange?)\b",
    rf"\b{_NUMBER}{_GAP}(?:-?mal (?:aufgerufen|gelesen|angesehen|besucht)"
    r"|人目の(?:訪問者|お客様)|回(?:閲覧|視聴|表示))",
    rf"\b{_NUMBER} (?:users?|guests?|visitors?|people|brugere|gæster|besucher|benutzer|gäste) online\b",
)
_OTHERS = (
    r"(?:©|\(c\)|copyright)[ ©]{0,3}(?:\d{4} ?[\u2013-] ?)?\d{4}\b",
    rf"^{FOOTER}?(?:advertisement|advert|ad|sponsored|annonce|reklame|anzeige|werbung|広告|إعلان ممول):.{{1,200}}$",
    # This is the time that a page took to make. A runner takes longer, and is timed less finely.
    r"\b\d[\d.,]{0,15} ?ms\b"
    r"|\b(?=[0-4][.,]|\d+[.,]\d{3})(?:\d+[.,]\d{1,9} ?(?:seconds?|secs?|sekunde[nr]|秒|ثانية)|\d+[.,]\d{2,9} ?s\b)",
    r"\b(?:token|nonce|csrf|(?:session|request|trace|ray)[ _-]?id)[ :=]{1,3}(?:(?=\S{0,15}\d)\S{6,}|\S{16,})",
    # A token is long, and is no telephone number, round sum or bank account.
    r"(?P<figure>(?<!\+)\b(?!(?!1[6-9]\d{8}\b)\d{1,6}0{6,9}\b)\d{10,}[.\d]*)"
    r"|\b(?![a-z]{2}\d{14,}\b)(?=[a-z_-]{0,15}\d)[a-z0-9_-]{16,}",
    # A shorter one is hexadecimal, or has letters among its digits, as no word or figure has.
    r"\b(?=[a-z0-9]{8,15}\b)(?:(?=\d*[a-f])(?=[a-f]*\d)[a-f0-9]+|[a-z]*\d+[a-z]+\d[a-z0-9]*)\b",
)
_PASSING = lazy_re.compile("|".join((f"(?P<age>{_AGE})|(?P<moment>{moments.PATTERN})", *_COUNTERS, *_OTHERS)), re.ASCII)
# These show that a long number is the author's.
_BEFORE_FIGURE = lazy_re.compile(
    r"(?:\b(?:call|ring|tel|tlf|(?:tele)?(?:phone|fon)|fax|mobile?|isbn(?:-1[03])?|ean|account|konto|kr|eur|usd|dkk)"
    r"|電話|هاتف|[$€£¥])[ .:|]{0,3}$"
)
_AFTER_FIGURE = lazy_re.compile(r" ?(?:(?:kr|kroner|eur|euros?|usd|dollars|dkk)\b|[$€£円])")
_CHARS_AROUND = 60


class Wording(NamedTuple):
    words: str  # These are in lower case, with a "#" in place of each moment, token and counter.
    moments: tuple[Moment, ...] = ()

    def is_same_as(self, other: Wording) -> bool:
        is_alike = self.words == other.words and len(self.moments) == len(other.moments)
        return is_alike and all(map(Moment.is_same_as, self.moments, other.moments))

    def facts(self) -> Iterator[list[str]]:
        """Yield each thing that the passage says, in all the forms in which it may be known already."""
        yield [self.words]
        for place, moment in enumerate(self.moments):
            if moment.has_time or not moment.is_clock:
                kind = "time" if moment.has_time else "date"
                # A clock is as well known as its self. It is remembered since it may not look like one next time.
                forms = [f"{self.words} {place} {moment.text}", *([self.words] if moment.is_clock else [])]
                yield [*forms, *(f"{kind} in zone {zone}" for zone in moment.zones())]


def of(passage: str, captured: float) -> Wording:
    """Read a passage of a page, or a line of any text, that was captured at this time."""
    text, found = " ".join(passage.removesuffix(ROW).lower().translate(_PLAIN).split()), list[Moment]()

    def replacement(match: re.Match[str]) -> str:
        before = text[max(match.start() - _CHARS_AROUND, 0) : match.start()]
        after = text[match.end() : match.end() + _CHARS_AROUND]
        if match["figure"] and (_BEFORE_FIGURE.search(before) or _AFTER_FIGURE.match(after)):
            return match[0]
        if match["age"]:  # A date often takes its place as it grows.
            found.append(Moment(match[0], captured, is_clock=True))
        elif match["moment"]:
            found.append(
                moments.read(match[0], before, after, captured, text.startswith(FOOTER), passage.endswith(ROW))
            )
        return "#"

    return Wording(_PASSING.sub(replacement, text).translate(WITHOUT_MARKS), tuple(found))
