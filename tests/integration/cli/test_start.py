"""What a plain crawl loads before it can fetch."""

import json
import subprocess
import sys

# Each costs every crawl time. Import any other library inside the function that needs it.
LIBRARIES = {
    *("click", "gevent", "greenlet", "zope", "sqlalchemy", "typing_extensions"),
    *("pydantic", "pydantic_core", "annotated_types", "typing_inspection"),
    *("requests", "urllib3", "certifi", "charset_normalizer", "idna", "brotli", "backports"),
    *("ada_url", "publicsuffixlist", "webencodings", "chardetng_py", "selectolax", "pcre2", "re2", "isal", "zlib_ng"),
}
UNNEEDED = (
    *("harvester.web", "harvester.browser", "harvester.postcrawl.qa", "harvester.postcrawl.export"),
    *("harvester.postcrawl.verify", "harvester.planning.harvests", "harvester.fetch.ftp.", "harvester_workers"),
    *("sqlalchemy.orm", "sqlalchemy.dialects.postgresql"),
)
PROGRAM = """import atexit, json, sys
from harvester.cli import main
before = set(sys.modules) - {"click"}
files = lambda: {name: getattr(module, "__file__", None) or "" for name, module in sys.modules.items()}
atexit.register(lambda: print(json.dumps({name: file for name, file in files().items() if name not in before})))
main()"""


def test_a_plain_crawl_imports_only_what_it_needs(tmp_path, serve):
    web = serve({"/": '<a href="/next">next</a>', "/next": "<p>The end"})
    options = ["--quiet", "--out", tmp_path, "--delay", "0", "--set", "limits.min_free_disk=0"]
    done = subprocess.run([sys.executable, "-c", PROGRAM, "crawl", *options, web.url], capture_output=True, check=True)
    loaded = json.loads(done.stdout)
    assert "/next" in web.paths
    installed = {name.partition(".")[0] for name, file in loaded.items() if "site-packages" in file}
    assert "sqlalchemy" in installed
    assert {name for name in installed if not name.startswith(("_", "harvester"))} - LIBRARIES == set()
    assert [name for name in loaded if f"{name}.".startswith(UNNEEDED)] == []
