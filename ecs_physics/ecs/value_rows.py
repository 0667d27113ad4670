"""Rows of one value, with which a kernel reads or writes that at an address: `at(address, FlagRow).value`."""

from ecs_physics.kernel.layouts import Long
from ecs_physics.kernel.maths import Pose, Vec3
from ecs_physics.kernel.tables import Row


class Int32Row(Row):
    value: int


class Int64Row(Row):
    value: Long


class FlagRow(Row):
    value: bool


class VectorRow(Row):
    value: Vec3


class PoseRow(Row):
    value: Pose
