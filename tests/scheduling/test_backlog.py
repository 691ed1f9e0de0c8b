from types import SimpleNamespace

from runner.scheduling.backlog import Backlog


def runs(task, cost, count):
    return [SimpleNamespace(group=SimpleNamespace(task=task, architecture="a", cost=cost))] * count


def taken(backlog, worker, count):
    return [backlog.take(worker).group.task for _ in range(count)]


def test_long_pairs_go_first_and_a_worker_keeps_its_pair_until_it_helps_another():
    backlog = Backlog()
    backlog.add([*runs("short", 1, 1), *runs("long", 9, 3), *runs("middle", 5, 2)])
    assert taken(backlog, "one", 1) == ["long"]
    assert taken(backlog, "other", 5) == ["middle", "middle", "short", "long", "long"]


def test_a_pairs_later_runs_go_to_the_worker_that_compiled_it():
    backlog = Backlog()
    backlog.add([run for cost in range(5) for run in runs(cost, cost, 1)])
    assert (taken(backlog, "one", 2), taken(backlog, "other", 1)) == ([4, 3], [2])
    backlog.add(runs(4, 4, 1))
    assert (taken(backlog, "other", 1), taken(backlog, "one", 1)) == ([1], [4])
