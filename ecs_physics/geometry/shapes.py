"""The shapes that users describe. They are immutable, compare by value, and may be shared by any colliders."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from ecs_physics import checks
from ecs_physics.checks import LENGTH, BadTypeError, BadValueError, InputError, Rule, VectorLike, show
from ecs_physics.geometry.hulls import bake_hull
from ecs_physics.kernel.values import per_class

SHAPE_SCHEMA = {"$ref": "#/$defs/shape"}
_DEEPEST_NESTING = 16
_MOST_PARTS = 100_000


@per_class
def rules_of(cls: Any) -> dict[str, Rule]:
    return {field.name: field.type.__metadata__[0] for field in dataclasses.fields(cls)}  # type: ignore[union-attr]


@per_class
def required_of(cls: Any) -> list[str]:
    return [field.name for field in dataclasses.fields(cls) if field.default is dataclasses.MISSING]


@dataclass(frozen=True)
class _Described:
    """Parses each field by the rule in its annotation."""

    def __post_init__(self) -> None:
        for name, rule in rules_of(self.__class__).items():
            object.__setattr__(self, name, rule.check(getattr(self, name), name, subject=type(self).__name__))


@dataclass(frozen=True)
class Shape(_Described):
    """The base of all shapes. Lengths are in metres."""


@dataclass(frozen=True)
class Sphere(Shape):
    """A ball of `radius` metres."""

    radius: Annotated[float, LENGTH]


@dataclass(frozen=True)
class Box(Shape):
    """A box with full edge lengths `size`, in metres."""

    size: Annotated[VectorLike, checks.Vector(LENGTH.low, LENGTH.high)]


@dataclass(frozen=True)
class _Upright(Shape):
    radius: Annotated[float, LENGTH]
    height: Annotated[float, LENGTH]


@dataclass(frozen=True)
class Capsule(_Upright):
    """A rod with round ends along local Y. `height` is from tip to tip, in metres."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.height < 2 * self.radius:
            cause = f"is the total height, so it must be at least twice the radius {self.radius:g}, not {self.height:g}"
            raise BadValueError(cause).inside("height", subject="Capsule")


@dataclass(frozen=True)
class Cylinder(_Upright):
    """A truly round cylinder along local Y, centred. Metres."""


@dataclass(frozen=True)
class Cone(_Upright):
    """A cone with its base at -height / 2 and its tip at +height / 2 on local Y. Metres."""


@dataclass(frozen=True)
class Plane(Shape):
    """The solid half-space behind `normal`, through the entity's position. It cannot be dynamic."""

    normal: Annotated[VectorLike, checks.Direction(3, "normal")] = (0.0, 1.0, 0.0)


class _Points(Rule):
    schema = checks.list_schema(checks.OFFSET.schema) | {"minItems": 4}

    def parse(self, value: Any) -> Any:
        array = checks.OFFSET.number.parse_array(value, (3,), "a list of points of 3 numbers")
        if array.ndim != 2 or len(array) < 4:
            raise BadValueError(f"a hull needs at least 4 points, not {show(value)}")
        points = tuple(map(tuple, array.tolist()))
        bake_hull(points)
        return points


@dataclass(frozen=True, repr=False)
class Hull(Shape):
    """The convex hull of `points`, in metres. They must not all lie in one plane."""

    points: Annotated[Sequence[VectorLike] | np.ndarray[Any, Any], _Points()]

    def __repr__(self) -> str:
        return f"Hull(points={show(self.points)})"


class ShapeRule(Rule):
    schema = SHAPE_SCHEMA

    def parse(self, value: Any) -> Any:
        return parse_shape(value)


@dataclass(frozen=True)
class Child(_Described):
    """A shape within a `Compound`, at a `position` (metres) and `rotation` in the compound's own space."""

    shape: Annotated[Shape, ShapeRule()]
    position: Annotated[VectorLike, checks.OFFSET] = (0.0, 0.0, 0.0)
    rotation: Annotated[VectorLike, checks.ROTATION] = (0.0, 0.0, 0.0, 1.0)


class _Children(Rule):
    schema = checks.list_schema({"$ref": "#/$defs/child"}) | {"minItems": 1}

    def parse(self, value: Any) -> Any:
        children = _parse_children(value, None, 0)
        if not children:
            raise BadValueError("a compound needs at least one child")
        for index, child in enumerate(children):
            if isinstance(child.shape, Plane):
                raise BadValueError("a plane has no end, so it cannot be part of a compound", index, "shape")
        _count_parts(children, 0)
        return children


@dataclass(frozen=True)
class Compound(Shape):
    """Several shapes as one rigid body. Each of `children` is a `Child`, or a dict with its fields."""

    children: Annotated[Sequence[Any], _Children()]


SHAPE_TYPES: dict[str, type[Shape]] = {
    cls.__name__.lower(): cls for cls in (Sphere, Box, Capsule, Cylinder, Cone, Plane, Hull, Compound)
}
_TYPE = checks.Choice(*SHAPE_TYPES)
Lookup = Callable[[str], Shape]


def _check_depth(depth: int) -> None:
    if depth > _DEEPEST_NESTING:
        raise BadValueError(f"compounds may be nested at most {_DEEPEST_NESTING} deep")


def _count_parts(children: Sequence[Child], depth: int) -> int:
    _check_depth(depth)
    count = 0
    for child in children:
        count += _count_parts(child.shape.children, depth + 1) if isinstance(child.shape, Compound) else 1
        if count > _MOST_PARTS:
            raise BadValueError(f"a compound may have at most {_MOST_PARTS} parts")
    return count


def _parse_children(value: Any, named: Lookup | None, depth: int) -> tuple[Child, ...]:
    _check_depth(depth)
    children = []
    for index, item in enumerate(checks.check_list(value)):
        try:
            if isinstance(item, Child | Shape):
                children.append(item if isinstance(item, Child) else Child(item))
                continue
            fields = dict(checks.check_keys(item, rules_of(Child), ["shape"]))
            try:
                fields["shape"] = parse_shape(fields["shape"], named, depth + 1)
            except InputError as error:
                raise error.inside("shape") from None
            children.append(Child(**fields))
        except InputError as error:
            raise error.inside(index) from None
    return tuple(children)


def parse_shape(value: Any, named: Lookup | None = None, depth: int = 0) -> Shape:
    """A shape from its JSON form. In a scene, `named` looks up the names of the `shapes` table."""
    if type(value) in SHAPE_TYPES.values():
        return value  # type: ignore[no-any-return]
    if isinstance(value, str) and named:
        return named(value)
    if not isinstance(value, Mapping):
        raise BadTypeError(f"must be a shape, not {show(value)}")
    if "type" not in value:
        raise BadValueError("the key 'type' is missing")
    cls = SHAPE_TYPES[_TYPE.check(value["type"], "type")]
    fields = dict(checks.check_keys(value, ["type", *rules_of(cls)], required_of(cls)))
    del fields["type"]
    if cls is Compound:
        try:
            fields["children"] = _parse_children(fields["children"], named, depth)
        except InputError as error:
            raise error.inside("children") from None
    return cls(**fields)


def to_json(value: Any) -> Any:
    """The JSON form of a shape, or of any plain value."""
    if isinstance(value, _Described):
        kind = {"type": type(value).__name__.lower()} if isinstance(value, Shape) else {}
        return kind | {name: to_json(getattr(value, name)) for name in rules_of(value.__class__)}
    return [to_json(item) for item in value] if isinstance(value, tuple) else value
