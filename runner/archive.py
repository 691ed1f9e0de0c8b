"""Nested data with arrays in it, as JSON or as a NumPy archive. Nothing is pickled."""

import io
import json
from collections.abc import Mapping
from dataclasses import is_dataclass
from typing import Any

import numpy as np

from runner.contracts.task import Array


def to_json(value: Any) -> str:
    return json.dumps(value, default=_plain, separators=(",", ":"))


def pack(value: Any, *, compress: bool = False) -> bytes:
    """An .npz of the arrays in `value`, and of its JSON with {"$array": name} in their place."""
    arrays: dict[str, Any] = {}

    def refer(item: Any) -> Any:
        if not isinstance(item, np.ndarray):
            return _plain(item)
        name = str(len(arrays))
        arrays[name] = item
        return {"$array": name}

    index = np.frombuffer(json.dumps(value, default=refer).encode(), np.uint8)
    file = io.BytesIO()
    save = np.savez_compressed if compress else np.savez
    save(file, allow_pickle=False, index=index, **arrays)
    return file.getvalue()


def unpack(archive: bytes) -> Any:
    """What `pack` was given, with lists for tuples and dictionaries for dataclasses."""

    def dereference(item: dict[str, Any]) -> Any:
        name = item.get("$array")
        return arrays[name] if isinstance(name, str) else item

    with np.load(io.BytesIO(archive), allow_pickle=False) as arrays:
        return json.loads(arrays["index"].tobytes(), object_hook=dereference)


def rounded(series: Array) -> Array:
    """Each value rounded to float32, unless it is too large or too small for that.

    The result is a float32 array if every value fits, and a float64 array otherwise.
    """
    with np.errstate(over="ignore", under="ignore", invalid="ignore"):
        narrow = series.astype(np.float32)
        misfits = np.abs(narrow - series) > 1e-6 * np.abs(series)
    return np.where(misfits, series, narrow) if misfits.any() else narrow


def _plain(item: Any) -> Any:
    if is_dataclass(item):
        return vars(item)
    if isinstance(item, Mapping):
        return dict(item)
    if isinstance(item, np.ndarray | np.generic):
        return item.tolist()
    raise TypeError(f"a {type(item).__name__} cannot be stored")
