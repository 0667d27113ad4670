"""The rules for a value for each cell or vertex of a height field, or of a rectangle of one."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecs_physics.validation import checks
from ecs_physics.validation.checks import BadTypeError, BadValueError, Rule, show


class Block(Rule):
    """A two-dimensional array, which stays one. A single value is a block of one."""

    wanted: str
    places = "cells"

    def check(self, value: Any, *path: str | int, subject: str = "", batch: bool = False) -> Any:
        return super().check(value, *path, subject=subject, batch=True)

    def parse(self, value: Any) -> Any:
        cause = f"must be rows of equal length, of {self.wanted}"
        try:
            array = np.asarray(value)
        except ValueError:
            raise BadValueError(f"{cause}, not {show(value)}") from None
        if array.dtype.kind not in "biuf" or array.ndim not in (0, 2):
            raise (BadValueError if array.dtype.kind in "biuf" else BadTypeError)(f"{cause}, not {show(value)}")
        return self._parse_items(np.atleast_2d(array))

    def _parse_items(self, array: NDArray[Any]) -> NDArray[Any]:
        raise NotImplementedError


class Heights(Block):
    wanted, places = "numbers", "heights"

    def _parse_items(self, array: NDArray[Any]) -> NDArray[Any]:
        return checks.OFFSET.number.parse_array(array, array.shape[1:], self.wanted)


class Holes(Block):
    wanted = "true or false for each cell"
    schema = checks.list_schema(checks.list_schema({"enum": [False, True, 0, 1]}))

    def _parse_items(self, array: NDArray[Any]) -> NDArray[Any]:
        if array.dtype != bool and (others := np.argwhere((array != 0) & (array != 1))).size:
            raise BadValueError(f"must be true or false, not {show(array[tuple(others[0])])}", *others[0].tolist())
        return checks.frozen(array, bool)


class MaterialIndices(Block):
    wanted = "an index for each cell"
    _index = checks.Integer(0, 2**31 - 1)
    schema = checks.list_schema(checks.list_schema(_index.schema))

    def _parse_items(self, array: NDArray[Any]) -> NDArray[Any]:
        if array.dtype == bool:
            raise BadTypeError(f"must be whole numbers, not {show(array)}")
        if (others := np.argwhere(~((array >= 0) & (array <= self._index.high) & (array == np.floor(array))))).size:
            self._index.check(array[tuple(others[0])].item(), *others[0].tolist())
        return checks.frozen(array, np.int32)
