"""What a list of frequencies does not tell about Danish and German compounds. All is in lower case, with ss for ß."""

from __future__ import annotations

import re
from typing import NamedTuple


class Rules(NamedTuple):
    links: tuple[str, ...]  # These may stand between two parts.
    endings: tuple[str, ...]
    prefixes: tuple[str, ...]  # What follows one of these seldom keeps its meaning.
    short_parts: frozenset[str]  # Almost any three letters are a word, so only these nouns can be such short parts.
    only_first: frozenset[str]  # At the end of a word, these are mostly suffixes or verbs.
    no_parts: frozenset[str]  # Within a word, these are nearly always affixes, the ends of names, or mere letters.
    opaque: frozenset[str]  # These everyday words look like compounds, but are not about their parts.
    other_endings: re.Pattern[str]  # These are the ends of loanwords, verbs, adjectives and names.


def _words(words: str) -> tuple[str, ...]:
    return tuple(words.split())


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


RULES = {
    "da": Rules(
        links=("", "s", "e"),
        endings=("", *_words("s e r n t en et er ne ens ets ene ede erne ende ernes rske")),
        prefixes=_words("af an be bort for gen hen ind mis om op til ud und ved"),
        short_parts=_set(
            "arv bad bil bog bro bus by båd dag dyr dør el fag fly fod gas hav hus hær job jul kød køn liv lov lyd løn "
            "mad mål nat net ord ret rum råd sag sko sol syd sø tal tid tog træ tur tøj uge vej vin web æg øl år øst"
        ),
        only_first=_set("el tog"),
        no_parts=_set(
            "agtig aller aner anti bare berg blandt borg dømme efter else ende erik erne fast fore fort forud frem "
            "fuld fulde gennem gjort holm hver igang imod inde inden ingen inger inter lagde lagt lede lige ligt lund "
            "mager mann mellem ment mest nede ning offer omkring oven over ovre rende rige ring sammen skab sker tage "
            "tilbage trans trup uden under"
        ),
        opaque=_set(
            "bogstav elleve elskov grønland gulerod gulerødder husbond hærværk køretøj retfærdig ringsted sandsynlig "
            "sandsynligt sommerfugl tilstedeværelse tømmermænd vejledning værktøj åbenlys åbenlyst århus årsag"
        ),
        other_endings=re.compile(
            r"(?:[dklnrs]sen|ering|eret|tage[rt]|[hm]ere|abelt?|bart?|(?<!st)ation|ighed|ende|este|(?<!bill)ede)(?:e[nr]|erne)?s?$"
        ),
    ),
    "de": Rules(
        links=("", "s", "n", "en", "es", "e"),
        endings=("", *_words("s e n t en es er em ern de den ig")),
        prefixes=_words(
            "ab an auf aus be bevor durch ein ent er ge hin hinter hinzu unter über ver vor weg weiter zer zu"
        ),
        short_parts=_set(
            "abo amt bad bau bus ehe eis gas hof job not ort ost öl rad rat see ski süd tag tee tür uhr web weg zug"
        ),
        only_first=_set("ehe"),
        no_parts=_set(
            "abel ange anti bach berg best burg chen dermassen dessen durch eben einander ella ellen entgegen falls "
            "fest fort gegen graf haft halt hausen heraus herum herunter hinter inne innen inter ionen irgend lein "
            "lich lichen logisch logische lose mann massen miss nach neben nieder psycho raus reich reiche runter same "
            "samt schaf schaft schaften sche scher seiner statt ständig teils theo toren trans unter vera verb voll "
            "voraus vorm wahr weise weiter wider wieder zuge zurück zusammen zwischen über"
        ),
        opaque=_set(
            "augenblick freitag frühstück grundlage grundsatz hochzeit karlsruhe langeweile letztendlich metropole "
            "oberhalb rechtfertigen sauerstoff schriftsteller selbstverständlich vereinzelt vorsitzende weihnacht"
        ),
        other_endings=re.compile(
            r"(?:(?:[aeo]t|ant|ist|[^tfe])isch|innen|ier(?:t|en)|lich|[^n]ig|(?<!en|es)(?<!w)end|[ls]test)(?:e[mnrs]?)?$"
        ),
    ),
}
