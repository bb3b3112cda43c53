"""Pages rendered in the system's Chromium, which has no network: the caller answers every request that it makes.

`pool` and `process` run in the crawler, on gevent. Playwright needs an event loop of its own, so `driver`,
`behaviour`, `traffic` and `confinement` run in a child process, one for each Chromium.
"""

from harvester.browser.chromium.installation import check
from harvester.browser.chromium.pool import Browser
from harvester.browser.chromium.values import BrowserRequest, ChromiumSettings, PageSettings, Rendered, Reply

__all__ = ["Browser", "BrowserRequest", "ChromiumSettings", "PageSettings", "Rendered", "Reply", "check"]
