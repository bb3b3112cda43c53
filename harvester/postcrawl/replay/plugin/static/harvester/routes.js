// A site's router follows a link by fetching code or data that a crawl may never have asked for, and then shows its
// own "not found". If the archive has the linked page itself, this loads it. It runs before wombat starts.
(() => {
  "use strict";
  const CLICK_WINDOW = 10_000; // Milliseconds after a click. A later failure is not the link's.
  const NEAR = 30 * 86_400; // Seconds. A capture that is further off may be of quite another site.
  const { fetch, Date } = window;
  const { prefix } = window.wbinfo;

  const archived = (address) => address.slice(prefix.length).replace(/^[^/]*\//, "");
  const shown = () => archived(location.href).replace(/#.*/, "");
  const digits = (seconds) => new Date(seconds * 1000).toISOString().replace(/\D/g, "").slice(0, 14);

  // Routers also fetch before the click and remember the failure, so any lack since the page was loaded counts.
  let hasLacked = false;
  function note(address, status, isScript) {
    const isOwn = archived(address).split("/")[2] === shown().split("/")[2];
    hasLacked ||= status === 404 && address.startsWith(prefix) && (isOwn || (isScript && address.includes("esm_/")));
  }
  new PerformanceObserver((entries) => {
    for (const { name, responseStatus, initiatorType } of entries.getEntries()) {
      if (["script", "xmlhttprequest"].includes(initiatorType)) note(name, responseStatus, initiatorType === "script");
    }
  }).observe({ type: "resource" });
  // The observer does not hear of an answer whose body is never read.
  const urlOf = Object.getOwnPropertyDescriptor(Response.prototype, "url").get;
  window.fetch = async (...given) => {
    const response = await fetch(...given);
    note(urlOf.call(response), response.status, false);
    return response;
  };

  async function loadIfArchived(url) {
    const time = Number(window.wbinfo.wombat_sec);
    const query = { url, from: digits(time - NEAR), to: digits(time + NEAR), filter: "=status:200", limit: 1 };
    const answer = await fetch(`${prefix}cdx?${new URLSearchParams(query)}`);
    if (answer.ok && (await answer.text()) && shown() === url) location.reload();
  }

  let timer;
  function watch(left) {
    const end = performance.now() + CLICK_WINDOW;
    clearInterval(timer);
    timer = setInterval(() => {
      const hasFailed = hasLacked && shown() !== left;
      if (hasFailed || performance.now() > end) clearInterval(timer);
      if (hasFailed) loadIfArchived(shown());
    }, 100);
  }

  const isLink = (node) => node instanceof HTMLAnchorElement;
  addEventListener("click", (event) => event.composedPath().some(isLink) && watch(shown()), true);
  // Going back is routed too. A jump within the page that was loaded is not.
  const loaded = shown();
  addEventListener("popstate", () => watch(loaded));
})();
