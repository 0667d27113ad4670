"""The shapes that users describe. They are immutable, compare by value, and may be shared by any colliders."""

import dataclasses
import functools
import os
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np

from ecs_physics.geometry.shapes.base import Grid
from ecs_physics.geometry.shapes.base import Shape as Shape
from ecs_physics.geometry.shapes.hull_rows import hull_rows
from ecs_physics.geometry.shapes.materials import DENSITY, MATERIAL, Material
from ecs_physics.geometry.shapes.surfaces import Heightfield as Heightfield
from ecs_physics.geometry.shapes.surfaces import Mesh as Mesh
from ecs_physics.geometry.shapes.surfaces import Spacing
from ecs_physics.geometry.shapes.surfaces import Surface as Surface
from ecs_physics.validation import checks
from ecs_physics.validation.checks import LENGTH, BadTypeError, BadValueError, InputError, Maybe, Rule, VectorLike, show
from ecs_physics.validation.layers import Bits, layer_bits
from ecs_physics.validation.values import ValidatedValue, required_of, rules_of

SHAPE_SCHEMA = {"$ref": "#/$defs/shape"}
_DEEPEST_NESTING = 16
MOST_PARTS = 100_000
_MOST_POINTS = 100_000
SCENE_FOLDER: ContextVar[str | None] = ContextVar("scene_folder", default=None)
"""While a scene file is read or written, the folder that its models' paths start from."""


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
    schema = checks.list_schema(checks.OFFSET.schema) | {"minItems": 4, "maxItems": _MOST_POINTS}

    def parse(self, value: Any) -> Any:
        if (isinstance(value, list | tuple) or np.ndim(value)) and len(value) > _MOST_POINTS:
            raise BadValueError(f"a hull may have at most {_MOST_POINTS:,} points, not {len(value):,}")
        array = checks.OFFSET.number.parse_array(value, (3,), "a list of points of 3 numbers")
        if array.ndim != 2 or len(array) < 4:
            raise BadValueError(f"a hull needs at least 4 points, not {show(value)}")
        return tuple(map(tuple, array.tolist()))


@dataclass(frozen=True, repr=False)
class Hull(Shape):
    """The convex hull of `points`, in metres. They must not all lie in one plane."""

    points: Annotated[Grid, _Points()]

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            vars(self)["_rows"] = hull_rows(self.points)  # type: ignore[arg-type]
        except InputError as error:
            raise error.inside("points", subject="Hull") from None

    def __repr__(self) -> str:
        return f"Hull(points={show(self.points)})"


class ShapeRule(Rule):
    schema = SHAPE_SCHEMA

    def parse(self, value: Any) -> Any:
        return parse_shape(value)


@dataclass(frozen=True)
class Child(ValidatedValue):
    """A shape within a `Compound`, at a `position` (metres) and `rotation` in the compound's own space.

    Its `material`, `density` (kg/m³), `layer` and `mask`, where given, take the place of its collider's.
    """

    shape: Annotated[Shape, ShapeRule()]
    position: Annotated[VectorLike, checks.OFFSET] = (0.0, 0.0, 0.0)
    rotation: Annotated[VectorLike, checks.ROTATION] = (0.0, 0.0, 0.0, 1.0)
    material: Annotated[Material | str | None, Maybe(MATERIAL)] = None
    density: Annotated[float | None, Maybe(DENSITY)] = None
    layer: Annotated[int | Sequence[str] | None, Maybe(Bits())] = None
    mask: Annotated[int | Sequence[str] | None, Maybe(Bits())] = None

    def __repr__(self) -> str:
        return f"Child({', '.join(f'{name}={value!r}' for name, value in vars(self).items() if value is not None)})"


class _Children(Rule):
    schema = checks.list_schema({"anyOf": [{"$ref": "#/$defs/child"}, {"type": "null"}]}) | {"minItems": 1}

    def parse(self, value: Any) -> Any:
        children = _parse_children(value, None, 0)
        if not any(children):
            raise BadValueError("a compound needs at least one child")
        for index, child in enumerate(children):
            if child and isinstance(resolved(child.shape), Plane | Surface):
                kind = type(resolved(child.shape)).__name__.lower()
                raise BadValueError(
                    f"a {kind} cannot be part of a compound; give it an entity of its own", index, "shape"
                )
        _count_parts(children, 0)
        return children


@dataclass(frozen=True)
class Compound(Shape):
    """Several shapes as one rigid body. Each of `children` is a `Child`, a dict of its fields, or `None` for a gap."""

    children: Annotated[Sequence[Any], _Children()]

    @functools.cached_property
    def _names_layers(self) -> bool:
        return any(map(_names_layers, filter(None, self.children)))


def _names_layers(child: Child) -> bool:
    inner = isinstance(child.shape, Compound) and child.shape._names_layers
    return inner or isinstance(child.layer, tuple) or isinstance(child.mask, tuple)


def child_with_bits(child: Child, layers: Mapping[str, int]) -> Child:
    if not _names_layers(child):
        return child
    changes = {}
    for name, convert in (("shape", with_layer_bits), ("layer", layer_bits), ("mask", layer_bits)):
        try:
            changes[name] = convert(getattr(child, name), layers)
        except InputError as error:
            raise error.inside(name) from None
    return dataclasses.replace(child, **changes)


def with_layer_bits(shape: Any, layers: Mapping[str, int]) -> Any:
    """The shape with bits in place of any names of layers, which mean something only in one world."""
    if type(shape) is not Compound or not shape._names_layers:
        return shape
    children = []
    for index, child in enumerate(shape.children):
        try:
            children.append(child and child_with_bits(child, layers))
        except InputError as error:
            raise error.inside("children", index) from None
    return Compound(children)


class _Scale(Spacing):
    _several = checks.Vector(LENGTH.low, LENGTH.high)
    schema = {"anyOf": [LENGTH.schema, _several.schema]}  # noqa: RUF012


@dataclass(frozen=True, eq=False)
class Model(Shape):
    """The geometry in the file at `path`, as a triangle `"mesh"`, one convex `"hull"` or convex `"parts"`.

    `scale` is metres for each unit of the file: one number, or one for each axis. The file is read at once, and
    `path` is made absolute.
    """

    path: Annotated[str | os.PathLike[str], checks.PATH]
    scale: Annotated[float | VectorLike, _Scale()] = 1.0
    kind: Annotated[str, checks.Choice("mesh", "hull", "parts")] = "mesh"

    def __post_init__(self) -> None:
        super().__post_init__()
        vars(self)["path"] = os.path.abspath(os.path.join(SCENE_FOLDER.get() or "", self.path)).replace(os.sep, "/")
        try:
            vars(self)["_shape"] = _load_model(self)
        except InputError as error:
            raise error.inside("path", subject="Model") from None

    @property
    def geometry(self) -> Shape:
        """The `Mesh`, `Hull` or `Compound` that was read, in metres. Models of the same file and options share it."""
        return vars(self)["_shape"]  # type: ignore[no-any-return]

    @classmethod
    def _resolved(cls, fields: Mapping[str, Any], shape: Shape) -> Self:
        """With its geometry at hand, so that no file is read. Stored pickles name this method."""
        given = {field.name: fields.get(field.name, field.default) for field in dataclasses.fields(cls)}
        return cls._trusted(
            **{name: rule.check(given[name], name) for name, rule in rules_of(cls).items()}, _shape=shape
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Model._resolved, ({name: getattr(self, name) for name in rules_of(Model)}, resolved(self))

    def __eq__(self, other: object) -> bool:
        """The same file before and after an edit makes two different models."""
        return isinstance(other, Model) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self.path, self.scale, self.kind))


_load_model: Callable[[Model], Shape]


def set_model_loader(loader: Callable[[Model], Shape]) -> None:
    """Say how a `Model` gets its geometry. The package does so on import, as geometry knows no file formats."""
    global _load_model
    _load_model = loader


def resolved(shape: Shape) -> Shape:
    """A model's mesh, hull or compound. Any other shape is its own."""
    return shape.geometry if isinstance(shape, Model) else shape


SHAPE_TYPES: dict[str, type[Shape]] = {
    cls.__name__.lower(): cls
    for cls in (Sphere, Box, Capsule, Cylinder, Cone, Plane, Hull, Mesh, Heightfield, Compound, Model)
}
_TYPE = checks.Choice(*SHAPE_TYPES)
Lookup = Callable[[str], Shape]


def _check_depth(depth: int) -> None:
    if depth > _DEEPEST_NESTING:
        raise BadValueError(f"compounds may be nested at most {_DEEPEST_NESTING} deep")


def _count_parts(children: Sequence[Child | None], depth: int) -> int:
    _check_depth(depth)
    count = 0
    for child in children:
        shape = child and resolved(child.shape)
        count += _count_parts(shape.children, depth + 1) if isinstance(shape, Compound) else 1
        if count > MOST_PARTS:
            raise BadValueError(f"a compound may have at most {MOST_PARTS} parts")
    return count


def _parse_children(value: Any, named: Lookup | None, depth: int) -> tuple[Child | None, ...]:
    _check_depth(depth)
    children: list[Child | None] = []
    for index, item in enumerate(checks.check_list(value)):
        try:
            if item is None or isinstance(item, Child | Shape):
                children.append(Child(item) if isinstance(item, Shape) else item)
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


def _from_scene(path: str) -> str:
    try:
        return os.path.relpath(path, folder).replace(os.sep, "/") if (folder := SCENE_FOLDER.get()) else path
    except ValueError:  # it is on another drive
        return path


def to_json(value: Any, embed: bool = False) -> Any:
    """The JSON form of a shape, or of any plain value. With `embed`, each model is replaced by its geometry."""
    if embed and isinstance(value, Model):
        value = resolved(value)
    if isinstance(value, ValidatedValue):
        kind = {"type": type(value).__name__.lower()} if isinstance(value, Shape) else {}
        fields = kind | {name: to_json(getattr(value, name), embed) for name in rules_of(value.__class__)}
        if isinstance(value, Shape | Child | Material):  # stored hashes know nothing of the fields that may be unset
            fields = {name: field for name, field in fields.items() if field is not None}
        if isinstance(value, Heightfield) and value.thickness == Heightfield.thickness:
            del fields["thickness"]
        return fields | {"path": _from_scene(os.fspath(value.path))} if isinstance(value, Model) else fields
    if isinstance(value, np.ndarray):
        return value.tolist()
    return [to_json(item, embed) for item in value] if isinstance(value, tuple) else value
