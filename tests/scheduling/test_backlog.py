from types import SimpleNamespace

from runner.scheduling.backlog import Backlog


def test_long_pairs_go_first_and_a_worker_keeps_its_pair_until_it_helps_another():
    runs = [
        SimpleNamespace(group=SimpleNamespace(task=task, architecture="a", cost=cost))
        for task, cost, count in [("short", 1, 1), ("long", 9, 3), ("middle", 5, 2)]
        for _ in range(count)
    ]
    backlog, run, taken = Backlog(), None, []
    backlog.add(runs)
    assert backlog.take(None).group.task == "long"
    for _ in range(5):
        run = backlog.take(run)
        taken.append(run.group.task)
    assert taken == ["middle", "middle", "short", "long", "long"]
