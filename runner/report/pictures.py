"""Charts inside the page, which has to stay small enough to send."""

import base64
import io
from collections.abc import Mapping
from pathlib import Path

from PIL import Image


def size(png: bytes) -> tuple[int, int]:
    return Image.open(io.BytesIO(png)).size


def read_picture(folder: Path, name: str) -> bytes | None:
    """A PNG file that the store names, if it lies in the folder: the store may be a stranger's."""
    path = (folder / name).resolve()
    if not path.is_relative_to(folder.resolve()):
        return None
    try:
        with Image.open(path, formats=["PNG"]) as image:
            image.load()
    except OSError:  # left behind or damaged in the copying
        return None
    return path.read_bytes()


def addresses(pictures: Mapping[str, bytes], room: int) -> dict[str, str]:
    """Data addresses, of `room` bytes in all: the files themselves if they fit."""
    room = room * 3 // 4 - 32 * len(pictures)  # base64 takes four bytes for three
    found: dict[str, str] = {}
    for name in sorted(pictures, key=lambda name: len(pictures[name])):
        kind, content = _within(pictures[name], room // (len(pictures) - len(found)))
        room -= len(content)
        found[name] = f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
    return found


def _within(png: bytes, most: int) -> tuple[str, bytes]:
    """Coarser and then smaller, until the picture fits or would be past reading."""
    if len(png) <= most:
        return "png", png
    image = Image.open(io.BytesIO(png)).convert("RGB")
    for scale, quality in ((1.0, 70), (0.85, 60), (0.74, 50), (0.62, 40), (0.5, 35)):
        file, size = io.BytesIO(), (round(scale * image.width), round(scale * image.height))
        image.resize(size, Image.Resampling.LANCZOS).save(file, "WEBP", quality=quality, method=2)
        if file.tell() <= most:
            break
    return "webp", file.getvalue()
