"""Patterns, in lower case, for what counters of visits say."""

from harvester.extract.content.outline import COUNTER, SMALL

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

# A display of counts is made of these words alone.
VISITS = rf"{_VIEWS}|{_VISITORS}|visitor|アクセス"
PEOPLE = r"users?|guests?|people|brugere?|gæst(?:er)?|benutzer|gast|gäste|invités?|utilisateurs?"
ONLINE = r"online|en ligne|オンライン|المتواجدون"
RUNNING = r"today|yesterday|counter|i dag|i går|heute|gestern|今日|本日|昨日|اليوم|أمس"
OTHER_WORDS = (
    r"we|have|there|is|are|in|and|no|one|all|total|this|last|week|month|year|days|now|currently|unique"
    r"|members?|registered|hidden|bots?|robots|based on users active over the past \d+ minutes"
    r"|vi|har|der|er|og|ingen|en|i alt|denne|uge|måned|medlem(?:mer)?"
    r"|aktuell|es|sind|ist|und|keine?|ein|(?:ins)?gesamt|diese[rn]?|woche|monat|jahr|mitglied(?:er)?"
    r"|(?:un)?sichtbare[rs]?|basierend auf den aktiven besuchern der letzten \d+ minuten"
    r"|nous|avons|et|aucun|membres?|合計|累計|総|人|الكل|المجموع|الآن"
)

# A sentence that tells of visitors is the author's. A counter is a label and a number, or one of a few set phrases.
PHRASES = (
    rf"{COUNTER} ?{_NUMBER}(?=\W*$| ?[|{COUNTER}])|^{SMALL}?(?:counter: )?00\d{{3,7}}$",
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
    rf"\b{_NUMBER} (?:{PEOPLE}|{VISITS}) online(?= (?:right )?now| ?(?:$|[^\w ]))",
)
