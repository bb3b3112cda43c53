import dataclasses

import pytest

from harvester.archive.storage import FolderStorage
from harvester.engine.shift import Shift
from harvester_db.planning import jobs
from tests.support import archive
from tests.support.shifts import new_job, shift_env
from tests.support.web import tree


@pytest.mark.parametrize("empty_database", ["postgres"], indirect=True)
def test_an_unmounted_archive_is_not_reported_as_damaged(database, tmp_path, serve, caplog):
    def crawl(env):
        job = new_job(database, ["http://a.test/0"], **{"http.proxy": web.url})
        Shift(env, f"shift-{job}").run(lambda: [job], lambda: None)
        return jobs.get(database, job).objects

    web = serve(tree(3))
    with shift_env(database, tmp_path) as env:
        assert crawl(env) == 3
        assert crawl(dataclasses.replace(env, storage=FolderStorage(tmp_path / "absent"), stores_files=False)) == 3
    assert "mount its disk" in caplog.text
    assert "missing or cut short" not in caplog.text
    [waiting] = env.folder.glob("*.open")
    records = archive.captures(archive.parse(waiting.read_bytes(), waiting.stem))
    assert [record.type for record in records] == ["response"] * 3
