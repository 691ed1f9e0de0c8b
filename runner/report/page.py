"""report.html: one file that needs no network, and the chart files beside it."""

import base64
import hashlib
import os
import shlex
from collections import defaultdict
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from runner.contracts.errors import InputError
from runner.report import Format, comparison, flow, views, wording
from runner.report.charts import overview
from runner.report.gallery import Exhibit, Gallery
from runner.report.names import matches
from runner.report.pictures import Picture, addresses, read_picture
from runner.report.style import save
from runner.report.summary import Pair, by_task, summarise
from runner.store import Store
from runner.words import plural, printable

MOST_BYTES = 9_500_000


def write_page(
    folder: Path, formats: Sequence[Format], tasks: Sequence[str], architectures: Sequence[str]
) -> Path:
    with Store.open(folder) as store:
        pairs = summarise(store.records())
        gallery = Gallery(store, pairs, _singles(pairs, tasks, architectures))
        path, draft = folder / "report.html", folder / f".report.{os.getpid()}.html"
        try:
            draft.write_text(_Page(folder, formats, gallery).html(), "utf-8")
            draft.replace(path)
        except OSError as error:
            raise InputError(f"Cannot write the report in {folder}: {error.strerror}.") from error
    return path


def _singles(
    pairs: Sequence[Pair], tasks: Sequence[str], architectures: Sequence[str]
) -> Sequence[Pair]:
    """The pairs that were asked for by name."""
    found = pairs if tasks or architectures else []
    for kind, patterns in (("task", tasks), ("architecture", architectures)):
        stored = list(dict.fromkeys(getattr(pair, kind) for pair in pairs))
        for pattern in patterns:
            if not any(matches(pattern, spec) for spec in stored):
                near = get_close_matches(pattern, stored, 1, cutoff=0.4) or stored
                choices = ", ".join(map(printable, near[:10])) + ", …" * (len(near) > 10)
                advice = f"Try {choices}." if near else "No run has finished."
                raise InputError(f"No stored {kind} matches {pattern}. {advice}")
        if patterns:
            found = [p for p in found if any(matches(each, getattr(p, kind)) for each in patterns)]
    return found


class _Page:
    def __init__(self, folder: Path, formats: Sequence[Format], gallery: Gallery) -> None:
        self.folder, self.formats, self.gallery = folder, formats, gallery
        self.pictures: dict[str, Picture] = {}
        self.places: dict[str, list[str]] = defaultdict(list)

    def html(self) -> str:
        gallery, store = self.gallery, self.gallery.store
        self._hang(gallery.overviews())
        script = _asset("page.js")
        context = {
            "name": self.folder.resolve().name,
            "pairs": gallery.pairs,
            "tasks": {label: self._task(pairs) for label, pairs in by_task(gallery.pairs).items()},
            "documents": [
                self._document(name, each.value) for name, each in store.documents().items()
            ],
            "provenance": store.provenance(),
            "commands": store.commands(),
            "gallery": gallery,
            "places": self.places,
            "pictures": self.pictures,
            "style": _asset("page.css"),
            "script": script,
            "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        }
        template = _environment().get_template("page.html")
        text = len(template.render(context, addresses=defaultdict(str)).encode())
        return template.render(context, addresses=addresses(self.pictures, MOST_BYTES - text))

    def _hang(self, exhibits: Iterable[Exhibit]) -> None:
        """Write each chart's files, and keep its picture for the page."""
        for exhibit in exhibits:
            paths = save(exhibit.chart, self.folder / "charts" / exhibit.name, self.formats)
            if exhibit.place != "grid":  # the page has the grid as a table of links
                written = [path.read_bytes() for path in paths if path.suffix == ".png"]
                png = written[0] if written else exhibit.chart.encode()
                self._show(exhibit.place, Picture(png, exhibit.chart.get_suptitle().strip()))

    def _show(self, place: str, picture: Picture) -> None:
        name = str(len(self.pictures))
        self.pictures[name] = picture
        self.places[place].append(name)

    def _task(self, pairs: Sequence[Pair]) -> dict[str, views.PairView]:
        """Curves are read one task at a time, and dropped once they are drawn and judged."""
        evidence = self.gallery.evidence(pairs)
        self._hang(self.gallery.of_task(evidence))
        return {each.pair.label: views.pair_view(each) for each in evidence}

    def _document(self, name: str, document: dict[str, Any]) -> dict[str, Any]:
        anchor, title = self.gallery.anchor("document", name), document.get("title", name)
        for file in document.get("charts", ()):
            if picture := read_picture(self.folder, file, title):
                self._show(anchor, picture)
        return document | {"anchor": anchor, "title": title}


def _asset(name: str) -> str:
    return (files("runner.report") / "templates" / name).read_text("utf-8")


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("runner.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        comparison=comparison,
        flow=flow,
        overview=overview,
        views=views,
        wording=wording,
        plural=plural,
    )
    environment.filters["shell"] = shlex.quote
    return environment
