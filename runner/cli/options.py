"""Options that several commands take."""

from dataclasses import dataclass
from typing import Annotated, Any, TypeAlias

from cyclopts import Parameter

from runner.choices import EngineChoice
from runner.report import Format

Formats: TypeAlias = Annotated[tuple[Format, ...], Parameter(negative="")]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Computing:
    """Where and how runs train.

    Parameters
    ----------
    engine
        auto, the default, compiles where it can and where that pays.
    device
        A torch device, such as cuda; cpu by default.
    workers
        Local processes; by default as many as the cores and the memory allow.
    scheduler
        The address of a Dask scheduler, whose workers then train.
    timeout
        Seconds after which a run counts as failed.
    """

    engine: EngineChoice | None = None
    device: str | None = None
    workers: int | None = None
    scheduler: str | None = None
    timeout: float | None = None


def given(computing: Computing | None, **options: Any) -> dict[str, Any]:
    """The options that the user set, named as a sweep's."""
    options |= vars(computing or Computing())
    return {name: value for name, value in options.items() if value is not None}
