"""Layers and masks as users give them: 32 bits, or names."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ecs_physics.validation import checks
from ecs_physics.validation.checks import UnknownNameError

EVERY_BIT = 0xFFFFFFFF


class Bits(checks.Integer):
    def __init__(self) -> None:
        super().__init__(0, EVERY_BIT)
        self.schema = {"anyOf": [self.schema, checks.list_schema(checks.NAME.schema)]}

    def parse(self, value: Any) -> Any:
        if type(value) is int and 0 <= value <= EVERY_BIT:
            return value
        if isinstance(value, str):
            return (checks.NAME.parse(value),)
        if not isinstance(value, list | tuple | np.ndarray):
            return super().parse(value)
        if all(isinstance(item, str) for item in value):
            return tuple(map(checks.NAME.parse, value))
        return checks.frozen(
            [checks.Integer(0, EVERY_BIT).check(item, index) for index, item in enumerate(value)], np.int64
        )


def layer_bits(plain: Any, layers: Mapping[str, int]) -> Any:
    if not isinstance(plain, tuple):
        return plain
    for name in plain:
        if name not in layers:
            raise UnknownNameError(f"no layer is named {name!r}{checks.suggestion(name, layers)}")
    return sum({1 << layers[name] for name in plain})
