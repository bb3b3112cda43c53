import gc

from harvester_db.planning import shifts
from harvester_workers.shift_task import work_shift
from tests.support.shifts import new_job
from tests.support.web import tree


def test_a_shift_leaves_no_garbage_in_its_process(fleet, serve, monkeypatch, tmp_path):
    for name, value in (fleet.env | {"HARVESTER_WORK_FOLDER": str(tmp_path)}).items():
        monkeypatch.setenv(name, value)
    job = new_job(fleet.database, ["http://a.test/0"], **{"http.proxy": serve(tree(3)).url})
    shifts.call_up(fleet.database, "shift", job, 60)
    gc.disable()
    try:
        outcome = work_shift("shift", job, "node", ["selective"], lambda: False)
        left = gc.collect()
    finally:
        gc.enable()
    assert outcome["captured"] == {f"job {job}": 3}
    assert left < 100  # A shift makes thousands of objects in cycles.
