"""Each form either carries a revision, or is known to need none."""

import inspect
import re

from harvester.web import pages
from harvester.web.pages import asking

# A new form belongs here only if it cannot replace anything that somebody else has saved.
NEED_NO_REVISION = {
    "they only add, and refuse a name that is taken": """
        /setup /users /account/tokens /new /harvests/{name}/rename /harvests/{name}/copy
        /access/withdrawals /jobs/{job}/seeds /jobs/{job}/removals /jobs/{job}/remedies/{cause}""",
    "they act on one thing, in a state that the service checks": """
        /openings/{name}/close
        /account/tokens/{token}/revoke /webhooks/{webhook}/{action} /jobs/{job}/removals/{removal}/undo
        /jobs/{job}/actions/{action} /runs/{run}/actions/{action} /jobs/{job}/replay-check /dismissed""",
    "they need the password that they replace": "/account/password",
    "they change nobody's work": "/sign-in /sign-out /jobs/{job}/indexes /jobs/{job}/verification",
}
FORMS = {
    route.path: route
    for group in pages.ALL
    for route in group.router.routes
    if route.methods == {"POST"} and not route.path.startswith("/api/")
}
WITH_REVISION = {
    path for path, route in FORMS.items() if any(given.call is asking._editor for given in route.dependant.dependencies)
}


def lacking_a_revision(text):
    """The actions of a page's forms whose handler checks a revision that the form does not carry."""
    checked = re.compile("|".join(re.sub(r"{\w+}", "[^/]+", path) for path in WITH_REVISION))
    return [
        action
        for action, fields in re.findall(r'(?s)<form [^>]*method="post" action="([^"]*)"(.*?)</form>', text)
        if checked.fullmatch(action)
        and not action.endswith(("/actions/run", "/actions/test"))
        and not re.search(r'name="revision" value="\w+"', fields)
    ]


def test_a_form_checks_a_revision_or_asks_about_what_it_would_replace():
    # An agreement names what the question showed, so it does the work of a revision.
    ask = {path for path, route in FORMS.items() if "confirm(" in inspect.getsource(route.endpoint)}
    assert FORMS.keys() - WITH_REVISION - ask == set(" ".join(NEED_NO_REVISION.values()).split())
