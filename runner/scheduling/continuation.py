"""Stored runs that differ from a wanted one in their budget alone, and so spare it work."""

from collections.abc import Mapping, Sequence

from runner.records import Checkpoint, Record
from runner.scheduling.runs import Run
from runner.store import Store


class Predecessors:
    """For each wanted run, by its key, the stored run that has gone furthest along its way."""

    def __init__(self, store: Store, runs: Sequence[Run]) -> None:
        self.final: dict[str, Record] = {}
        """Those that were solved or diverged within both budgets. The result would be the same."""
        self.unfinished: dict[str, list[Record]] = {}
        """Those that used up a smaller budget, the longest first."""
        lineages = store.lineages() if runs else {}
        for run in runs if lineages else ():
            budget = run.settings.steps or 0
            relatives = store.lookup(lineages[run.lineage]) if run.lineage in lineages else []
            for earlier in sorted(relatives, key=lambda record: -record.outcome.steps):
                done = earlier.outcome.steps
                if done >= budget:
                    continue
                if done < (earlier.settings.steps or 0):
                    self.final[run.key] = earlier
                else:
                    self.unfinished.setdefault(run.key, []).append(earlier)

    def checkpoint(self, store: Store, key: str, machine: Mapping[str, str]) -> Checkpoint | None:
        """Where a run may start on this machine. Another CPU or library would round differently."""
        for earlier in self.unfinished.get(key, ()):
            if _arithmetic(store.machine(earlier.key)) == _arithmetic(machine):
                arrays = store.arrays(earlier.key)
                if arrays.state and arrays.weights and arrays.curves:
                    return Checkpoint(arrays.state, arrays.weights, (arrays.curves,))
        return None


def _arithmetic(machine: Mapping[str, str]) -> dict[str, str]:
    """The method version in the key already stands for recurbench's own."""
    return {name: value for name, value in machine.items() if name != "recurbench"}
