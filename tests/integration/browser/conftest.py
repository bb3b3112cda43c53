import dataclasses
from contextlib import closing

import pytest

from harvester.browser.chromium import Browser
from tests.support.sites.browsing import QUICK


@pytest.fixture(scope="module")
def browser():
    with closing(Browser(dataclasses.replace(QUICK, max_clicks=40))) as shared:
        yield shared
