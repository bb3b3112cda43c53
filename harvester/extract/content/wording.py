"""What a passage says, without what differs on every visit: tokens, counters, ages and clocks."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from harvester import lazy_re
from harvester.extract.content import addresses, ages, moments
from harvester.extract.content.ages import Age
from harvester.extract.content.moments import BEGINS_CLAUSE, ENDS_CLAUSE, Moment
from harvester.extract.content.outline import Setting
from harvester.extract.content.text import COUNTER, SMALL, WITHOUT_MARKS, Block

# Arabic, Persian and full-width digits are read as the usual ones. Only İ would become two letters in lower case.
_PLAIN = str.maketrans("٠١٢٣٤٥٦٧٨٩۰۱۲۳۴۵۶۷۸۹０１２３４５６７８９：（），٬İ", "0123456789" * 3 + ":(),,i")
_NUMBER = r"\d(?:[\d.,']|(?<=\d) (?=\d{3}\b)){0,14}(?<!\D)(?: ?[km]\b|万)?"
_GAP = r"[ :#\x02-\x04]{0,4}"
_START = r"(?:^|(?<=[|·•(\x02-\x04])|(?<=[|·•.!,\u2013-] ))"
_END = r"(?= ?(?:$|[|·•),\x03\x04\u2013-]))"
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
    rf"{COUNTER}[^\d|]{{0,20}}{_NUMBER}(?=\W*$| ?[|{COUNTER}])|^{SMALL}?(?:counter: )?00\d{{3,7}}$",
    rf"\b{_NUMBER}{_GAP}{_VIEWS}{_SO_FAR}{_END}|{_VIEWS}{_SO_FAR} ?:{_GAP}{_NUMBER}(?!\d| (?:per|pr|pro|a)\b)",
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
_ALWAYS = (
    r"(?:©|\(c\)|copyright)[ ©]{0,3}(?:\d{4} ?[\u2013-] ?)?\d{4}\b",
    rf"^{SMALL}?(?:advertisement|advert|sponsored|annonce|reklame|anzeige|werbung|広告|إعلان ممول):.{{1,200}}$",
    r"\b(?:token|nonce|csrf|(?:session|request|trace|ray)[ _-]?id)[ :=]{1,3}(?:(?=\S{0,15}\d)\S{6,}|\S{16,})",
    r"\bsession[ :=]{1,3}(?=\S{0,15}\d)[\w+/=-]{16,}",
)
_MACHINE = (
    r"(?:web|www|app|srv|server|node|host|prod|frontend|backend|edge|cache|pod|ip|fe|lb)(?:server|[.-][a-z]{1,12}){0,3}"
    r"-?(?!20\d\d\b)\d[\w.-]{0,60}+(?!@)"
)
# These are what a server says of its own work. An author may write the same, so each needs a second sign.
_NOTES = (
    # A runner takes longer than a page, and is timed less finely.
    r"\b\d[\d.,]{0,15} ?ms\b"
    r"|\b(?=[0-4][.,]|\d{1,9}[.,]\d{3})\d{1,9}[.,](?:\d{1,9} ?(?:seconds?|secs?|sekunde[nr]|秒|ثانية)|\d{1,9} ?s\b)",
    r"\b\d{1,5} (?:(?:sql|db|database) )?(?:quer(?:y|ies)|\w{0,12}abfragen|forespørgsler|requêtes)\b"
    r"|\b(?:queries|query count|abfragen|load|memory(?: usage| used)?): ?\d[\d.,]{0,9}",
    rf"\b(?:served (?:by|from)|(?:server(?: ?name)?|hostname|node|backend|instance):) ?[\w.-]{{1,60}}"
    r"(?= ?(?:$|[|·•,(\x04])|\. | - | in | at )"
    rf"|\b{_MACHINE}|\b(?:server|node) \d{{1,3}}\b|\bip(?: address)?(?: is|:)? [\d.:a-f]{{7,39}}"
    r"|\b(?:build|revision):? [0-9a-f]{7}\b",
)
# A token is a Unix time, a UUID, or a run in which letters and digits alternate as they do in no word or figure.
_TOKEN = (
    r"(?<!\+)\b1[6-9]\d{8}(?:\d{3}|\.\d{1,9})?\b|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b"
    r"|\b(?![a-z]{2}\d{14})(?=[a-z0-9]{8})"
    r"(?:(?=\d*+[a-f])(?=[a-f]*+\d)[a-f0-9]++|[a-z]*+\d++[a-z]++\d[a-z0-9]*+|(?=[a-z]*+\d)[a-z0-9]{16,}+)\b"
)
_PASSING = lazy_re.compile(
    "|".join(
        (
            f"(?P<age>{ages.PATTERN})|(?P<moment>{moments.PATTERN})",
            *_COUNTERS,
            *_ALWAYS,
            f"(?P<note>{'|'.join(_NOTES)})|(?P<token>{_TOKEN})",
        )
    ),
    re.ASCII,
)
_OF_A_SERVER = lazy_re.compile(
    r"\b(?:generated|rendered|render:|(?<![a-z] )(?:served|server:|took|elapsed|queries:)"
    r"|(?:made|built|created|loaded|processed) in|(?:page|search|request) (?:took|served|was served)|results \("
    r"|(?:load|render|execution|generation|response) time(?! is| was)|generiert|erstellt|genereret)|生成"
)
_GOES_ON = lazy_re.compile(r" (?!(?:in|on|with|using|and|by|erstellt|generiert)\b)\w")
_OF_A_TOKEN = lazy_re.compile(
    r"\b(?:token|nonce|csrf|session|request|trace|visit(?:or)?|cache|etag|build|ref(?:erence)?|id|sid|timestamp)\b[^.|]{0,30}$"
)
_OF_THE_AUTHOR = lazy_re.compile(
    r"(?:\b(?:call|ring|tel|tlf|(?:tele)?(?:phone|fon)|fax|mobile?|account|konto|sha-?\d*|md5|checksum|fingerprint"
    r"|commit|code|bitcoin|wallet|no|nr)|電話|هاتف)[ .:|\"\x04]{0,5}$"
)
_LONGEST_CODE = 15  # A run of capitals and digits that is no longer is a product's number or the like.
_CHARS_AROUND = 60


class Wording(NamedTuple):
    words: str  # These have a "#" in place of each moment, age, token and counter.
    moments: tuple[Moment | Age, ...] = ()

    def is_same_as(self, other: Wording) -> bool:
        is_alike = self.words == other.words and len(self.moments) == len(other.moments)
        return is_alike and all(map(_are_same, self.moments, other.moments))

    def facts(self) -> Iterator[list[str]]:
        """Yield each thing that the passage says, in all the forms in which it may be known already.

        An age is not among them, since a checksum cannot show whether it has kept step.
        """
        yield [self.words]
        for place, moment in enumerate(self.moments):
            if isinstance(moment, Moment) and (moment.has_time or not (moment.is_clock or moment.is_dateline)):
                kind = "time" if moment.has_time else "date"
                # A clock is as well known as its self. It is remembered since it may not look like one next time.
                forms = [f"{self.words} {place} {moment.text}", *([self.words] if moment.is_clock else [])]
                yield [*forms, *(f"{kind} in zone {zone}" for zone in moment.zones())]


def _are_same(first: Moment | Age, second: Moment | Age) -> bool:
    if isinstance(first, Moment) and isinstance(second, Moment):
        return first.is_same_as(second)
    if isinstance(first, Age) and isinstance(second, Age):
        return first.is_same_as(second)
    # A date often takes the place of a stamp's age as it grows.
    return any(isinstance(moment, Age) and moment.is_stamp for moment in (first, second))


def of_block(block: Block, url: str, captured: float) -> Wording:
    if block.is_picture:
        return Wording(f"<{addresses.lasting(block.text, url, is_shown=True)}")
    return of(block.text, captured, block.setting, block.lead)


def of(passage: str, captured: float, setting: Setting = Setting.BODY, lead: str = "") -> Wording:
    """Read a passage of a page, or a line of any text, that was captured at this time."""
    written = " ".join(passage.split())
    text = written.translate(_PLAIN).lower()  # Each letter keeps its place, so that the words can keep their case.
    words, found, position = list[str](), list[Moment | Age](), 0
    for match in _PASSING.finditer(text):
        start, end = match.span()
        before, after = text[max(start - _CHARS_AROUND, 0) : start], text[end : end + _CHARS_AROUND]
        before = before or f"{lead.lower()} ".lstrip()
        if match["age"]:
            found.append(ages.read(match[0], before, after, captured))
        elif match["moment"]:
            found.append(moments.read(match[0], before, after, captured, setting)._replace(written=written[start:end]))
        elif (match["note"] and not _is_note(written[start:end], before, after, setting)) or (
            match["token"] and not _is_token(written[start:end], before, after, setting)
        ):
            continue
        words.append(written[position:start])
        position = end
    return Wording("#".join([*words, written[position:]]).translate(WITHOUT_MARKS), tuple(found))


def _is_note(written: str, before: str, after: str, setting: Setting) -> bool:
    if setting == Setting.FOOTER or SMALL in before:
        return True
    # In the body, "Served by Anna" and "Server: 12" are the author's.
    is_technical = written[0].isdigit() or re.search(r"[a-z-]\d|\d[.,]\d|ueries", written)
    is_server = _OF_A_SERVER.search(f"{before[-50:]}{written.lower()}{after[:20]}")
    is_alone = BEGINS_CLAUSE.search(before) and (ENDS_CLAUSE.match(after) or "ueries" in written)
    return bool(is_technical and (is_server or is_alone) and setting != Setting.DATA and not _GOES_ON.match(after))


def _is_token(written: str, before: str, after: str, setting: Setting) -> bool:
    if _OF_THE_AUTHOR.search(before) or (written.isupper() and len(written) <= _LONGEST_CODE):
        return False
    is_apart = setting != Setting.DATA and BEGINS_CLAUSE.search(before) and ENDS_CLAUSE.match(after)
    return bool(is_apart or setting == Setting.FOOTER or SMALL in before or _OF_A_TOKEN.search(before))
