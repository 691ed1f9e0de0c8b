"""Tells installed libraries, which count by their version, from the user's own code."""

import hashlib
import json
import sys
import sysconfig
from importlib import metadata
from importlib.machinery import ModuleSpec
from pathlib import Path

from runner.contracts.errors import InputError
from runner.sources import Source, fingerprint

SHARED = frozenset({"runner", "torch", "numpy", "__main__", *sys.builtin_module_names})
"""Names that mean the same to every plug-in, whatever files lie beside it."""

_imported_versions: dict[str, str] = {}


def search(name: str) -> ModuleSpec | None:
    """Where Python would find a top-level module now, whether or not it has imported one."""
    found = (finder.find_spec(name, None) for finder in sys.meta_path)
    return next(filter(None, found), None)


def locations(spec: ModuleSpec) -> list[Path]:
    """The folders of a package, or the file of a plain module."""
    places = spec.submodule_search_locations or [spec.origin or ""]
    return [Path(place) for place in places if place]


def is_library_folder(path: Path) -> bool:
    """Whether a path is inside Python's own folders, or a folder of installed packages."""
    if {"site-packages", "dist-packages"} & set(path.parts):
        return True
    return path.is_relative_to(sysconfig.get_path("stdlib"))


def is_library(spec: ModuleSpec) -> bool:
    """Whether a top-level module is installed in the ordinary way, and not as editable."""
    if spec.name in SHARED or spec.name in sys.stdlib_module_names:
        return True
    return all(is_library_folder(place) or _distributions(place) for place in locations(spec))


def library_source(name: str, spec: ModuleSpec) -> Source:
    """A source whose digest is the version of the installed library with this top-level module."""
    place = locations(spec)[0]
    version = "+".join(map(_version, _distributions(place)))
    if not version:  # no installer has recorded it
        version = fingerprint(Path(spec.origin)) if spec.origin and spec.has_location else "unknown"
    if _imported_versions.setdefault(str(place), version) != version:
        raise InputError(f"{spec.name} was reinstalled after it was imported. Start Python again.")
    return Source(name, str(place), version)


def _distributions(place: Path) -> list[metadata.Distribution]:
    """Those whose installer put this file or folder where it is."""
    entries = (f"\n{place.name}/", f"\n{place.name},")
    found = []
    for distribution in metadata.distributions(path=[str(place.parent)]):
        record = f"\n{distribution.read_text('RECORD')}"
        if any(entry in record for entry in entries):
            found.append(distribution)
    return sorted(found, key=lambda distribution: distribution.name)


def _version(distribution: metadata.Distribution) -> str:
    """What is installed from a folder or a repository can change and keep its version number."""
    installed_from = json.loads(distribution.read_text("direct_url.json") or "{}")
    if not installed_from.keys() & {"dir_info", "vcs_info"}:
        return distribution.version
    code = [line for line in (distribution.read_text("RECORD") or "").split() if ".py," in line]
    return f"{distribution.version}+{hashlib.sha256(''.join(code).encode()).hexdigest()[:12]}"
