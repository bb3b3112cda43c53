// The addresses of modules in replay. `prefix` is what stands before an archived URL in such an address.

// Any other name is for an import map to resolve.
const IS_ADDRESS = /^(\.{0,2}\/|https?:)/i;

const collectionOf = (prefix) => prefix.replace(/[^/]*\/$/, "");

export function archived(address, prefix) {
  const collection = collectionOf(prefix);
  return address.startsWith(collection) ? address.slice(collection.length).replace(/^\d*([a-z]+_)?\//, "") : address;
}

export function replayed(specifier, base, prefix) {
  const name = String(specifier);
  const page = globalThis.wbinfo; // A worker has none.
  const start = page ? `${page.prefix}${page.wombat_ts}esm_/` : prefix;
  return IS_ADDRESS.test(name) ? start + new URL(archived(name, prefix), base) : name;
}

// Gives a module the `import.meta` that it had on its own site.
export function describe(meta, prefix) {
  const { resolve } = meta;
  const url = (meta.url = archived(meta.url, prefix));
  meta.resolve = (specifier) => archived(resolve(replayed(specifier, url, prefix)), prefix);
}
