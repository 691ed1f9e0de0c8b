"""A task's data for training, validation and tests. Each kind of task has a class of its own."""

from runner.contracts.task import Stream, Task
from runner.training.data.base import PART, TaskData
from runner.training.data.examples import DrawnSplits, OwnSplits
from runner.training.data.slices import BatchBlock, UpdateSlice
from runner.training.data.streams import StreamData

__all__ = ["PART", "BatchBlock", "TaskData", "UpdateSlice", "data_of"]


def data_of(task: Task) -> TaskData:
    """The task's data. It is kept on the task, so that its held-out sets are drawn only once."""
    if "_task_data" not in vars(task):
        data: TaskData
        if isinstance(task, Stream):
            data = StreamData(task)
        elif task.examples("validation", 1) is not None:
            data = OwnSplits(task)
        else:
            data = DrawnSplits(task)
        vars(task)["_task_data"] = data
    kept: TaskData = vars(task)["_task_data"]
    return kept
