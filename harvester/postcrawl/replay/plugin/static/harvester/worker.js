// Starts wombat in a worker that is a module, before any of the archived code runs.

import "../wombatWorkers.js";

export { describe } from "./addresses.js";

// A classic worker that imports a module has its wombat already.
const [, prefix, time, originalURL] = self.location.href.match(/^(.*?\/)(\d*)wkrm_\/(.*)$/) ?? [];
if (prefix) new self.WBWombat({ prefix, prefixMod: `${prefix}${time}wkrf_/`, originalURL });
