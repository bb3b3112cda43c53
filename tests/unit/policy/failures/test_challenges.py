import pytest
from hypothesis import given
from hypothesis import strategies as st

from harvester.extract.content.prose import Prose
from harvester.extract.decoding.codings import Decoded
from harvester.policy.failures import challenges
from harvester.policy.politeness import load_on_site
from tests.support.web import prose


def is_one(markup, status=200):
    page = markup.encode()
    return challenges.may_be_challenge(page) and challenges.reads_as_challenge(
        page, Prose(Decoded(page), "").visible, status
    )


@pytest.mark.parametrize(
    "markup",
    [
        "<title>Just a moment...</title><div id=spinner></div>",
        "<title>Attention Required! | Cloudflare</title><h1>Sorry, you have been blocked</h1>",
        "<title>Et øjeblik</title><script>window._cf_chl_opt={}</script>",
        "<TITLE>Access Denied</TITLE><H1>Access Denied</H1>Reference #18.2d",
        "<title>Shop</title><p>Please verify\n   you are a human.</p>",
        "<title>Making sure you&#39;re not a bot!</title>",
        "<title>Request Rejected</title>The requested URL was rejected. Please consult with your administrator.",
        "<iframe src='/_Incapsula_Resource?x'>Request unsuccessful. Incapsula incident ID: 12</iframe>",
        "<h1>Are you a robot?</h1><form><input name=answer></form>",
        "<p>Your IP address has been temporarily banned.</p>",
        "<title>Just a moment…</title>",
        "<p>Verify <b>you are&nbsp;human</b></p>",
        "<title>Shop</title><p>Please complete the CAPTCHA to continue.</p>",
        "<title>Shop</title><p>Sorry, we just need to make sure you're not a robot.</p>",
        "<title>One moment</title>Please wait while your request is being verified...",
        "<title>Verify</title><form><div class=cf-turnstile></div><input type=hidden name=to></form>",
        "<script src='/_Incapsula_Resource?SWJIYLWA=5074a7'></script>",
        "<form><textarea name=g-recaptcha-response></textarea></form>Verify you are human",
    ],
)
def test_challenge_and_block_pages_are_known(markup):
    assert is_one(markup)


@pytest.mark.parametrize(
    "markup",
    [
        f"<title>Just a moment</title><p>{prose(1, 100)}</p>",
        f"<title>Why sites say: verify you are human</title><p>{prose(2, 400)}</p>",
        "<title>Access denied to the archives of the crown</title><p>A short notice.</p>",
        "<title>Contact</title><form><textarea></textarea>Please confirm you are not a robot</form>",
        "<title>Home</title><script src='/cdn-cgi/challenge-platform/main.js'></script><p>Welcome</p>",
        "<title>App</title><script>const text = 'you have been blocked'</script><div id=root></div>",
        "<title>404 Not Found</title>",
        "<title>403 Forbidden explained</title><p>Coming soon</p>",
        "<h1>403 Forbidden</h1><p>The server understood what was asked, and will not do it. See also 401.</p>",
        "<title>Captcha - Glossary</title><p>A test to tell computers and people apart.</p><a href=/>Home</a>",
        "<title>Security check | Airport</title><p>Arrive two hours early. Liquids up to 100 ml.</p>",
        "<title>Help</title><p>If you have been blocked by a member, you cannot write to them.</p>",
        "<title>Notes</title><p>Some sites say “verify you are human” to their readers.</p>",
        "<title>Shop</title><p>Welcome</p><script src='/_Incapsula_Resource?x'></script>",
        "<title>App</title><div id=root></div><script src='/_Incapsula_Resource?x'></script>",
    ],
)
def test_pages_that_only_mention_them_are_not(markup):
    assert not is_one(markup)


@pytest.mark.parametrize(
    "page",
    [
        "<title>403 Forbidden</title><h1>403 Forbidden</h1><hr><center>nginx</center>",
        "<title>403 Forbidden</title><h1>Forbidden</h1><p>You don't have permission to access this resource.",
        "<h1>403 Forbidden</h1>Request forbidden by administrative rules.",
        "<title> 403 Forbidden</title><h1>403</h1><h2>Forbidden</h2>Access to this resource on the server is denied!",
        "<title>403 - Forbidden: Access is denied.</title><h1>Server Error</h1><h2>403 - Forbidden: Access is denied.",
        "<title>Shop</title><h1>403 Forbidden</h1>",
        "<h2>Error 403: Forbidden</h2>",
        "403 Forbidden",
    ],
)
def test_a_bare_refusal_counts_only_under_a_status_that_hides_it(page):
    assert is_one(page, 200) is True
    assert is_one(page, 403) is False


@given(st.lists(st.tuples(st.integers(0, 400), st.integers(1, 40)), min_size=1, max_size=30))
def test_the_peak_is_the_fullest_of_all_windows(quarters):
    spans = [(start / 4, (start + length) / 4) for start, length in quarters]
    peak = load_on_site.peak(spans)
    for most, seconds in ((peak.per_minute, 60), (peak.per_second, 1)):
        assert most == max(sum(at / 4 <= start < at / 4 + seconds for start, _ in spans) for at in range(401))
    assert peak.at_once == max(sum(start <= at < end for start, end in spans) for at, _ in spans)
