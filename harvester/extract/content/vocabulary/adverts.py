"""How adverts and boxes of other stories are named, labelled and addressed. All but the sets are patterns."""

# These are words of a class or an id.
NETWORKS = frozenset(b"adbox adrotate adsbygoogle adsense adslot adunit advads dfp gofollow outbrain taboola".split())
ADVERTS = frozenset(b"ad ads advert adverts advertisement advertisements reklam reklame sponsored werbung".split())
LAYOUT = frozenset(
    b"area article banner bar block bottom box col container desktop display div footer google gpt header inline js"
    b" leaderboard left link links mid mobile native rectangle right side sidebar skyscraper slot space spot sticky"
    b" text top unit widget wrap wrapper zone".split()
)
BANNERS = (
    rb"advert\w*|annon[cs]\w*|anzeigen?|banner(?:s|group|item)?|kou?koku|leaderboard|promos?|publici[dt]\w*|reklam\w*"
    rb"|skyscraper"
)
SPONSORS = rb"sponsor\w*"
ABOUT_THE_PAGE = frozenset(b"has no with without".split())  # A page that "has-ads" is no advert.
# This is matched against a name's words, run together. "Recommendations" and "related-documents" are an author's.
STORIES = (
    rb"relate(?:d|ret|rede)$|(?:relate(?:d|rede)|recommended)(?:post|articl|artikl|stor[yi]|news|content)"
    rb"|trending|most(?:read|viewed|popular)"
)
NETWORK_ATTRIBUTES = (
    rb"data-ad(?:-slot|-unit|-client)?[\s=]",
    rb"""rel\s*=\s*["']?[a-z ]{0,40}sponsored""",
    rb"""aria-label\s*=\s*["']?(?:advertisement|anzeige|werbung|annonce|reklame)(?:["']|$)""",
    rb"""class\s*=\s*["'](?:g g-\d|[ag]-(?:single|dyn|col) )""",  # This is AdRotate's.
)

# These tell a reader that what follows is paid for.
LABELS = r"advertisement|advert|ad|sponsored(?: content| links?)?|anzeige|إعلان ممول"
LABELLED_LINE = r"(?:advertisement|advert|sponsored|anzeige|إعلان ممول):.{1,200}$"
# These may be labels too, but also mean advertising as a subject, or an announcement.
TOPICS = r"annonce|annons|reklame?|werbung|publicité|publicidad|pr|広告|إعلان"
STORIES_TITLES = (
    r"related(?: articles| stories| posts| news)?|most (?:read|viewed|popular)|trending(?: now)?"
    r"|you (?:may|might) also like|recommended for you|læs også|mest læste?|relaterede artikler"
    r"|meistgelesen|ähnliche (?:artikel|beiträge)|mehr zum thema|関連記事|人気記事|おすすめ記事|الأكثر قراءة"
    r"|(?:مقالات|أخبار|مواضيع) ذات صلة|اقرأ أيض\w\W?\w?"
)

# These are parts of addresses.
SERVED = r"/(?:ads?|adserver|adverts?|digits)[/.](?!\d+/)|/counter(?:/|\.(?:php|cgi|gif))|captcha"
CLICK_COUNTERS = r"/(?:ads?|adserver|banners?)[/_.-]?(?:click|clk|redirect|track)|/ck\.php"
CAMPAIGNS = r"/(?:click|clk|go|out|redirect|track)\b|=https?(?::|%3a)"
CAMPAIGN_TAGS = r"[?&]utm_"
DOCUMENTS = r"\.(?:pdf|docx?|xlsx?)\b"
PLAYERS = r"embed|player|video|maps?\b"
