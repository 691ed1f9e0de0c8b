"""Records as JSON, and arrays as NumPy archives. Nothing is pickled."""

import io
import json
from collections.abc import Mapping
from dataclasses import is_dataclass, replace
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from runner.contracts.task import Array
from runner.records import Curves, Example, Probe, Record

_RECORD = TypeAdapter(Record)
_EXAMPLES = TypeAdapter(tuple[Example, ...])


def to_json(value: Any) -> str:
    return json.dumps(value, default=_plain, separators=(",", ":"))


def read_record(text: str) -> Record:
    return _RECORD.validate_json(text)


def pack(value: Any) -> bytes:
    """An archive of the arrays in `value`, and of its JSON with {"$array": name} in their place."""
    arrays: dict[str, Any] = {}

    def refer(item: Any) -> Any:
        if not isinstance(item, np.ndarray):
            return _plain(item)
        arrays[name := str(len(arrays))] = item
        return {"$array": name}

    index = np.frombuffer(json.dumps(value, default=refer).encode(), np.uint8)
    np.savez_compressed(file := io.BytesIO(), allow_pickle=False, index=index, **arrays)
    return file.getvalue()


def unpack(archive: bytes) -> Any:
    def follow(item: dict[str, Any]) -> Any:
        return arrays[name] if isinstance(name := item.get("$array"), str) else item

    with np.load(io.BytesIO(archive), allow_pickle=False) as arrays:
        return json.loads(arrays["index"].tobytes(), object_hook=follow)


def pack_curves(curves: Curves) -> bytes:
    return pack(replace(curves, losses=_small(curves.losses), grad_norms=_small(curves.grad_norms)))


def unpack_curves(archive: bytes) -> Curves:
    curves = Curves(**(fields := unpack(archive)))
    return replace(
        curves,
        losses=curves.losses.astype(float),
        grad_norms=curves.grad_norms.astype(float),
        probes=tuple(Probe(**probe) for probe in fields["probes"]),
        examples=_EXAMPLES.validate_python(fields["examples"]),
    )


def _small(series: Array) -> Array:
    """In float32, unless a value is too large or too small for it."""
    with np.errstate(over="ignore", under="ignore"):
        small = series.astype(np.float32)
    return small if np.allclose(small, series, rtol=1e-6, atol=0, equal_nan=True) else series


def _plain(item: Any) -> Any:
    if is_dataclass(item):
        return vars(item)
    if isinstance(item, Mapping):
        return dict(item)
    if isinstance(item, np.ndarray | np.generic):
        return item.tolist()
    raise TypeError(f"a {type(item).__name__} cannot be stored")
