"""A sweep from start to end: plan it, train what the store lacks, and read its records."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, nullcontext
from importlib.util import find_spec

from runner.contracts.errors import InputError
from runner.records import Record
from runner.scheduling import limits, machine, planning
from runner.scheduling.agenda import Agenda
from runner.scheduling.dispatch import ATTEMPTS, Dispatcher
from runner.scheduling.listener import SILENT, Listener
from runner.scheduling.pool import LocalPool, Slot, local_pool
from runner.scheduling.runs import Plan, Run
from runner.scheduling.sweep import Sweep
from runner.scheduling.variants import count_runs
from runner.scheduling.worker import Request
from runner.store import Store, Writer, trust
from runner.words import plural

EARLY_WORKERS = 4
"""How many workers start before it is known that there is work for them."""


def execute(sweep: Sweep, listener: Listener = SILENT) -> list[Record]:
    """Train what the sweep lacks, and return its records."""
    return execute_each([sweep], listener)[0]


def execute_each(sweeps: Sequence[Sweep], listener: Listener = SILENT) -> list[list[Record]]:
    """As `execute`, behind one progress bar. A run that two sweeps share is trained once."""
    first = sweeps[0]
    if len({(sweep.out.resolve(), sweep.scheduler) for sweep in sweeps}) > 1:
        raise InputError("Sweeps that run together need the same out and the same scheduler.")
    size = _size(sweeps)
    with local_pool() as pool:
        plan = _plan(sweeps, pool, listener, 1 if first.scheduler else min(_cores(first), size))
        with Writer.exclusive(first.out) as writer:
            agenda = Agenda(plan.groups, writer)
            _train(agenda, plan, first, pool, writer, listener)
            return [writer.lookup(run.key for run in agenda.runs(each)) for each in plan.sweeps]


def preview(sweep: Sweep, listener: Listener = SILENT) -> list[tuple[Run, bool]]:
    """The runs that a sweep is known to need, and whether each is stored. Writes nothing."""
    _size([sweep])
    with local_pool() as pool:
        plan = _plan([sweep], pool, listener)
    with Store.find(sweep.out) or nullcontext() as store:
        agenda = Agenda(plan.groups, store)
        return [(run, agenda.is_finished(run)) for run in agenda.runs(plan.groups)]


def _size(sweeps: Sequence[Sweep]) -> int:
    size = sum(map(count_runs, sweeps))
    limits.require("The number of runs", size, limits.MOST_RUNS)
    return size


def _plan(sweeps: Sequence[Sweep], pool: LocalPool, listener: Listener, workers: int = 1) -> Plan:
    """Plan in one worker, while the others start if there is likely to be work for them."""
    stored, known = {}, []
    if store := Store.find(sweeps[0].out):
        with store:
            stored, known = store.files(), store.commands()
    if any(sweep.command() not in known for sweep in sweeps):
        pool.warm(min(workers, EARLY_WORKERS))
    (slot,) = pool.slots(1)
    request = Request(planning.plan, (sweeps, stored, pool.snapshot_dir))
    with slot.reserved:
        for _ in range(ATTEMPTS):
            if (reply := slot.call(request)).kind != "died":
                break
    if reply.kind == "refused":
        raise InputError(reply.value)
    if reply.kind != "done":
        raise InputError(f"A plug-in failed its trial, before any training. {reply.value}".strip())
    plan: Plan = reply.value
    for note in plan.notes:
        listener.say(note)
    return plan


def _train(
    agenda: Agenda, plan: Plan, sweep: Sweep, pool: LocalPool, writer: Writer, listener: Listener
) -> None:
    current = writer.current()
    trust.remember(plan.sources)
    numbers = writer.begin((group.command for group in plan.groups), plan.sources)
    writer.set_display_names(plan.display_names)
    if outdated := len(current - writer.current()):
        listener.say(
            f"Outdated: {plural(outdated, 'stored run')}, from an earlier version of a plug-in "
            "or a data file. They are kept; `export` and `report` show them with --outdated."
        )
    dispatcher = Dispatcher(agenda, writer, numbers)
    if not dispatcher.to_train:
        return
    with ExitStack() as stack:
        slots: Callable[[], Sequence[Slot]]
        if sweep.scheduler:
            if not find_spec("distributed"):
                raise InputError('--scheduler needs Dask: pip install "dask[distributed]"')
            from runner.scheduling.cluster import cluster

            slots = stack.enter_context(cluster(sweep.scheduler, plan.sources, listener.say))
        else:
            slots = pool.slots(_workers(dispatcher.to_train, plan, sweep, listener)).copy
        dispatcher.complete(slots, stack.enter_context(listener.training()))


def _cores(sweep: Sweep) -> int:
    cores = machine.usable_cores()
    return min(sweep.workers or cores, cores)


def _workers(runs: list[Run], plan: Plan, sweep: Sweep, listener: Listener) -> int:
    cores = _cores(sweep)
    each = max(run.group.memory for run in runs)
    fitting = {
        "cores": cores,
        "memory": machine.fitting_workers(each, min(cores, EARLY_WORKERS)),
        "GPU's memory": machine.fitting_gpu_workers(each, plan.free_gpu_memory),
    }
    scarcest = min(fitting, key=fitting.__getitem__)
    count = int(fitting[scarcest])
    if count < min(sweep.workers or cores, len(runs)):
        listener.say(f"Workers: {count}, as many as fit the {scarcest}.")
    return min(count, len(runs))
