// Watches what the page's scripts do, to tell when waiting longer or loading it on a phone could bring nothing.
(() => {
  const { setTimeout, requestAnimationFrame } = window;
  const due = new Map(); // when each timer or callback is next to run
  let isOurs = false;
  let hasMeasured = false;
  let listensToScrolling = false;
  let hasHiddenWork = false;
  let changedAt = 0;

  // Calls `note` before each use of a method or a property.
  function watch(owner, names, note) {
    for (const name of names.split(" ")) {
      const property = owner && Object.getOwnPropertyDescriptor(owner, name);
      const part = property?.get ? "get" : "value";
      if (!property?.configurable || typeof property[part] !== "function") continue;
      const pass =
        (how) =>
        (...given) => (isOurs || note(given[how === "apply" ? 2 : 1]), Reflect[how](...given));
      property[part] = new Proxy(property[part], { apply: pass("apply"), construct: pass("construct") });
      Object.defineProperty(owner, name, property);
    }
  }

  const measured = () => (hasMeasured = true);
  watch(window, "innerWidth outerWidth devicePixelRatio screen visualViewport matchMedia ResizeObserver", measured);
  watch(Element.prototype, "clientWidth scrollWidth getBoundingClientRect getClientRects", measured);
  watch(HTMLElement.prototype, "offsetWidth", measured);
  watch(HTMLImageElement.prototype, "width", measured);
  watch(Navigator.prototype, "maxTouchPoints userAgentData", measured);
  watch(window, "getComputedStyle", measured);
  const hidden = () => (hasHiddenWork = true);
  watch(window, "Worker SharedWorker indexedDB caches MessageChannel scheduler FileReader DecompressionStream", hidden);
  watch(window.WebAssembly, "compile compileStreaming instantiate instantiateStreaming", hidden);
  watch(Crypto.prototype, "subtle", hidden);
  watch(EventTarget.prototype, "addEventListener", ([type]) => (listensToScrolling ||= /^scroll/.test(type)));

  function track(start, cancel, repeats) {
    const [begin, end] = [window[start], window[cancel]];
    const kind = start.startsWith("set") ? "timer" : start; // Timeouts and intervals share their numbers.
    window[start] = function (callback, ...rest) {
      const delay = kind === "timer" ? Number(rest[0]) || 0 : 0;
      if (typeof callback !== "function") return (hidden(), begin(callback, ...rest));
      const number = begin(
        function () {
          if (repeats) due.set(kind + number, performance.now() + delay);
          else due.delete(kind + number);
          return callback.apply(this, arguments);
        },
        ...rest,
      );
      due.set(kind + number, performance.now() + delay);
      return number;
    };
    window[cancel] = (number) => (due.delete(kind + number), end(number));
  }
  track("setTimeout", "clearTimeout", false);
  track("setInterval", "clearInterval", true);
  track("requestAnimationFrame", "cancelAnimationFrame", false);
  track("requestIdleCallback", "cancelIdleCallback", false);

  const changed = () => (changedAt = performance.now());
  new MutationObserver(changed).observe(document, { subtree: true, childList: true, attributes: true });
  // A module or an added script is compiled out of sight, for some time after it has come.
  let scriptCameAt = -Infinity;
  new PerformanceObserver((list) => {
    for (const { initiatorType, name, responseEnd } of list.getEntries()) {
      const isAwaited = (script) => script.src === name && !script.async && script.type !== "module";
      if (initiatorType === "script" && ![].some.call(document.scripts, isAwaited)) scriptCameAt = responseEnd;
    }
  }).observe({ type: "resource" });

  // Observers hear of a change in the frame after it. A frame that is out of view is not drawn at all.
  function drawn() {
    return new Promise((resolve) => {
      requestAnimationFrame(() => requestAnimationFrame(() => setTimeout(resolve)));
      setTimeout(resolve, 100);
    });
  }

  // Tells whether the frame has nothing under way that could make a request in the next `span` milliseconds.
  async function isAtRest(span) {
    const began = performance.now();
    await drawn();
    const now = performance.now();
    let hasTimer = false;
    due.forEach((time) => (hasTimer ||= time < now + span));
    const isMoving = document.getAnimations().some((animation) => animation.playState === "running");
    const isBusy = hasHiddenWork || hasTimer || isMoving || changedAt >= began || now - scriptCameAt < span;
    return document.readyState === "complete" && !isBusy;
  }

  // A lazy loader that listens for scrolling looks only about ten times a second.
  function afterScroll() {
    const listens = listensToScrolling || window.onscroll || document.onscroll || due.size;
    return listens ? new Promise((resolve) => setTimeout(resolve, 100)) : drawn();
  }

  const OF_THE_SCREEN = /width|height|resolution|pixel-ratio|orientation|aspect-ratio|hover|pointer/;

  function sheetVaries(sheet) {
    if (!sheet) return false;
    if (OF_THE_SCREEN.test(sheet.media?.mediaText || sheet.conditionText || "")) return true;
    try {
      const rules = sheet.cssRules || [];
      return [].some.call(
        rules,
        (rule) => sheetVaries(rule.styleSheet || rule) || /image-set/.test(rule.style?.cssText),
      );
    } catch {
      return true; // It is from another origin, and cannot be read.
    }
  }

  // Tells whether the frame's style or scripts have any way to treat a phone differently.
  function variesWithScreen() {
    return [document, ...__harvester.walk(() => {})].some(
      (root) =>
        hasMeasured ||
        root.querySelector("[srcset], [imagesrcset], source[media], [style*=image-set]") ||
        [...root.styleSheets, ...root.adoptedStyleSheets].some(sheetVaries),
    );
  }

  // Our own measuring says nothing about the page.
  function unwatched(work) {
    isOurs = true;
    try {
      return work();
    } finally {
      isOurs = false;
    }
  }

  const value = Object.freeze({ isAtRest, afterScroll, variesWithScreen, unwatched });
  Object.defineProperty(window, "__watching", { value });
})();
