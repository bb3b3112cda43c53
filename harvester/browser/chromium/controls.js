// Describes a frame's controls, and clicks those that the driver chooses. It runs after page.js.
(() => {
  const { walk, remember } = __harvester;
  const { setTimeout } = window;
  const MAX_CONTROLS = 1000;
  const MAX_BANNER = 6000; // characters
  const MAX_OFFER = 600; // characters
  const CURRENCY = String.raw`(?:[€$£]|(?<!\p{L})(?:kr\.?|zł|kč|ft|lei|euros?|eur|chf|dkk|nok|sek|pln)(?!\p{L}))`;
  // A price of zero is none.
  const PRICE = new RegExp(String.raw`${CURRENCY}\s?[0.,]*[1-9]|[1-9][\d.,–-]{0,12}\s?${CURRENCY}`, "iu");
  const ROUTER_PROMISES = 200;
  const CLICKABLE = `button, summary, input[type=button], input[type=submit], a:not([href]), a[href="#"],
    a[href^="javascript:" i], [role=button], [role=tab], [aria-expanded], [data-toggle], [data-bs-toggle],
    [role=link], [class*=more i]`;
  const FIELDS = "textarea, input:not([type=hidden], [type=checkbox], [type=radio], [type=submit], [type=button])";
  const ANSWERS = `textarea, [role=radio],
    input:not([type=hidden], [type=search], [type=number], [type=submit], [type=button])`;
  const numbers = new WeakMap();
  const listeners = new WeakSet();
  const elements = [];
  let isClicking = false;
  let mustStay = false;
  let pushed = null; // While routes are looked for, this gathers them.
  let pressed = null; // This is the number of the control that was last pressed for its route.
  const leading = new Set(); // These controls have pushed a route.
  const wanted = []; // Each entry is a control, and the URL of data that it was denied.

  // Nothing else shows that a plain element takes clicks.
  const listen = EventTarget.prototype.addEventListener;
  EventTarget.prototype.addEventListener = function (type) {
    if (type === "click" && this instanceof Element) listeners.add(this);
    return listen.apply(this, arguments);
  };
  // A page may send a form by script when it hears of a submission, so it hears of none that a click has caused.
  listen.call(window, "submit", (event) => isClicking && event.stopImmediatePropagation(), true);
  // A "View all" that turns to another route would take the other controls with it. That route is rendered later.
  window.navigation?.addEventListener("navigate", (event) => {
    const pageOf = (url) => url.pathname + (/^#[/!][^?]*/.exec(url.hash) || "");
    const leaves = event.navigationType === "push" && pageOf(new URL(event.destination.url)) !== pageOf(location);
    if (pushed && leaves && event.destination.sameDocument) {
      pushed.add(event.destination.url);
      leading.add(pressed);
    }
    if ((mustStay || pushed) && leaves && window === top) event.preventDefault();
  });
  function whileRouting(owner, name, instead) {
    owner[name] = new Proxy(owner[name], {
      apply: (own, self, given) => (pushed ? instead : Reflect.apply)(own, self, given),
    });
  }
  // A router may load a route's data before it pushes the address. It pushes after a failure too, and no request for
  // data can leave by now. So the request fails at once, before the next click could cancel that route.
  function want(method, url) {
    const isRead = /^get$/i.test(method) && URL.canParse(url, document.baseURI);
    if (isRead && wanted.length < MAX_CONTROLS) wanted.push([pressed, new URL(url, document.baseURI).href]);
  }
  whileRouting(window, "fetch", (_, __, [request, options]) => {
    want(options?.method ?? request?.method ?? "GET", request?.url ?? request);
    return Promise.reject(new TypeError("Failed to fetch"));
  });
  whileRouting(XMLHttpRequest.prototype, "open", (open, request, given) => {
    want(given[0], given[1]);
    return Reflect.apply(open, request, given);
  });
  whileRouting(XMLHttpRequest.prototype, "send", (_, request) =>
    queueMicrotask(() => ["error", "loadend"].forEach((type) => request.dispatchEvent(new ProgressEvent(type)))),
  );
  // An error keeps the router from turning to the new route. React Router catches any other kind.
  whileRouting(History.prototype, "pushState", (...call) => {
    Reflect.apply(...call);
    throw new DOMException("The page stays where it is", "DataCloneError");
  });

  const parentOf = (element) => element.parentElement || element.getRootNode().host;
  const attribute = (element, name) => element.getAttribute(name) || "";
  const namesOf = (element) => `${attribute(element, "id")} ${attribute(element, "class")}`;
  const isShown = (element) => element.checkVisibility({ visibilityProperty: true });
  const hasHandler = (element) => element.onclick || listeners.has(element);
  const isOff = (element) => element.matches(":disabled, [aria-disabled=true]");

  function labelOf(element) {
    const own = element.localName === "input" ? element.value : element.innerText;
    const labels = [own, attribute(element, "aria-label"), attribute(element, "title")];
    const icon = element.querySelector("img[alt], svg > title");
    if (icon) labels.push(icon.alt ?? icon.textContent);
    return (labels.find((label) => /\p{L}/u.test(label || "")) || own || "").trim().slice(0, 200);
  }

  function roleOf(element) {
    const toggles = attribute(element, "data-toggle") + attribute(element, "data-bs-toggle");
    if (element.matches("input:not([type=button], [type=submit]), select, textarea, label, [role=combobox]"))
      return "field";
    if (element.matches("[role=tab]") || /tab|pill/.test(toggles)) {
      return element.matches("[aria-selected=true]") ? "switch" : "tab";
    }
    if (element.localName === "summary") return element.parentElement?.open ? "switch" : "fold";
    if (element.matches("[aria-pressed], [aria-checked], [aria-expanded=true], [role=switch], [role=option]"))
      return "switch";
    const opens = element.matches("[aria-expanded=false], [aria-haspopup]:not([aria-haspopup=false])");
    return opens || /collapse|dropdown/.test(toggles) ? "fold" : "";
  }

  function placeOf(element) {
    for (let box = element, depth = 0; box && box !== document.body && depth < 5; box = parentOf(box), depth++) {
      const names = `${namesOf(box)} ${attribute(box, "aria-roledescription")} ${box.localName}`;
      if (/carousel|slider|slideshow|swiper|slick|splide|glide|flickity|gallery/i.test(names)) return "carousel";
      if (/player|video|audio/i.test(names) || (depth < 2 && box.querySelector(":scope > video, :scope > audio")))
        return "player";
    }
    return isInQuestion(element) ? "question" : isAfterList(element) ? "after-list" : "";
  }

  // Apps build their polls and checkouts with no <form>, so the fields beside a button are all that shows one.
  function isInQuestion(element) {
    for (let box = element, depth = 0; depth < 3; depth++) {
      box = parentOf(box);
      if (!box || box.matches("body, main") || box.textContent.length > MAX_OFFER) break;
      if (box.querySelector(ANSWERS)) return true;
    }
    return false;
  }

  // A banner may set its free and its paying choice side by side, each in a box with its own terms.
  function isOffer(element) {
    let box = element;
    while (box.parentElement?.textContent.length < MAX_OFFER && box.parentElement.querySelectorAll(CLICKABLE).length < 2)
      box = box.parentElement;
    return PRICE.test(box.innerText || "");
  }

  // A lone button below three or more like items is how "load more" looks in any language.
  function isAfterList(element) {
    let box = element;
    while (box.parentElement?.childElementCount === 1) box = box.parentElement;
    if (box.nextElementSibling?.matches(CLICKABLE) || element.closest("nav, header, footer, dialog")) return false;
    const isRun = (last) => {
      const before = [last?.previousElementSibling, last?.previousElementSibling?.previousElementSibling];
      const isItem = last?.matches("li, article, tr, div, a, figure") && !last.matches(CLICKABLE);
      if (isItem && last.localName === element.localName && hasHandler(last)) return false; // It is the last card.
      return isItem && before.every((other) => other?.localName === last.localName);
    };
    const before = box.previousElementSibling;
    return [before, before?.lastElementChild, before?.lastElementChild?.lastElementChild].some(isRun);
  }

  function linkOf(element) {
    const target = element.closest("a[href]")?.getAttribute("href").trim() || "#";
    if (/^(#(?![/!])|javascript:)/i.test(target)) return "";
    // Only the top frame is kept from leaving.
    return window === top && /[?&/](page|paged|offset|start)[=/]\d/i.test(target) ? "next-page" : "away";
  }

  function describe(element, place = placeOf(element)) {
    if (!numbers.has(element)) numbers.set(element, elements.push(element) - 1);
    const data = Object.values(element.dataset || {}).filter((value) => value.length < 40);
    const names = `${namesOf(element)} ${data.join(" ")} ${attribute(element, "aria-label")} ${attribute(element, "title")}`;
    const form = element.form || element.closest("form");
    // A script's own button in a form is often a submit button only because it has no type. No click sends the form.
    const isScripts = !element.hasAttribute("type") && hasHandler(element);
    const submits = Boolean(form) && element.type === "submit" && !isScripts;
    const hasFields = Boolean(form) && [].some.call(form.querySelectorAll(FIELDS), isShown);
    const facts = [labelOf(element), names.slice(0, 500), roleOf(element), place, linkOf(element)];
    return [numbers.get(element), [...facts, submits, hasFields]];
  }

  function clickable(selector) {
    const found = [];
    walk((element) => {
      const takesClicks = element.matches(selector) || hasHandler(element);
      // A box that listens for the clicks on all that it holds is no control.
      const isSmall = () => element.localName === "summary" || !element.querySelector("a, button, input");
      if (takesClicks && found.length < MAX_CONTROLS && isSmall() && !isOff(element) && isShown(element))
        found.push(element);
    });
    return found;
  }

  // Returns the outermost box around the element that could be a banner.
  function bannerAround(element, known) {
    const parent = parentOf(element);
    if (!parent || parent === document.body) return null;
    if (!known.has(parent)) {
      const isNamed = /consent|cookie|gdpr/i.test(namesOf(parent));
      const floats = parent.matches("dialog, [role$=dialog]") || /fixed|sticky/.test(getComputedStyle(parent).position);
      const outer = bannerAround(parent, known);
      const isBanner = (isNamed || floats) && !parent.querySelector("main, article");
      known.set(parent, outer || (isBanner ? parent : null));
    }
    return known.get(parent);
  }

  function textOf(box) {
    let text = box.innerText || "";
    for (const root of walk(() => {}, box)) {
      for (const child of root.children) if (isShown(child)) text += ` ${child.innerText || ""}`;
    }
    if (box !== document.body) {
      // Its makers' name for it holds in every language.
      const isNamed = /cookie/i.test(namesOf(box)) || box.querySelector("div[class*=cookie i], div[id*=cookie i]");
      return isNamed ? `cookies ${text}` : text;
    }
    // Nearly every page links to a cookie policy, and is no banner for that.
    for (const link of document.links) text = text.replace(link.innerText, "");
    return text;
  }

  // Lists each possible banner as its text, whether it is the whole page, and its controls.
  function banners() {
    const known = new Map();
    const groups = new Map();
    const isShort = document.body && (document.body.innerText || "").length < MAX_BANNER;
    const found = clickable(CLICKABLE);
    walk(
      (element) =>
        element.matches("a[href]") && bannerAround(element, known) && isShown(element) && found.push(element),
    );
    for (const element of new Set(found.slice(0, MAX_CONTROLS))) {
      const box = bannerAround(element, known) || (isShort ? document.body : null);
      if (box) groups.set(box, [...(groups.get(box) || []), describe(element, isOffer(element) ? "offer" : "")]);
    }
    return [...groups].map(([box, own]) => [
      textOf(box).slice(0, MAX_BANNER),
      box === document.body && window === top,
      own,
    ]);
  }

  // The events go straight to the element, so whatever lies over it cannot get the click instead.
  function click([number, purpose]) {
    const element = elements[number];
    if (!element?.isConnected || isOff(element)) return false;
    remember();
    element.scrollIntoView({ block: "center", behavior: "instant" });
    press(element, purpose);
    return true;
  }

  function press(element, purpose) {
    const options = {
      bubbles: true,
      cancelable: true,
      composed: true,
      view: window,
      pointerType: "mouse",
      isPrimary: true,
    };
    isClicking = purpose !== "consent";
    mustStay = purpose === "more" || purpose === "fold";
    for (const type of ["pointerdown", "mousedown", "pointerup", "mouseup", "click"]) {
      element.dispatchEvent(new PointerEvent(type, options));
    }
    isClicking = mustStay = false;
  }

  // Returns the routes that these controls push, and the data that the others ask for. Only promises get to run between
  // the clicks: a router pushes at the end of a chain of them, and given more time it would take down the view with the
  // other controls.
  async function routesOf([chosen, milliseconds]) {
    const end = performance.now() + milliseconds;
    pushed ??= new Set();
    for (const number of chosen) {
      if (performance.now() > end) break;
      pressed = number;
      press(elements[number], "route");
      for (let turn = 0; turn < ROUTER_PROMISES; turn++) await null;
    }
    pressed = null;
    await new Promise((resolve) => setTimeout(resolve));
    const unshown = wanted.filter(([number]) => number !== null && !leading.has(number));
    return { routes: [...pushed], wanted: unshown.map(([, url]) => url) };
  }

  // Sends what a consent button would have sent by leaving the page, if no script has dealt with it.
  async function sendConsent(number) {
    const element = elements[number];
    const form = element.type === "submit" ? element.form : null;
    if (!element.isConnected || !isShown(element) || !(form || linkOf(element))) return false;
    const target = form ? attribute(element, "formaction") || attribute(form, "action") : element.closest("a").href;
    const url = new URL(target, document.baseURI);
    const options = { mode: "no-cors", credentials: "include" };
    if (form) {
      const fields = new URLSearchParams(new FormData(form, element));
      if (/post/i.test(attribute(element, "formmethod") || attribute(form, "method"))) {
        Object.assign(options, { method: "POST", body: fields });
      } else url.search = fields;
    }
    fetch(url, options).catch(() => {});
    return true;
  }

  // A player that is driven by a script loads nothing until it is told to play.
  function play() {
    let count = 0;
    walk((element) => {
      if (!(element instanceof HTMLMediaElement) || numbers.has(element) || /^https?:/.test(element.currentSrc)) return;
      numbers.set(element, -1);
      element.muted = true;
      element.play().catch(() => {});
      setTimeout(() => element.pause(), 1000);
      count++;
    });
    return count;
  }

  // Takes a template's step on the first element that matches and is shown. Returns false if there is none.
  function step(action, selector) {
    let found;
    walk((element) => (found ||= element.matches(selector) && isShown(element) && element));
    if (!found) return false;
    if (action === "click") return click([elements.push(found) - 1, "step"]);
    if (action !== "scroll") return true;
    remember();
    const before = found.scrollTop;
    found.scrollIntoView({ block: "nearest", behavior: "instant" });
    found.scrollBy({ top: Math.min(found.clientHeight, innerHeight) * 0.9, behavior: "instant" });
    return found.scrollTop > before ? "moved" : true;
  }

  // Lists all the controls, or the one of this number if it can still be clicked.
  function controls(number) {
    if (number === undefined) return clickable(`${CLICKABLE}, a[href*=page i]`).map((element) => describe(element));
    return [elements[number]].filter((element) => isShown(element) && !isOff(element)).map((element) => describe(element));
  }

  Object.defineProperty(window, "__controls", {
    value: Object.freeze({ controls, banners, click, routesOf, sendConsent, play, step }),
  });
})();
