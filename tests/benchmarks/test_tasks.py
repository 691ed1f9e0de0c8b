"""What making each task's data costs, as a share of a default lstm's training time."""

from itertools import islice

import pytest

from runner.plugins import builtin, load_architecture, load_task
from runner.settings import Settings
from runner.training import train
from runner.training.data import data_of

UPDATES = 500


def make_data(task):
    """All that training does for its data: drawing, holding out and cutting into updates."""
    slices = (
        update_slice for block in data_of(task).blocks(Settings()) for update_slice in block.slices
    )
    return sum(1 for _ in islice(slices, UPDATES))


@pytest.mark.benchmark(group="making data")
@pytest.mark.parametrize("name", builtin("tasks"))
def test_making_data(benchmark, capsys, name):
    task = load_task(name)
    outcome = train(
        task, load_architecture("lstm"), Settings(steps=UPDATES, early_stop=False)
    ).outcome
    assert benchmark.pedantic(make_data, (task,), rounds=5) == UPDATES == outcome.steps
    if benchmark.stats:
        share = benchmark.stats["min"] / outcome.train_seconds
        benchmark.extra_info.update(share_of_training=share, engine=outcome.engine)
        with capsys.disabled():
            print(
                f"\n{name}: making data takes {share:.1%} of training on {outcome.engine}", end=""
            )
