// Clicks the controls that the driver chooses. It runs after describing.js.
(() => {
  const { walk, remember } = __harvester;
  const { elementOf, choose, isChosen, isShown, isOff, linkOf, attribute, menusOnHover } = __describing;
  const { setTimeout } = window;
  const MAX_WANTED = 1000;
  const MAX_HOVERS = 50;
  const ROUTER_PROMISES = 200;
  const touched = new WeakSet(); // These players have been started, and these menus hovered over.
  let isClicking = false;
  let mustStay = false;
  let isFolding = false; // The last click was on a fold. It may have been a card, whose router takes its time.
  let pushed = null; // While routes are looked for, this gathers them.
  let pressed = null; // This is the number of the control that was last pressed for its route.
  const leading = new Set(); // These controls have pushed a route.
  const wanted = []; // Each entry is a control, and the URL of data that it was denied.

  // A page may send a form by script when it hears of a submission, so it hears of none that our own click has
  // caused. A template's step is the operator's click.
  window.addEventListener("submit", (event) => isClicking && event.stopImmediatePropagation(), true);
  // A "View all" that turns to another route would take the other controls with it. That route is rendered later.
  const pageOf = (url) => url.pathname + (/^#[/!][^?]*/.exec(url.hash) || "");
  window.navigation?.addEventListener("navigate", (event) => {
    const leaves = event.navigationType === "push" && pageOf(new URL(event.destination.url)) !== pageOf(location);
    if (pushed && leaves && event.destination.sameDocument) {
      pushed.add(event.destination.url);
      leading.add(pressed);
    }
    if ((mustStay || isFolding || pushed) && leaves && window === top) event.preventDefault();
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
    if (isRead && wanted.length < MAX_WANTED) wanted.push([pressed, new URL(url, document.baseURI).href]);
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
  History.prototype.pushState = new Proxy(History.prototype.pushState, {
    apply(push, self, given) {
      const leaves = () => given[2] && pageOf(new URL(given[2], document.baseURI)) !== pageOf(location);
      const stays = pushed || (isFolding && window === top && leaves());
      Reflect.apply(push, self, given);
      if (stays) throw new DOMException("The page stays where it is", "DataCloneError");
    },
  });

  // The events go straight to the element, so whatever lies over it cannot get the click instead.
  function click([number, purpose]) {
    const element = elementOf(number);
    if (!element.isConnected || isOff(element)) return false;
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
    isClicking = purpose !== "consent" && !isChosen(element);
    mustStay = ["more", "next", "page"].includes(purpose);
    isFolding = purpose === "fold";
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
      press(elementOf(number), "route");
      for (let turn = 0; turn < ROUTER_PROMISES; turn++) await null;
    }
    pressed = null;
    await new Promise((resolve) => setTimeout(resolve));
    const unshown = wanted.filter(([number]) => number !== null && !leading.has(number));
    return { routes: [...pushed], wanted: unshown };
  }

  // Sends what a consent button would have sent by leaving the page, if no script has dealt with it.
  async function sendConsent(number) {
    const element = elementOf(number);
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
      if (!(element instanceof HTMLMediaElement) || touched.has(element) || /^https?:/.test(element.currentSrc)) return;
      touched.add(element);
      element.muted = true;
      element.play().catch(() => {});
      setTimeout(() => element.pause(), 1000);
      count++;
    });
    return count;
  }

  // Opens the menus that a pointer opens, and returns their number.
  function hover() {
    const menus = menusOnHover().filter((element) => !touched.has(element)).slice(0, MAX_HOVERS);
    for (const element of menus) {
      touched.add(element);
      for (const type of ["pointerover", "pointerenter", "mouseover", "mouseenter"]) {
        element.dispatchEvent(new PointerEvent(type, { bubbles: type.endsWith("over"), pointerType: "mouse" }));
      }
      remember();
    }
    return menus.length;
  }

  // Takes a template's step on the first element that matches and is shown. Returns false if there is none.
  function step(action, selector) {
    let found;
    walk((element) => (found ||= element.matches(selector) && isShown(element) && element));
    if (!found) return false;
    if (action === "click") return click([choose(found, selector), "step"]);
    if (action !== "scroll") return true;
    remember();
    const before = found.scrollTop;
    found.scrollIntoView({ block: "nearest", behavior: "instant" });
    found.scrollBy({ top: Math.min(found.clientHeight, innerHeight) * 0.9, behavior: "instant" });
    return found.scrollTop > before ? "moved" : true;
  }

  Object.defineProperty(window, "__controls", {
    value: Object.freeze({ click, routesOf, sendConsent, play, hover, step }),
  });
})();
