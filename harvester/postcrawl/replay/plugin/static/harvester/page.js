// Mends wombat's handling of the modules that a page adds while it runs. This runs before wombat starts.
(() => {
  "use strict";
  const wombat = window._WBWombat.prototype;
  const { rewriteScript, rewriteWorker, rwModForElement, rewriteHTMLAssign, wombatInit } = wombat;
  const STATIC_IMPORT = /((?:^|[;}\n])[ \t]*(?:import|(?:import|export)\b[\w$\s{},*]*\bfrom)\s*)(["'])([^"'\n]+)\2/g;
  const typeOf = (script) => String(script.type).trim().toLowerCase();

  function address(instance, url) {
    const { prefix, wombat_ts: time } = instance.wb_info;
    const whole = new URL(instance.extractOriginalURL(url), document.baseURI);
    return /^https?:$/.test(whole.protocol) ? `${prefix}${time}esm_/${whole}` : url;
  }

  // This is called as a script enters the page, so it does not matter whether its type or its address was set first.
  wombat.rewriteScript = function (script) {
    if (typeOf(script) === "importmap") {
      script.textContent = script.textContent.replace(/"((?:\.{0,2}\/|https?:)[^"]*)"/g, (_, url) =>
        JSON.stringify(address(this, url)),
      );
      return true;
    }
    if (typeOf(script) !== "module") return rewriteScript.call(this, script);
    const source = this.wb_getAttribute.call(script, "src");
    if (source) {
      this.wb_setAttribute.call(script, "src", address(this, source));
    } else if (script.textContent.includes("__WB_module")) {
      return false; // It comes from a page that pywb has rewritten.
    } else if (script.textContent.search(STATIC_IMPORT) < 0) {
      return rewriteScript.call(this, script);
    } else {
      script.textContent = script.textContent.replace(STATIC_IMPORT, (whole, start, _, url) =>
        /^(\.{0,2}\/|https?:)/.test(url) ? start + JSON.stringify(address(this, url)) : whole,
      );
    }
    return true;
  };

  // A module whose text is set as innerHTML is left for rewriteScript.
  wombat.rewriteHTMLAssign = function (element, set, text) {
    const isModule = element.tagName === "SCRIPT" && ["module", "importmap"].includes(typeOf(element));
    return isModule ? set.call(element, text) : rewriteHTMLAssign.call(this, element, set, text);
  };

  // wombat drops the messages for a listener that is added by a plain `addEventListener(...)`, with no `window.`.
  wombat.wombatInit = function () {
    const started = wombatInit.call(this);
    const { prototype } = this.$wbwindow.EventTarget;
    const [add, target] = [prototype.addEventListener, this.$wbwindow];
    prototype.addEventListener = function addEventListener(...given) {
      return Reflect.apply(add, this ?? target, given);
    };
    return started;
  };

  wombat.rwModForElement = function (element, attribute) {
    return element?.rel === "modulepreload" ? "esm_" : rwModForElement.call(this, element, attribute);
  };

  // wombat would begin it with importScripts(), which a module may not call.
  wombat.rewriteWorker = function (url, options) {
    return options?.type === "module" && String(url).startsWith("blob:") ? url : rewriteWorker.call(this, url, options);
  };
})();
