// What a page's modules import in place of the browser's globals: wombat's proxies, which show the archived site.

export { describe } from "./addresses.js";

// A frame that pywb has not prepared has no wombat.
const proxy = (name) => globalThis._wb_wombat?.local_init(name) || globalThis[name];

export const window = proxy("window");
export const self = proxy("self");
export const document = proxy("document");
export const location = proxy("location");
export const top = proxy("top");
export const parent = proxy("parent");
export const frames = proxy("frames");
export const opener = proxy("opener");
export { window as globalThis };

// `location = x` goes to another page, unless the name is that of a local variable.
export const ifLocation = (value) => (value === location ? location : {});
