"""A study from start to end: its sweeps, on the same runner as any other, and then its verdict."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from runner import specs
from runner.contracts.errors import InputError
from runner.records import Record
from runner.report import Format, write_report
from runner.report.summary import summarise
from runner.scheduling import Listener, Sweep
from runner.scheduling.execution import execute_each
from runner.store import Store, put_document
from runner.studies import sheet
from runner.studies.definition import Study
from runner.studies.measures import Entry, Results
from runner.studies.verdicts import findings


@dataclass(frozen=True)
class Request:
    """A study, and how the user wants it run."""

    name: str
    out: Path
    overrides: Mapping[str, Any]
    """Options of `run`, for every sweep."""
    file: Path | None = None
    paper: bool = False

    def sweeps(self, study: Study) -> Iterator[tuple[str, str, Sweep]]:
        """One for each row on each task, with their labels."""
        if self.file and not study.takes_file:
            raise InputError(f"The study {self.name} reads no file: leave out --file.")
        if self.paper and not any(cross.paper for cross in study.sweeps):
            raise InputError(f"The study {self.name} has one budget: leave out --paper.")
        for cross in study.sweeps:
            for task, row, options in cross.entries(paper=self.paper):
                if self.file:
                    spec = specs.parse(options["tasks"])
                    parameters = {**spec.parameters, "file": str(self.file)}
                    options["tasks"] = str(specs.Spec(spec.name, parameters))
                yield task, row, Sweep(**{**options, **self.overrides, "out": self.out})

    @property
    def departures(self) -> str:
        """A sentence on the options that change the results, or nothing."""
        flags = [
            f"--{key} {self.overrides[key]}" for key in ("seeds", "steps") if key in self.overrides
        ]
        flags += ["--paper"] * self.paper
        return f" This run differs: {' '.join(flags)}." if flags else ""


def conduct(
    request: Request, listener: Listener, *, report: bool = True, formats: Sequence[Format] = ()
) -> list[Record]:
    """Train, judge, print and draw. Returns the runs."""
    study = Study.named(request.name)
    sweeps = list(request.sweeps(study))
    by_sweep = execute_each([sweep for _, _, sweep in sweeps], listener)
    records = [record for each in by_sweep for record in each]
    setting = study.setting + request.departures
    with Store.open(request.out) as store:
        results: dict[str, dict[str, Entry]] = {}
        for (task, row, _), its_records in zip(sweeps, by_sweep, strict=True):
            (pair,) = summarise(its_records)
            results.setdefault(task, {})[row] = Entry(pair, store)
        found = findings(study, results)
        sheet.print_study(study, setting, results, found)
        formats = ("png", *formats)  # the page shows the first
        figures = _draw(request, study, results, formats) if report else []
    document = sheet.document(request.name, study, setting, found, [f.name for f in figures[:1]])
    put_document(request.out, f"study:{request.name}", document)
    if report:
        listener.say(f"Figure: {', '.join(map(str, figures))}")
        listener.say(f"Report: {write_report(request.out, formats)}")
    return records


def list_runs(request: Request) -> None:
    """Print the command behind each row, for running or changing it apart from the study."""
    for task, row, sweep in request.sweeps(Study.named(request.name)):
        print(f"{sweep.command()}  # {task}: {row}")


def _draw(
    request: Request, study: Study, results: Results, formats: Sequence[Format]
) -> list[Path]:
    from runner.report.style import save  # matplotlib is slow to import
    from runner.studies.figure import draw

    return save(draw(study, results), request.out / f"study-{request.name}", formats)
