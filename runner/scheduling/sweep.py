"""What a user asks for: the options of `run`, from flags, a sweep file or Python."""

import re
import shlex
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Self, TypeAlias, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    ValidationError,
)

from runner.choices import DEFAULT_FOLDER, EngineChoice
from runner.contracts.errors import InputError
from runner.plugins.faults import unknown
from runner.scheduling import limits
from runner.specs import Spec

_T = TypeVar("_T")
_SYNONYMS = {
    **dict.fromkeys(["t", "task"], "tasks"),
    **dict.fromkeys(["a", "architecture"], "architectures"),
}
_FLAGS = {"tasks": "-t", "architectures": "-a"}
_ELSEWHERE = {"workers", "scheduler", "timeout", "out", "folder"}
"""Options with no effect on a result."""


def _several(value: Any) -> Any:
    return value if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _text(value: Any) -> Any:
    if isinstance(value, type):
        raise ValueError(f"should name a file that workers can load: FILE.py:{value.__name__}")
    return "none" if value is None else str(value) if isinstance(value, Path | Spec) else value


Several: TypeAlias = Annotated[tuple[_T, ...], BeforeValidator(_several)]
Text: TypeAlias = Annotated[str, BeforeValidator(_text)]


class Sweep(BaseModel):
    """Tasks × architectures × training settings × rates × seeds."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    tasks: Several[Text] = Field(("chef", "reversal", "recall[delay=[10,50]]"), min_length=1)
    architectures: Several[Text] = Field(
        ("elman", "jordan", "rnn", "lstm", "gru", "birnn"), min_length=1
    )
    lr: Several[PositiveFloat] = ()
    """Empty for each optimizer's default rates."""
    seeds: PositiveInt = 5
    steps: PositiveInt | None = Field(None, le=limits.MOST_STEPS)
    batch: PositiveInt = Field(32, le=limits.MOST_BATCH)
    examples: PositiveInt | None = None
    epochs: PositiveInt | None = None
    early_stop: bool = True
    optimizer: Several[Text] = Field(("adam",), min_length=1)
    clip: Several[NonNegativeFloat] = Field((1.0,), min_length=1)
    truncate: Several[Text] = Field(("none",), min_length=1)
    params: PositiveInt | None = None
    engine: EngineChoice = "auto"
    device: str = "cpu"
    workers: PositiveInt | None = None
    scheduler: str | None = None
    timeout: PositiveFloat | None = Field(None, le=limits.MOST_SECONDS)
    out: Path = DEFAULT_FOLDER
    folder: Path | None = None
    """Where to look for the files in specs that the working folder does not have."""

    def __init__(self, **options: Any) -> None:
        fields = type(self).model_fields
        options = _renamed(options)
        for name in options.keys() - fields:
            raise unknown("There is no option", name, fields)
        try:
            super().__init__(**{name: v for name, v in options.items() if v is not None})
        except ValidationError as error:
            problem = error.errors()[0]
            reason = re.sub(
                r"^\w+ (?=should)|^Value error, | after validation, not 0", "", problem["msg"]
            )
            raise InputError(f"{problem['loc'][0]} {reason}; got {problem['input']!r}.") from None

    @classmethod
    def from_file(cls, path: Path | str, **overrides: Any) -> Self:
        try:
            options = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
        except OSError as error:
            raise InputError(f"Cannot read the sweep file {path}: {error.strerror}.") from None
        except ValueError as error:
            raise InputError(f"{path} is not a TOML file: {error}.") from None
        return cls(**{"folder": Path(path).parent} | _renamed(options) | _renamed(overrides))

    def command(self) -> str:
        """The command line that gives the same results."""
        words = ["recurbench", "run"]
        for name, field in Sweep.model_fields.items():
            value = getattr(self, name)
            if name in _ELSEWHERE or (value == field.default and name not in _FLAGS):
                continue
            if value is False:
                words.append(f"--no-{name.replace('_', '-')}")
                continue
            for item in _several(value):
                words += [_FLAGS.get(name, f"--{name}"), str(item)]
        return shlex.join(words)


def _renamed(options: dict[str, Any]) -> dict[str, Any]:
    """Options under their fields' names, however a flag spells them."""
    renamed = {}
    for name, value in options.items():
        name = name.replace("-", "_")
        if name.startswith("no_") and isinstance(value, bool):
            name, value = name.removeprefix("no_"), not value
        renamed[_SYNONYMS.get(name, name)] = value
    return renamed
