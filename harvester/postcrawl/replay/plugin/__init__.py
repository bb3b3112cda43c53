"""A plug-in that lets pywb play ES modules. It runs in pywb's process, where nothing else of Harvester is installed.

pywb wraps each script in a block that gives it the archived site's `window` and `location`, but `import` and `export`
cannot stand in a block. So a module imports those names instead, from the files in static/.

Once modules run, so do the routers in them; static/harvester/routes.js keeps their links working.

A browser runs a module once for each address, so every way to a module must give the same one: the time of the page's
capture, then the modifier `esm_`, or in a worker `wkrm_`. wombat, pywb's script in the page, gives those too.
"""
