// Runs in every frame before the page's own scripts. Old libraries replace Array.from and the like, hence plain loops.
(() => {
  const INNER_STEPS = 8; // for which a box or a frame may hold up the scrolling of what is around it
  const MAX_LINKS = 20000;
  const MAX_HELD = 200;
  const held = [];
  const seenLinks = new Map();
  const ROUTE = /^[^#]*#[/!]/;
  const routes = new Set();
  const seenTexts = new Set();
  const steps = new WeakMap();
  let ownSteps = 0;
  let isVisible = window === top;

  // The page stays where it is, and submits no form. The driver sees to both as well, but by then the attempt has
  // stopped the parser, and the rest of the page is lost.
  const stay = () => {};
  History.prototype.back = History.prototype.forward = History.prototype.go = stay;
  window.close = window.print = HTMLFormElement.prototype.submit = stay;
  const holdForms = (root) => (root.addEventListener("submit", (event) => event.preventDefault(), true), root);
  holdForms(window);
  // That event does not leave a shadow root, and the navigation that follows it would pass for a link.
  const attachShadow = Element.prototype.attachShadow;
  Element.prototype.attachShadow = function (options) {
    return holdForms(attachShadow.call(this, options));
  };
  addEventListener("DOMContentLoaded", () => walk(stay).forEach(holdForms), true);
  if (window === top) {
    window.navigation?.addEventListener("navigate", (event) => {
      if (event.destination.sameDocument) {
        // A route that a script pushes is a page that a reader can bookmark.
        if (event.navigationType !== "push") return;
        if (ROUTE.test(event.destination.url)) keepRoute(event.destination.url);
        else if (!event.hashChange && held.length < MAX_HELD) held.push([event.destination.url, true]);
        return;
      }
      event.preventDefault();
      const isForm = event.formData || (event.sourceElement?.closest("form") && !event.sourceElement.href);
      if (!isForm && held.length < MAX_HELD) held.push([event.destination.url, false]);
    });
  } else {
    addEventListener("DOMContentLoaded", () => {
      const watcher = new IntersectionObserver((changes) => (isVisible = changes[changes.length - 1].isIntersecting));
      if (document.documentElement) watcher.observe(document.documentElement);
    });
  }

  // Chromium can tell that it has no network, and a page that learns so may ask for nothing.
  Object.defineProperty(Navigator.prototype, "onLine", { get: () => true });

  // Calls `visit` with each element, in open shadow roots too, and returns those roots.
  function walk(visit, box = document) {
    const roots = box.shadowRoot ? [box, box.shadowRoot] : [box];
    for (let at = 0; at < roots.length; at++) {
      for (const element of roots[at].querySelectorAll("*")) {
        if (element.shadowRoot) roots.push(element.shadowRoot);
        visit(element);
      }
    }
    return roots.slice(1);
  }

  function linkOf(element) {
    if (element.localName === "a") return element.getAttribute("href");
    const isMedia = element.localName === "img" || element.localName === "source";
    return isMedia ? element.getAttribute("srcset") || element.getAttribute("src") : null;
  }

  // A parameter that names a heading, as in #/guide?id=install, is a place in a page and not a new one.
  function keepRoute(url) {
    const [, page, id] = /^([^#]*#[^?]*)\?\w+=([^&]+)$/.exec(url) || [];
    const name = id && new URLSearchParams(`id=${id}`).get("id");
    const isPlace = name && document.getElementById(name)?.matches("h1, h2, h3, h4, h5, h6");
    if (routes.size < MAX_LINKS) routes.add(isPlace ? page : String(url));
  }

  // Long lists drop the rows that have left the screen, and tabs and carousels drop what is no longer shown.
  function keepLink(element) {
    const link = linkOf(element);
    if (link && ROUTE.test(link) && element.localName === "a") keepRoute(element.href);
    if (!link || link.startsWith("data:") || seenLinks.has(link) || seenLinks.size >= MAX_LINKS) return;
    seenLinks.set(link, (element.localName === "a" ? element.cloneNode(false) : element).outerHTML);
  }

  // Returns a number that grows whenever the frame shows a link, a picture or a text that it has not shown before.
  function remember() {
    walk((element) => {
      keepLink(element);
      const text = element.firstChild?.nodeType === Node.TEXT_NODE ? element.firstChild.data : "";
      const shown = element.style?.backgroundImage || text.replace(/\d+:\d[\d:]*/g, ""); // A clock shows nothing new.
      if (seenTexts.size < MAX_LINKS) seenTexts.add(shown.slice(0, 200));
    });
    return seenLinks.size + seenTexts.size;
  }

  function advance(box, width, height) {
    const { scrollLeft, scrollTop } = box;
    box.scrollBy({ left: width * 0.9, top: height * 0.9, behavior: "instant" });
    return Math.abs(box.scrollLeft - scrollLeft) + Math.abs(box.scrollTop - scrollTop) >= 1;
  }

  function advanceBox(box) {
    if (!box.firstElementChild && !box.shadowRoot) return false; // most are such, and measuring is slow
    const isTall = box.scrollHeight > box.clientHeight + 20;
    const isWide = box.scrollWidth > box.clientWidth + 20;
    if (!(isTall || isWide) || !box.clientHeight || box === document.scrollingElement) return false;
    const place = box.getBoundingClientRect();
    if (place.bottom <= 0 || place.top >= innerHeight) return false;
    const style = getComputedStyle(box);
    const scrolls = (overflow) => overflow === "auto" || overflow === "scroll";
    const width = scrolls(style.overflowX) ? box.clientWidth : 0;
    return advance(box, width, scrolls(style.overflowY) ? Math.min(box.clientHeight, innerHeight) : 0);
  }

  // One step of all that is in view. Returns 0 if nothing moved, and 2 if what is around this frame should wait.
  function scroll(isHeld) {
    if (!isVisible) return 0;
    let hasMoved = false;
    walk((element) => {
      keepLink(element);
      if (advanceBox(element)) {
        steps.set(element, (steps.get(element) || 0) + 1);
        hasMoved = true;
        isHeld ||= steps.get(element) <= INNER_STEPS;
      }
    });
    if (!isHeld && document.scrollingElement && advance(document.scrollingElement, 0, innerHeight)) hasMoved = true;
    return hasMoved ? (++ownSteps <= INNER_STEPS ? 2 : 1) : 0;
  }

  function serialise(limit) {
    walk(keepLink);
    const gone = new Map(seenLinks);
    const roots = walk((element) => gone.delete(linkOf(element)));
    let html = document.documentElement ? document.documentElement.outerHTML : "";
    for (const root of roots) if (html.length <= limit) html += root.innerHTML;
    for (const link of gone.values()) if (html.length <= limit) html += link;
    const url = /^https?:/.test(location.href) ? location.href : document.baseURI;
    const source = performance.getEntriesByType("navigation")[0]?.name || url; // before any pushState
    const found = [...routes];
    routes.clear();
    return [url, source, document.characterSet, html.slice(0, limit + 1), held.splice(0), found];
  }

  // Gives the frame what a saved login holds for its origin.
  function restore(byOrigin) {
    const saved = byOrigin[origin];
    if (!saved) return;
    for (const [storage, items] of [
      [localStorage, saved.local],
      [sessionStorage, saved.session],
    ]) {
      for (const key in items) if (storage.getItem(key) === null) storage.setItem(key, items[key]);
    }
    if (saved.cookies && !document.cookie)
      for (const pair of saved.cookies.split("; ")) document.cookie = `${pair}; path=/`;
  }

  Object.defineProperty(window, "__harvester", {
    value: Object.freeze({ walk, remember, scroll, serialise, restore }),
  });
})();
