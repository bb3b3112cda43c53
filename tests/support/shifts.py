"""Jobs and shifts on a database, with no supervisor or scheduler."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import sqlalchemy as sa

from harvester.archive.storage import FolderStorage
from harvester.engine.shift import Shift
from harvester.engine.state.locks import LocalLocks
from harvester.engine.state.worker_env import WorkerEnv
from harvester.planning.jobs import lifecycle
from harvester.seeds import Seed
from harvester.template import load
from harvester_db.planning import jobs
from tests.support.crawling import QUICK


def new_job(database, urls, **settings):
    return lifecycle.create(database, load.load(None, QUICK | settings), [Seed(url, False) for url in urls])


@contextlib.contextmanager
def shift_env(database, folder, **settings):
    LocalLocks.create(folder / "locks")
    (warcs := folder / "warcs").mkdir(exist_ok=True)
    with contextlib.closing(LocalLocks(folder / "locks")) as locks:
        yield WorkerEnv(database, locks, FolderStorage(warcs), warcs, "disk", trusts_jobs=True, **settings)


def run_shifts(database, folder, job_id, count):
    LocalLocks.create(folder / "locks")
    (warcs := folder / "warcs").mkdir(exist_ok=True)

    def work(name):
        with contextlib.closing(LocalLocks(folder / "locks")) as locks:
            env = WorkerEnv(database, locks, FolderStorage(warcs), warcs, "disk", trusts_jobs=True, shifts=count)
            shift = Shift(env, f"shift-{name}")
            while jobs.get(database, job_id).wants_shifts:
                shift.run(lambda: [job_id], lambda: None)
            return shift.captured[job_id]

    with ThreadPoolExecutor(count) as threads:
        return list(threads.map(work, range(count)))


def scalars(database, query):
    with database.read() as connection:
        return connection.scalars(sa.text(query)).all()
