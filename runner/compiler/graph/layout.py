"""Where the elements of a tensor lie in a flat buffer."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Shape: TypeAlias = tuple[int, ...]


def squeezed(shape: Sequence[int]) -> Shape:
    """The shape without its axes of size 1."""
    return tuple(size for size in shape if size != 1)


class Layout(NamedTuple):
    """Element (i, j, ...) lies at offset + i·strides[0] + j·strides[1] + ... No axis has size 1."""

    shape: Shape
    strides: Shape
    offset: int = 0

    @staticmethod
    def of(shape: Sequence[int], strides: Sequence[int], offset: int = 0) -> "Layout":
        """The layout with this shape and these strides, less any axes of size 1."""
        kept = tuple(stride for size, stride in zip(shape, strides, strict=True) if size != 1)
        return Layout(squeezed(shape), kept, offset)

    @staticmethod
    def dense(shape: Sequence[int], offset: int = 0) -> "Layout":
        """The layout of a contiguous tensor."""
        return Layout.of(shape, dense_strides(shape), offset)

    @staticmethod
    def fit(indices: NDArray[np.int64]) -> "Layout | None":
        """The layout that has these indices, if there is one."""
        indices = indices.squeeze()
        first = int(indices.flat[0])
        steps = [int(indices.take(1, axis).flat[0]) - first for axis in range(indices.ndim)]
        layout = Layout(indices.shape, tuple(steps), first)
        return layout if np.array_equal(layout.indices(), indices) else None

    @staticmethod
    def factor(indices: NDArray[np.int64]) -> "Layout | None":
        """A layout of any shape that has these indices in this order, if there is one."""
        shape: Shape = ()
        starts = indices.ravel()
        while len(starts) > 1:
            steps = np.diff(starts)
            run = 1 + int(np.append(steps != steps[0], True).argmax())
            if len(starts) % run:
                return None
            starts, shape = starts[::run], (run, *shape)
        return Layout.fit(indices.reshape(shape))

    @property
    def is_dense(self) -> bool:
        return self.strides == dense_strides(self.shape)

    def indices(self) -> NDArray[np.int64]:
        """An array of this shape that gives each element's place in the buffer."""
        result = np.array(self.offset)
        for size, stride in zip(self.shape, self.strides, strict=True):
            result = result[..., None] + stride * np.arange(size)
        return result

    def within(self, inner: "Layout") -> "Layout | None":
        """One layout for taking the view `inner` and then this view of it, if there is one."""
        if inner.is_dense:
            return self._replace(offset=self.offset + inner.offset)
        return Layout.fit(inner.indices().ravel()[self.indices()])


def dense_strides(shape: Sequence[int]) -> Shape:
    return tuple(prod(shape[axis + 1 :]) for axis in range(len(shape)))


def coverage(layouts: Sequence[Layout], size: int) -> NDArray[np.int64]:
    """How often the layouts reach each of `size` elements."""
    return np.bincount(np.concatenate([each.indices().ravel() for each in layouts]), minlength=size)
