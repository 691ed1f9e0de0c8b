"""Classes and functions that are given to a sweep as objects, as in a notebook.

One that workers can import is named `module:Class`, like any other. The rest are named
`__main__:Class`, and reach the workers as pickles, which are never stored with the results.
"""

import inspect
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from runner import specs
from runner.contracts.errors import InputError
from runner.plugins import libraries, pickling
from runner.plugins.faults import as_input_error
from runner.plugins.namespace import is_private
from runner.plugins.parameters import plain
from runner.sources import Files, Source, in_snapshot
from runner.specs import Spec

MAIN = "__main__"


@dataclass
class Definitions:
    """The classes and functions of one sweep, each as it was when the sweep was asked for."""

    _pickled: dict[str, pickling.Pickled] = field(default_factory=dict)

    def specs(self, given: Iterable[Any]) -> list[Any]:
        """The given tasks or architectures, with each object replaced by the text of its spec."""
        texts = []
        for item in given:
            if isinstance(item, str | Path | Spec):
                texts.append(text := str(item))
                if f"{MAIN}:" in text:
                    for name in _names_in_main(specs.expand(text)[0]):
                        self._add(name, _in_main(name))
            else:
                texts.append(text := spec_text(item))
                if text.startswith(f"{MAIN}:"):
                    self._add(unwrapped(item).__name__, unwrapped(item))
        return texts

    def write(self, snapshot_dir: Path) -> dict[str, Source]:
        """Put the pickles where workers read them, and return their sources by name."""
        sources = {}
        for name, pickled in self._pickled.items():
            source = in_snapshot(Source(_source_name(name), "pickle", pickled.digest), snapshot_dir)
            source.path.parent.mkdir(exist_ok=True)
            source.path.write_bytes(pickled.data)
            sources[source.name] = source
        return sources

    def _add(self, name: str, definition: Any) -> None:
        with as_input_error(name):
            pickled = pickling.pack(definition)
        if self._pickled.setdefault(name, pickled).digest != pickled.digest:
            raise InputError(
                f"Two different classes or functions are called {name}. Give each its own "
                "__name__, or make one that takes the difference as a parameter."
            )


def load_definition(name: str, files: Files) -> tuple[Any, tuple[Source, ...]]:
    """The object that `__main__:name` means, and its source if it came as a pickle."""
    if (source := files.known.get(_source_name(name))) and source.copy:
        return pickling.unpack(source.copy.read_bytes()), (source,)
    return files.definitions[name] if name in files.definitions else _in_main(name), ()


def spec_text(item: Any) -> str:
    """The spec of a class or function, or of a `functools.partial` that sets its parameters."""
    definition = unwrapped(item)
    if not inspect.isclass(definition) and not inspect.isfunction(definition):
        raise InputError(
            f"A task or an architecture is a spec, a class or a function, and not an object of "
            f"type {type(definition).__name__}. Set parameters with functools.partial(Class, x=1)."
        )
    name = definition.__name__
    if not name.isidentifier():
        raise InputError("Results need a name for each function: use def, and not lambda.")
    text = f"{_module_of(definition)}:{name}"
    if not isinstance(item, partial):
        return text
    if item.args:
        raise InputError(f"Give the parameters of {name} to functools.partial by their names.")
    pairs = []
    for key, value in item.keywords.items():
        if isinstance(value, list | range):
            pairs.append(f"{key}=[{','.join(_written(key, each) for each in value)}]")
        else:
            pairs.append(f"{key}={_written(key, value)}")
    return f"{text}[{','.join(pairs)}]"


def by_name(*given: Any) -> dict[str, Any]:
    """The classes and functions among these, for `Files.definitions`."""
    return {unwrapped(item).__name__: unwrapped(item) for item in given if callable(item)}


def unwrapped(item: Any) -> Any:
    """The class or function itself."""
    return item.func if isinstance(item, partial) else item


def _written(key: str, value: Any) -> str:
    if isinstance(value, tuple | list):
        return f"({','.join(_written(key, each) for each in value)})"
    value = value.item() if isinstance(value, np.generic) else plain(value)
    if not isinstance(value, int | float | str | Path | None):
        raise InputError(
            f"{key} is a {type(value).__name__}, and a parameter must be a number, a text, a path "
            "or a tuple of them. Set it in a function or a subclass of your own, and pass that."
        )
    return specs.write(value)


def _module_of(definition: Any) -> str:
    """The shortest name of a module from which workers can import it, or else `__main__`."""
    module, name = definition.__module__, definition.__qualname__
    parts = module.split(".")
    if module == MAIN or is_private(module) or not libraries.search(parts[0]):
        return MAIN
    for length in range(1, len(parts)):  # torch.nn:GRUCell is defined in torch.nn.modules.rnn
        if getattr(sys.modules.get(package := ".".join(parts[:length])), name, None) is definition:
            return package
    return str(module) if hasattr(sys.modules.get(module), name) else MAIN


def _names_in_main(spec: Spec) -> list[str]:
    names = [member.name.partition(":") for member in spec.members]
    return [name for module, _, name in names if module == MAIN]


def _in_main(name: str) -> Any:
    if not hasattr(sys.modules[MAIN], name):
        raise InputError(
            f"{MAIN}:{name} means a class or function of the running notebook or script, which has "
            f"no {name}. Define it first, or move it to a file and give FILE.py:{name}."
        )
    return getattr(sys.modules[MAIN], name)


def _source_name(name: str) -> str:
    return f"<{MAIN}:{name}>"
