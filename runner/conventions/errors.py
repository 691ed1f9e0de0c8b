"""What a user is told when no calling convention fits a module, or several do."""

import math
import traceback
from collections.abc import Mapping, Sequence
from pathlib import Path

import torch

from runner.contracts.errors import InputError
from runner.conventions.adapters import PARAMETER, Convention
from runner.conventions.behaviour import Behaviour


class ConventionError(InputError):
    """No convention fits a module, or several do."""


def several_fit(module_name: str, conventions: Sequence[Convention]) -> ConventionError:
    choices = " or ".join(f"{PARAMETER}={each.name} ({each})" for each in conventions)
    return ConventionError(
        f"{module_name} can be read in {len(conventions)} ways that give different outputs. Say"
        f" which is meant, by the parameter {choices}."
    )


def none_fits(
    module_name: str,
    errors: Mapping[str, list[Exception]],
    running: Mapping[Convention, Behaviour],
    unknown_arguments: Sequence[str],
) -> ConventionError:
    """An error with a line for each convention: what it raised, or how it misbehaved."""
    faults = {name: _furthest_in_words(raised) for name, raised in errors.items()}
    for convention, behaviour in running.items():
        fault = "it reads later inputs" if behaviour.uses_history else "it uses no history"
        apart = behaviour.keeps_examples_apart
        faults[convention.name] = fault if apart else "it mixes the examples"
    names_by_fault: dict[str, list[str]] = {}
    for name, fault in faults.items():
        names_by_fault.setdefault(fault, []).append(name)
    lines = [f"  as {', '.join(names)}: {fault}" for fault, names in names_by_fault.items()]
    remedy = (
        f"If one of these is meant, mend that fault or state it by the parameter `{PARAMETER}`."
        " If the state has an unusual shape, add a method `init_hidden(batch_size)` that makes"
        " it. If `forward` needs other arguments, write a function that wraps the module."
    )
    opening = f"{module_name} works in none of the known calling conventions."
    if unknown_arguments:
        opening += f" Its `forward` needs `{unknown_arguments[0]}`, which seems to be no state."
    return ConventionError("\n".join([opening, *lines, remedy]))


def _furthest_in_words(errors: list[Exception]) -> str:
    """The error of the attempt that got furthest into `forward`, with the module's own line.

    A convention is tried with several first states, and each attempt has raised an error.
    """

    def progress(error: Exception) -> tuple[bool, float]:
        # An error about None only says that the module wants a first state, so it ranks last.
        # One with no frame of the module's came from our checks, usually after `forward` returned.
        frames = _own_frames(error)
        return "None" not in str(error), (frames[0].lineno or 0) if frames else math.inf

    error = max(errors, key=progress)
    first_line = str(error).strip().partition("\n")[0]
    if not (frames := _own_frames(error)):
        return first_line
    last = frames[-1]
    where = f"{Path(last.filename).name}:{last.lineno}: {last.line}"
    return f"{type(error).__name__}: {first_line} ({where})"


def _own_frames(error: Exception) -> list[traceback.FrameSummary]:
    """The frames of a traceback that are in the module's code, and not in torch's or ours."""
    libraries = (Path(torch.__file__).parent, Path(__file__).parent)
    frames = traceback.extract_tb(error.__traceback__)
    return [each for each in frames if not any(map(Path(each.filename).is_relative_to, libraries))]
