// Finds a frame's controls and banners, and describes them for the driver to judge. It runs after page.js.
(() => {
  const { walk } = __harvester;
  const MAX_CONTROLS = 1000;
  const MAX_BANNER = 6000; // characters
  const MAX_OFFER = 600; // characters
  const CURRENCY = String.raw`(?:[€$£]|(?<!\p{L})(?:kr\.?|zł|kč|ft|lei|euros?|eur|chf|dkk|nok|sek|pln)(?!\p{L}))`;
  // A price of zero is none.
  const PRICE = new RegExp(String.raw`${CURRENCY}\s?[0.,]*[1-9]|[1-9][\d.,–-]{0,12}\s?${CURRENCY}`, "iu");
  const CLICKABLE = `button, summary, input[type=button], input[type=submit], a:not([href]), a[href="#"],
    a[href^="javascript:" i], [role=button], [role=tab], [aria-expanded], [data-toggle], [data-bs-toggle],
    [role=link], [class*=more i]`;
  const FIELDS = "textarea, input:not([type=hidden], [type=checkbox], [type=radio], [type=submit], [type=button])";
  const ANSWERS = "textarea, select, [role=radio], input:not([type=hidden], [type=submit], [type=button])";
  const MENU_ITEM = ":is(nav, header, [role=menubar], [class*=menu i]) :is(li, button, div, span)";
  const COOKIE_BOX = ":is(div, section, aside):is([id*=cookie i], [class*=cookie i], [id*=consent i])";
  const MAX_FORM = 2000; // characters
  const LEAST_THUMBNAIL = 40; // pixels
  const numbers = new WeakMap();
  const elements = []; // A control's number is its place here.
  const pageButtons = new Map();
  const chosen = []; // Each entry is the selector and the label of a control that a template's step has clicked.
  const listeners = new WeakSet();
  const hoverListeners = new WeakSet();

  // Nothing else shows that a plain element takes clicks.
  const listen = EventTarget.prototype.addEventListener;
  EventTarget.prototype.addEventListener = function (type) {
    if (type === "click" && this instanceof Element) listeners.add(this);
    if (/^(mouse|pointer)(enter|over)$/.test(type) && this instanceof Element) hoverListeners.add(this);
    return listen.apply(this, arguments);
  };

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
    return opens || /collapse|dropdown|modal|offcanvas/.test(toggles) ? "fold" : "";
  }

  function placeOf(element) {
    for (let box = element, depth = 0; box && box !== document.body && depth < 5; box = parentOf(box), depth++) {
      const names = `${namesOf(box)} ${attribute(box, "aria-roledescription")} ${box.localName}`;
      if (/carousel|slider|slideshow|swiper|slick|splide|glide|flickity|gallery/i.test(names))
        return isSlidesOwn(element) ? "slides" : "carousel";
      if (/player|video|audio/i.test(names) || (depth < 2 && box.querySelector(":scope > video, :scope > audio")))
        return "player";
    }
    // A survey has pages too, and sends its answers as it turns them.
    if (isWithin(element, /pagin|pager|paging/i) && !isInQuestion(element, "textarea, [type=radio], [role=radio]"))
      return isBesideNumbers(element) ? "pager" : "arrows";
    if (isWithin(element, /filters|filter[-_]?(bar|list|group|nav|b)/i)) return "filters";
    if (isInQuestion(element, ANSWERS)) return "question";
    return isAfterList(element) ? "after-list" : "";
  }

  // Whether the element, or one of the three boxes around it, has such a name.
  function isWithin(element, name) {
    for (let box = element, depth = 0; box && !box.matches("body, main") && depth < 4; box = parentOf(box), depth++) {
      if (name.test(`${namesOf(box)} ${attribute(box, "aria-label")}`)) return true;
    }
    return false;
  }

  function isBesideNumbers(element) {
    const box = parentOf(element).childElementCount > 1 ? parentOf(element) : parentOf(parentOf(element));
    return [].some.call(box?.querySelectorAll("*") ?? [], (other) => /^\s*\d+\s*$/.test(other.textContent));
  }

  // A dot or a thumbnail stands for one slide. An icon is smaller than a thumbnail, and a card has words.
  function isSlidesOwn(element) {
    const picture = element.localName === "img" ? element : element.querySelector("img");
    const isPicture = picture?.width >= LEAST_THUMBNAIL && !element.textContent.trim();
    return (isPicture && isWithin(element, /gallery|thumb/i)) || isWithin(element, /(\b|_)dots?\b|bullet|indicator/i);
  }

  // Apps build their polls and checkouts with no <form>, so the fields beside a button are all that shows one.
  function isInQuestion(element, fields) {
    for (let box = element, depth = 0; depth < 3; depth++) {
      box = parentOf(box);
      if (!box || box.matches("body, main") || box.textContent.length > MAX_OFFER) break;
      if (box.querySelector(fields)) return true;
      if (box.matches(COOKIE_BOX)) break;
    }
    return false;
  }

  // A banner may set its free and its paying choice side by side, each in a box with its own terms.
  function isOffer(element) {
    let box = element;
    const isOwn = (around) => around?.textContent.length < MAX_OFFER && around.querySelectorAll(CLICKABLE).length < 2;
    while (isOwn(box.parentElement)) box = box.parentElement;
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

  // A pager is drawn anew at each click, so its buttons are known by their labels and by the list that they are in.
  function numberOf(element, label, place) {
    if ((place === "pager" || place === "arrows") && label) {
      const key = `${parentOf(element)?.closest("div[id], section[id], nav[id]")?.id} ${label}`;
      if (!pageButtons.has(key)) pageButtons.set(key, elements.length);
      elements[pageButtons.get(key)] = element;
      return pageButtons.get(key);
    }
    if (!numbers.has(element)) numbers.set(element, elements.push(element) - 1);
    return numbers.get(element);
  }

  const isChosen = (element) =>
    chosen.some(([selector, label]) => element.matches(selector) && labelOf(element) === label);

  function describe(element, place = placeOf(element)) {
    const data = Object.values(element.dataset || {}).filter((value) => value.length < 40);
    const names = [namesOf(element), ...data, attribute(element, "aria-label"), attribute(element, "title")].join(" ");
    const label = labelOf(element);
    const facts = [label, names.slice(0, 500), roleOf(element), place, linkOf(element)];
    return [numberOf(element, label, place), [...facts, submits(element), hasFields(element), isChosen(element)]];
  }

  // ASP.NET puts a whole page in one form, whose search box has nothing to do with most of its buttons.
  function ownFormOf(element) {
    const form = element.form || element.closest("form");
    const isPage = form && (element.closest(COOKIE_BOX)?.closest("form") === form || form.querySelector("main, nav"));
    return isPage || form?.textContent.length > MAX_FORM ? null : form;
  }

  function hasFields(element) {
    const form = ownFormOf(element);
    if (!form) return Boolean(element.closest("form")) && isInQuestion(element, FIELDS);
    return [].some.call(form.querySelectorAll(FIELDS), isShown);
  }

  // A button with no type is a submit button, though its author may have meant it only for a script. That is taken to
  // be so if it has a handler, and there is nothing near it for the handler to send.
  function submits(element) {
    if (!element.form || element.type !== "submit") return false;
    if (element.hasAttribute("type") || !hasHandler(element)) return true;
    return Boolean(ownFormOf(element)?.querySelector(ANSWERS)) || isInQuestion(element, ANSWERS);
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

  // Lists all the controls, or the one of this number if it can still be clicked.
  function controls(number) {
    if (number === undefined) return clickable(`${CLICKABLE}, a[href*=page i]`).map((element) => describe(element));
    return [elementOf(number)].filter((element) => isShown(element) && !isOff(element)).map((found) => describe(found));
  }

  function elementOf(number) {
    if (!elements[number].isConnected && [...pageButtons.values()].includes(number)) controls();
    return elements[number];
  }

  // Returns the number of an element that a step is about to click. The page may draw it anew afterwards.
  function choose(element, selector) {
    chosen.push([selector, labelOf(element)]);
    return describe(element)[0];
  }

  function menusOnHover() {
    const found = [];
    walk((element) => {
      const listens = element.onmouseenter || element.onmouseover || hoverListeners.has(element);
      if (listens && element.matches(MENU_ITEM) && isShown(element)) found.push(element);
    });
    return found;
  }

  const helpers = { elementOf, choose, isChosen, isShown, isOff, linkOf, attribute, menusOnHover };
  Object.defineProperty(window, "__describing", { value: Object.freeze({ controls, banners, ...helpers }) });
})();
