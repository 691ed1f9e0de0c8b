"""The stored run that did best on validation data, ready to predict."""

import math
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from runner import plugins, specs
from runner.contracts.errors import InputError
from runner.contracts.task import Task
from runner.records import Record
from runner.report import wording
from runner.report.names import matches
from runner.report.summary import Pair, by_task, score, summarise, validation_merit
from runner.settings import DEFAULT_FOLDER
from runner.sources import fingerprint
from runner.store import Store
from runner.training import rebuild
from runner.training.evaluation import Predictor
from runner.words import printable


@dataclass(frozen=True)
class Model:
    task: Task
    predictor: Predictor
    stateless: bool
    """Whether it is made of whole-sequence layers, which carry nothing between calls."""
    label: str
    notes: Sequence[str]
    """For the user: which run this is, and whether it beats the simple predictors."""


def best_model(
    folder: Path,
    command: Literal["generate", "forecast"],
    task: str | None = None,
    architecture: str | None = None,
) -> Model:
    """The best seed of the best architecture, on the folder's one task that suits `command`."""
    if folder.is_file():
        raise InputError(
            f"{command} takes a folder of results, and {folder} is a file. "
            f"Train on it first: {_training(command, folder, DEFAULT_FOLDER)}"
        )
    with Store.open(folder) as store:

        def suits(pair: Pair) -> bool:
            real = pair.facts.metric == "mse"
            return real == (command == "forecast") and pair.facts.for_prediction

        pairs = [pair for pair in summarise(store.records()) if pair.status == "ok"]
        tasks = {label: group for label, group in by_task(pairs).items() if suits(group[0])}
        if not tasks:
            example = Path("data.csv" if command == "forecast" else "book.txt")
            raise InputError(
                f"{folder} has no trained run that {command} can use. "
                f"Train one: {_training(command, example, folder)}"
            )
        rivals = _of_task(tasks, task, folder)
        names = _meant(architecture, [pair.architecture for pair in rivals])
        allowed = [pair for pair in rivals if pair.architecture in names]
        if not allowed:
            trained = ", ".join(pair.label for pair in rivals)
            raise InputError(f"{folder} has no trained {architecture}, only {trained}.")
        pair = max(allowed, key=lambda pair: validation_merit(pair.scored))
        run = _best(pair)
        for name, file in store.files().items():
            if name in run.sources and fingerprint(file.path) != run.sources[name]:
                raise InputError(f"{file.origin} changed since training. Repeat the run command.")
        loaded = plugins.load_task(run.task, store.files())
        built = plugins.load_architecture(run.architecture, store.files())
        predictor = rebuild(built, loaded, store.weights(run.key), run.seed)
    _check_unchanged(run, predictor)
    stateless = predictor.engine.network.stateless
    return Model(loaded, predictor, stateless, pair.label, _notes(pair, run))


def _training(command: str, file: Path, folder: Path) -> str:
    """The command line that trains on a file what `command` needs."""
    task = specs.Spec("forecast" if command == "forecast" else "text", {"file": str(file)})
    return shlex.join(["recurbench", "run", "-t", str(task), "--out", str(folder)])


def _check_unchanged(run: Record, predictor: Predictor) -> None:
    """A new version of a built-in, or of what a plug-in imports, shows in the validation loss."""
    before, now = run.outcome.validation.loss, predictor.final("validation")[0].loss
    if not math.isclose(now or 0, before or 0, rel_tol=0.01, abs_tol=1e-4):
        raise InputError(
            f"The stored weights had a validation loss of {before:.4g} and now have {now:.4g}, so "
            "the task's or the architecture's code has changed. Repeat the run command."
        )


def _notes(pair: Pair, run: Record) -> list[str]:
    facts = run.facts
    value = score(run, run.outcome.test)
    chosen = (
        f"Using {pair.label} (rate {run.lr:g}, seed {run.seed}), the best on validation. "
        f"It scores {wording.with_unit(facts, value)} ({wording.yardsticks(facts)})."
    )
    simple = wording.simple_predictors(facts)
    unbeaten = [name for name, mark in simple.items() if facts.sign * (value - mark) <= 0]
    warnings = [f"On test data it does not beat {' or '.join(unbeaten)}."] if unbeaten else []
    return [*map(printable, facts.notes), chosen, *warnings]


def _best(pair: Pair) -> Record:
    finished = [run for run in pair.runs if run.outcome.status == "ok"]
    return max(finished, key=lambda run: validation_merit([run]))


def _of_task(tasks: dict[str, list[Pair]], wanted: str | None, folder: Path) -> list[Pair]:
    names = _meant(wanted, [group[0].task for group in tasks.values()])
    found = [group for group in tasks.values() if group[0].task in names]
    if len(found) == 1:
        return found[0]
    cause = "several tasks that fit" if found else f"no {wanted} that fits"
    choices = " or ".join(f'-t "{label}"' for label in tasks)
    raise InputError(f"{folder} has {cause}. Choose with {choices}.")


def _meant(pattern: str | None, stored: list[str]) -> list[str]:
    """The stored specs that a pattern spells out or, if there are none, those that it fits."""
    if not pattern:
        return stored
    fitting = [spec for spec in stored if matches(pattern, spec)]
    return [spec for spec in fitting if matches(pattern, spec, exactly=True)] or fitting
