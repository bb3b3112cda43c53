"""Running harvests from tests."""

import json

from harvester.local.service import Service
from harvester.local.workspace import Workspace
from harvester.planning.harvests import firing, harvest_file, store
from harvester.urls.address_guard import read_network
from harvester_db.planning import runs
from harvester_db.postcrawl import closing
from tests.support import archive
from tests.support.crawling import command, no_such_name

QUICK = """
[options]
delay = 0
set.extract.favicon = false
set.http.contact = "us@library.test"
set.http.retry_waits = []
set.limits.min_free_disk = 0
"""


class Archive:
    """A workspace whose harvests are run in this process."""

    def __init__(self, folder):
        self.folder, self.workspace = folder, Workspace(folder / "w")
        self.database = self.workspace.database

    def cli(self, *arguments, status=0):
        done = command(*arguments, "--workspace", self.workspace.folder, cwd=self.folder)
        assert done.returncode == status, done.stderr
        return done

    def json(self, *arguments):
        return json.loads(self.cli(*arguments, "--json").stdout)

    def apply(self, text, web=None, options="", patience=0.3):
        options = f"set.http.patience = {patience}\n{options}"
        return self.apply_whole(text + QUICK + (f'proxy = "{web.url}"\n' if web else "") + options)

    def apply_whole(self, text):
        return store.apply(self.database, harvest_file.read(self.database, text, "file", self.folder))[0]

    def run(self, name, is_test=False, lookup=no_such_name):
        run_id = firing.start(self.database, store.named(self.database, name), is_test)
        self.serve(lambda: self.is_done(run_id), lookup, fires=False)
        return runs.get(self.database, run_id)

    def serve(self, until, lookup=no_such_name, fires=True):
        Service(self.workspace, [read_network("127.0.0.0/8")], lookup).run(until, fires)

    def is_done(self, run_id):
        return all(closing.is_done(self.database, job.id) for job in runs.jobs_of(self.database, run_id))

    def audit(self):
        archive.assert_agrees(self.database, self.workspace.warcs)
        return archive.read(self.workspace.warcs)
