"""Patterns, in lower case, for what a server adds to a page: tokens, and notes of its own work."""

# These need no second sign.
ALWAYS = (
    r"(?:©|\(c\)|copyright)[ ©]{0,3}(?:\d{4} ?[\u2013-] ?)?\d{4}\b",
    r"\b(?:token|nonce|csrf|(?:session|request|trace|ray)[ _-]?id)[ :=]{1,3}(?:(?=\S{0,15}\d)\S{6,}|\S{16,})",
    r"\bsession[ :=]{1,3}(?=\S{0,15}\d)[\w+/=-]{16,}",
)
_MACHINE = (
    r"(?:web|www|app|srv|server|node|host|prod|frontend|backend|edge|cache|pod|ip|fe|lb)(?:server|[.-][a-z]{1,12}){0,3}"
    r"-?(?!20\d\d\b)\d[\w.-]{0,60}+(?!@)"
)
# These are what a server says of its own work. An author may write the same, so each needs a second sign.
NOTES = (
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
TOKEN = (
    r"(?<!\+)\b1[6-9]\d{8}(?:\d{3}|\.\d{1,9})?\b|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b"
    r"|\b(?![a-z]{2}\d{14})(?=[a-z0-9]{8})"
    r"(?:(?=\d*+[a-f])(?=[a-f]*+\d)[a-f0-9]++|[a-z]*+\d++[a-z]++\d[a-z0-9]*+|(?=[a-z]*+\d)[a-z0-9]{16,}+)\b"
)

# These stand near a note or a token, and tell whose it is.
OF_A_SERVER = (
    r"\b(?:generated|rendered|render:|(?<![a-z] )(?:served|server:|took|elapsed|queries:)"
    r"|(?:made|built|created|loaded|processed) in|(?:page|search|request) (?:took|served|was served)|results \("
    r"|(?:load|render|execution|generation|response) time(?! is| was)|generiert|erstellt|genereret)|生成|処理時間"
)
GOES_ON = r" (?!(?:in|on|with|using|and|by|erstellt|generiert)\b)\w"
OF_A_TOKEN = (
    r"\b(?:token|nonce|csrf|session|request|trace|visit(?:or)?|cache|etag|build|ref(?:erence)?|id|sid|timestamp)\b"
    r"[^.|]{0,30}$"
)
OF_THE_AUTHOR = (
    r"(?:\b(?:call|ring|tel|tlf|(?:tele)?(?:phone|fon)|fax|mobile?|account|konto|sha-?\d*|md5|checksum|fingerprint"
    r"|commit|code|bitcoin|wallet|no|nr)|電話|هاتف)[ .:|\"\x04]{0,5}$"
)
