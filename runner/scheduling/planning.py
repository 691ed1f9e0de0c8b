"""Sweeps → a plan. All bad input is found here, before any training.

This runs in a worker, so the coordinator loads neither torch nor a plug-in. What needs no torch
comes first, so that a refusal is quick.
"""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from runner import plugins
from runner.architecture import Architecture
from runner.contracts.task import Task
from runner.optimizers import Optimizer
from runner.plugins import Plugin
from runner.plugins.description import describe, describe_architecture
from runner.plugins.faults import as_input_error
from runner.records import TaskFacts
from runner.scheduling import estimates, limits, machine
from runner.scheduling.estimates import data_bytes, outline_size, require_memory
from runner.scheduling.jobs import cached_task, easier_levels, variables_restored
from runner.scheduling.naming import Naming
from runner.scheduling.runs import Group, Plan
from runner.scheduling.serving import time_limit
from runner.scheduling.sweep import Sweep
from runner.scheduling.variants import expanded, rates, variants
from runner.settings import MOST_UPDATES, Settings
from runner.sources import Source
from runner.specs import Spec

SIZE_TOLERANCE = 0.1
TRIAL_EXAMPLES = 8
LARGE = 4096
"""With a parameter above this, a network's weights are counted before any is allocated."""
GRACE_SECONDS = 10
"""How much longer than `--timeout` a plug-in's trial may take."""


def plan(sweeps: Sequence[Sweep], stored: Mapping[str, Source], snapshot_dir: Path) -> Plan:
    files = Naming(stored, snapshot_dir)
    notes: list[str] = []
    groups, positions = [], itertools.count()
    for sweep in sweeps:
        files.fallback = sweep.folder
        files.known |= sweep.definitions.write(snapshot_dir)
        planned = _Planner(sweep, files, notes).groups()
        groups.append(tuple(replace(each, position=next(positions)) for each in planned))
    # Two groups may share runs, and what one of them abandons the other may need whole.
    uses = Counter((group.lineage, group.settings.steps) for each in groups for group in each)
    groups = [
        tuple(replace(g, races=g.races and uses[g.lineage, g.settings.steps] == 1) for g in each)
        for each in groups
    ]
    return Plan(tuple(groups), tuple(dict.fromkeys(notes)), _free_gpu_memory(sweeps))


def _free_gpu_memory(sweeps: Sequence[Sweep]) -> float:
    devices = {each.device for sweep in sweeps if not sweep.scheduler for each in sweep.settings}
    with as_input_error("--device"):  # a GPU may be too full even to be asked
        return min(map(machine.free_gpu_memory, devices), default=math.inf)


@dataclass(frozen=True)
class _TriedTask:
    """A task that has made a sound batch."""

    plugin: Plugin
    task: Task
    facts: TaskFacts
    length: int
    simple_details: Mapping[str, Any]


class _Planner:
    def __init__(self, sweep: Sweep, files: Naming, notes: list[str]) -> None:
        self.sweep, self.files, self.notes = sweep, files, notes
        self.command = sweep.command()
        self.trial_seconds = sweep.timeout and sweep.timeout + GRACE_SECONDS

    def groups(self) -> Iterator[Group]:
        sweep = self.sweep
        specs = list(expanded(sweep.architectures))
        tasks = [plugins.resolve("tasks", spec, self.files) for spec in expanded(sweep.tasks)]
        for plugin in tasks:
            self._refuse_oversized(plugin, specs)
        architectures = [plugins.resolve("architectures", spec, self.files) for spec in specs]
        settings = variants(sweep)
        for each in settings:
            _try_optimizer(each)
            if not sweep.scheduler:
                machine.require_device(each.device)
        for tried in map(self._try_task, tasks):
            budgeted = [_budgeted(each, sweep.epochs, tried) for each in settings]
            for plugin in architectures:
                yield from self._pair(tried, plugin, budgeted)

    def _refuse_oversized(self, plugin: Plugin, architectures: list[Spec]) -> None:
        """Refuse what is plainly too large, from the specs alone."""
        task = cached_task(plugin)
        length = task.stream_window or task.horizon
        with as_input_error(plugin.spec):
            limits.require("The length", length, limits.MOST_LENGTH)
        for spec in architectures:
            options = plugins.stated_options(spec)
            limits.require(f"{spec.name}: layers", options.layers, limits.MOST_LAYERS)
            widths = options.widths
            least = sum(width * width for width in widths) + (options.embedding or 0) * widths[0]
            if not self.sweep.scheduler:
                weights = self.sweep.params or least
                needed = estimates.least_bytes(
                    task, self.sweep.settings[0], options, weights, length
                )
                require_memory(f"{plugin.spec} × {spec}", needed)

    def _try_task(self, plugin: Plugin) -> _TriedTask:
        from runner import network, training
        from runner.training.assessing import with_simple_methods

        task = cached_task(plugin)
        with as_input_error(plugin.spec), time_limit(self.trial_seconds):
            batch = task.sample(np.random.default_rng(0), TRIAL_EXAMPLES)
            network.check_batch(task, batch)
            limits.require("The length", len(batch.scored), limits.MOST_LENGTH)
            facts = training.facts(task, self.sweep.settings[0].mark)
            if self.sweep.settings[0].curriculum:
                easier_levels(plugin)
        with as_input_error(plugin.spec):
            facts, simple_details = with_simple_methods(facts, task)
        difficulty = task.difficulty or ""
        level = plugin.value(difficulty) if difficulty in plugin.parameters else None
        facts = replace(facts, level=float(level) if isinstance(level, int | float) else None)
        self.notes += facts.notes
        return _TriedTask(plugin, task, facts, len(batch.scored), simple_details)

    def _pair(self, tried: _TriedTask, plugin: Plugin, settings: list[Settings]) -> Iterator[Group]:
        from runner import network
        from runner.training.engines import choose

        task, pair = tried.task, f"{tried.plugin.spec} × {plugin.spec}"
        with (
            as_input_error(pair),
            time_limit(self.trial_seconds),
            variables_restored(plugin.architecture()),
        ):
            if any(isinstance(n, int) and n > LARGE for n in plugin.arguments.values()):
                outline = outline_size(plugin.architecture(), task)
                require_memory(pair, estimates.BYTES_PER_WEIGHT * outline)
            if self.sweep.params:
                plugin = self._sized(tried, plugin, self.sweep.params)
            architecture = plugin.architecture()
            examination = network.examine(architecture, task)
            refusals = [
                network.not_applicable(
                    architecture, task, examination, truncated=bool(each.truncate)
                )
                for each in settings
            ]
            built = network.build(architecture, task)
            description = describe_architecture(plugin, task)
            memories = [
                0 if refusal else estimates.peak_bytes(built, task, each, tried.length)
                for each, refusal in zip(settings, refusals, strict=True)
            ]
            if not self.sweep.scheduler:
                require_memory(pair, max(memories))
            if not all(refusals) and settings[0].engine == "compiled":
                choose(built, settings[refusals.index(None)])
        for each, refusal, memory in zip(settings, refusals, memories, strict=True):
            yield Group(
                task=str(tried.plugin.spec),
                architecture=str(plugin.spec),
                settings=each,
                rates=rates(self.sweep, each),
                seeds=self.sweep.seeds,
                sources=(*tried.plugin.sources, *plugin.sources),
                facts=tried.facts,
                simple_details=tried.simple_details,
                refusal=refusal,
                cautions=examination.cautions,
                cost=estimates.seconds(task, each, built.size, tried.length),
                memory=int(memory) + data_bytes(tried.plugin),
                command=self.command,
                timeout=self.sweep.timeout,
                params=self.sweep.params,
                display_name=plugin.display_name,
                task_description=describe(tried.plugin),
                architecture_description=description,
                searches_rate=not self.sweep.lr,
                races=each.early_stop and tried.facts.is_timed,
            )

    def _sized(self, tried: _TriedTask, plugin: Plugin, wanted: int) -> Plugin:
        """The plug-in at the width that gives about `wanted` parameters."""
        from runner import network

        def at(hidden: int) -> int | None:
            options = replace(nearest.options, hidden=hidden)
            try:
                return network.build(replace(nearest, options=options), tried.task).size
            except Exception:  # a module may refuse a width in any way
                return None

        if "hidden" in plugin.arguments:
            self.notes.append(f"{plugin.spec}: --params sets the width, in place of hidden.")
        nearest: Architecture = network.sized(plugin.architecture(), tried.task, wanted)
        width = nearest.options.widths[0]
        size = at(width) or 0
        if abs(size - wanted) > SIZE_TOLERANCE * wanted:
            step, side = (-1, "narrower") if size > wanted else (1, "wider")
            others = range(width + step, max(0, width + 64 * step), step)
            other = next(filter(None, map(at, others)), None)
            why = f"the next {side} one has {other:,}" if other else f"it can be no {side}"
            self.notes.append(
                f"{plugin.spec} on {tried.plugin.spec} has {size:,} parameters, not within "
                f"{SIZE_TOLERANCE:.0%} of {wanted:,}: its width is {width}, and {why}."
            )
        spec = plugin.spec.with_parameters(hidden=width)
        resized = plugins.resolve("architectures", spec, self.files.by_name())
        return replace(resized, display_name=plugin.display_name)


def _budgeted(settings: Settings, epochs: int | None, tried: _TriedTask) -> Settings:
    from runner import training

    with as_input_error(tried.plugin.spec):
        steps = training.data_of(tried.task).budget(settings, epochs)
        limits.require("The number of updates", steps, MOST_UPDATES)
    return replace(settings, steps=int(steps))


def _try_optimizer(settings: Settings) -> None:
    optimizer = Optimizer.parse(settings.optimizer)
    if optimizer.arguments:
        import torch

        from runner.training.updates import TorchRule

        with as_input_error(optimizer.name):
            TorchRule(torch.zeros(1), torch.zeros(1), settings).step()
