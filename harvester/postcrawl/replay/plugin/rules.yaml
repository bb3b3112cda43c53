!!python/object/apply:harvester_plugin.rewriter.rules []
