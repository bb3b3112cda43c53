// Every page works without this.

const zone = Intl.DateTimeFormat().resolvedOptions().timeZone ?? "UTC";
for (const field of document.querySelectorAll("[data-own-zone] input[name=timezone]")) field.value = zone;

// The server writes times and reads dates in the zone that this cookie names. The sign-in page usually sets it.
const zoneCookie = `${document.body.dataset.zoneCookie}=${zone}`;
const knowsZone = () => document.cookie.split("; ").includes(zoneCookie);
if (!knowsZone()) {
  document.cookie = `${zoneCookie}; path=/; max-age=31536000; samesite=lax`;
  if (knowsZone() && document.body.matches(".inside") && document.body.dataset.zone !== zone) location.reload();
}

// Enter would press the first button of a form, which need not be the one beside the field.
document.addEventListener("keydown", (event) => {
  const button = event.key === "Enter" && event.target.matches("input") && event.target.closest(".row")?.querySelector("button");
  if (button) {
    event.preventDefault();
    button.click();
  }
});

// One box ticks all the seeds on a page. While a box stands for every page, the others cannot be left unticked.
document.addEventListener("change", ({ target }) => {
  if (!target.matches("[data-ticks], [name=all_matching]")) return;
  for (const box of target.form.querySelectorAll("[data-ticks], [type=checkbox][name=url]")) {
    box.checked = target.checked;
    box.disabled = target.form.elements.all_matching.checked;
  }
});

// htmx would show a file in the page, so the browser sends such a form itself.
document.addEventListener("submit", (event) => event.submitter?.matches("[data-download]") && event.stopPropagation(), true);

// A sign-in, here or in another tab, changes the token that forms must carry.
document.addEventListener("submit", (event) => {
  const prefix = `${document.body.dataset.csrfCookie}=`;
  const cookie = document.cookie.split("; ").find((entry) => entry.startsWith(prefix));
  if (cookie && event.target.elements.csrf) event.target.elements.csrf.value = cookie.slice(prefix.length);
}, true);

document.addEventListener("htmx:afterSwap", () => document.querySelector("#sign-in-again dialog:not([open])")?.showModal());
document.addEventListener("signed-in", () => document.querySelector("#sign-in-again dialog").close());
document.addEventListener("close", (event) => event.target.matches("#sign-in-again dialog") && event.target.remove(), true);

// A part that refreshes itself holds still while nobody can see it, or while somebody selects its text or signs in.
document.addEventListener("htmx:beforeRequest", (event) => {
  const part = event.detail.elt;
  if (!part.hasAttribute("data-live") || event.detail.requestConfig.triggeringEvent?.type === "saved") return;
  const isSelected = !getSelection().isCollapsed && getSelection().containsNode(part, true);
  if (document.hidden || isSelected || document.querySelector("dialog[open]")) event.preventDefault();
});

// A refresh replaces the element that has the focus, so the focus goes to the new one that does the same.
const purposeOf = (element) => element.getAttribute("href") ?? element.form?.getAttribute("action") ?? element.querySelector("thead")?.textContent;
const peersOf = (purpose) => [...document.querySelectorAll("main :is(a, button, .table)")].filter((element) => purposeOf(element) === purpose);
let focused = null;

document.addEventListener("htmx:beforeSwap", (event) => {
  if (!event.detail.requestConfig.elt.hasAttribute("data-live")) return;
  // An error must not take the place of the part, which would then never be asked for again.
  if (event.detail.xhr.status >= 500) event.detail.shouldSwap = false;
  const element = document.activeElement;
  focused = { element, position: peersOf(purposeOf(element)).indexOf(element) };
});

document.addEventListener("htmx:afterSwap", () => {
  if (!focused || focused.element.isConnected || document.activeElement !== document.body) return;
  peersOf(purposeOf(focused.element))[focused.position]?.focus({ preventScroll: true });
  focused = null;
});

// A form that has made a secret is emptied, so that a second click cannot make another and hide the first.
document.addEventListener("saved", (event) => event.target.matches("form:has([data-secret])") && event.target.reset());

// The answer to a form is below its button, which may be at the very bottom of the window.
document.addEventListener("htmx:afterSwap", (event) => {
  if (event.target.matches(".outcome")) event.target.firstElementChild?.scrollIntoView({ block: "nearest" });
});

document.addEventListener("htmx:afterRequest", (event) => {
  const status = event.detail.xhr.status;
  const isRefresh = event.detail.requestConfig.verb === "get";
  document.getElementById("offline").hidden = !(status === 0 || (isRefresh && status >= 500));
});
