from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from harvester.policy.scheduling.capacity import ActiveShift, Demand, Worker, load_of, plan_capacity, workers_wanted
from harvester.template import load


def demand(job=1, load=1.0, useful=1, shifts=0, priority=0, waiting=0.0, channel="c"):
    return Demand(job, channel, priority, load, useful, shifts, waiting)


def shift(name="s", job=1, worker="w", priority=0, age=30.0, yielding=False):
    return ActiveShift(name, job, "c", worker, priority, age, yielding, worker is not None)


def worker(name="w", fewest=1, most=1, channels="c"):
    return Worker(name, channels, fewest, most)


def sent(plan):
    return [sent.job_id for sent in plan.to_send]


def test_free_processes_go_to_the_most_urgent_job_and_then_in_turn():
    demands = [demand(1, useful=9), demand(2, useful=9), demand(3, useful=2, priority=1)]
    assert sent(plan_capacity(demands, [worker(fewest=6, most=6)], [])) == [3, 3, 1, 2, 1, 2]


def test_a_shift_on_its_way_is_not_sent_again():
    assert not plan_capacity([demand()], [worker(fewest=2, most=2)], [shift(worker=None, age=1)]).to_send


def test_small_polite_jobs_want_one_process_between_them():
    each = load_of(1, load.load().politeness)
    plan = plan_capacity([demand(job, each) for job in range(80)], [worker(fewest=0, most=8)], [])
    assert plan.wanted == {"c": 1}
    assert plan.targets == {"w": 1}
    assert len(plan.to_send) == 1


def test_a_pool_shrinks_by_having_its_least_urgent_shifts_yield():
    active_shifts = [shift("high", priority=1), shift("low")]
    plan = plan_capacity([demand(load=0.5, shifts=2)], [worker(fewest=0, most=4)], active_shifts)
    assert plan.targets == {"w": 1}
    assert plan.to_yield == ["low"]


def test_a_starved_job_displaces_a_lesser_one_soon_an_equal_one_later_and_a_greater_one_never():
    def displaces(priority, age):
        return bool(plan_capacity([demand(2, priority=priority, waiting=5)], [worker()], [shift(age=age)]).to_yield)

    assert displaces(1, 10) is True
    assert displaces(0, 10) is False
    assert displaces(0, 70) is True
    assert displaces(-1, 9999) is False


def test_workers_wanted_follows_the_size_of_the_channels_workers():
    assert [workers_wanted(9, "c", found) for found in ([], [worker(most=4), worker(most=99, channels="d")])] == [1, 3]


CHANNEL = st.sampled_from("cd")
DEMANDS = st.lists(st.tuples(st.floats(0, 6), st.integers(0, 6), st.integers(0, 2), st.integers(-1, 1), CHANNEL))
WORKERS = st.lists(st.tuples(st.integers(0, 2), st.integers(2, 4), st.sampled_from(["c", "d", "cd"])), max_size=4)


@given(DEMANDS, WORKERS)
def test_no_worker_and_no_job_is_given_more_than_it_can_use(demands, workers):
    demands = [demand(job, *values[:4], channel=values[4]) for job, values in enumerate(demands)]
    workers = [worker(str(number), *values) for number, values in enumerate(workers)]
    plan = plan_capacity(demands, workers, [])
    assert all(node.fewest <= plan.targets[node.name] <= node.most for node in workers)
    assert all(count + wanted.shifts <= wanted.useful for wanted, count in Counter(plan.to_send).items())
    for channels in ("c", "d", "cd"):
        room = sum(plan.targets[node.name] for node in workers if set(node.channels) & set(channels))
        assert sum(sent.channel in channels for sent in plan.to_send) <= room
