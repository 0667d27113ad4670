"""Materials: as users describe them, and as rows of the geometry."""

import hashlib
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from ecs_physics.geometry.shapes.baked import Geometry
from ecs_physics.kernel.library import Baking, Library, Rows
from ecs_physics.kernel.tables import tables_in
from ecs_physics.validation import checks
from ecs_physics.validation.checks import BadValueError, InputError, Maybe, Number, Rule, show
from ecs_physics.validation.values import ValidatedValue, ValueRule, rules_of

DENSITY, RESTITUTION = Number(1e-3, 1e9), Number(0, 1)
SCENE_MATERIALS: ContextVar[Mapping[str, "Material"] | None] = ContextVar("scene_materials", default=None)
"""While a scene with a table of materials is read, that table."""


@dataclass(frozen=True, eq=False)
class Material(ValidatedValue):
    """What a surface is made of. A number that is left unset is the collider's. It compares equal to its name."""

    name: Annotated[str, checks.NAME]
    friction: Annotated[float | None, Maybe(checks.AMOUNT)] = None
    restitution: Annotated[float | None, Maybe(RESTITUTION)] = None
    density: Annotated[float | None, Maybe(DENSITY)] = None

    def __eq__(self, other: object) -> bool:
        return (
            vars(other) == vars(self) if isinstance(other, Material) else isinstance(other, str) and other == self.name
        )

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        numbers = "".join(f", {name}={value!r}" for name, value in _given(self).items() if name != "name")
        return f"Material({self.name!r}{numbers})"


def _given(material: Material) -> dict[str, Any]:
    return {name: value for name in rules_of(Material) if (value := getattr(material, name)) is not None}


class _MaterialRule(ValueRule):
    """A bare name is one of the scene's table, or else a material with no numbers."""

    def __init__(self) -> None:
        super().__init__("a material or its name", Material)
        self.schema = {"anyOf": [checks.NAME.schema, self.schema]}

    def parse(self, value: Any) -> Any:
        if not isinstance(value, str):
            return super().parse(value)
        if (table := SCENE_MATERIALS.get()) is None:
            return Material(checks.NAME.parse(value))
        if value not in table:
            raise BadValueError(f"no material is named {value!r}{checks.suggestion(value, table)}")
        return table[value]


MATERIAL = _MaterialRule()


class _Materials(Rule):
    schema = checks.list_schema(MATERIAL.schema) | {"minItems": 1}

    def parse(self, value: Any) -> Any:
        if not (items := checks.check_list(value)):
            raise BadValueError("must have at least one material")
        return tuple(MATERIAL.check(item, index) for index, item in enumerate(items))


MATERIALS = _Materials()
_NUMBERS = {name: rule for name, rule in rules_of(Material).items() if name != "name"}
TABLE_SCHEMA = {
    "type": "object",
    "additionalProperties": checks.object_schema({name: rule.schema for name, rule in _NUMBERS.items()}),
}


def parse_table(value: Any) -> dict[str, Material]:
    """A scene's: an object of each material's numbers, by its name."""
    if not isinstance(value, Mapping):
        raise checks.BadTypeError(f"must be an object of materials by name, not {show(value)}", "materials")
    table = {}
    for name, fields in value.items():
        try:
            table[name] = Material(name, **checks.check_keys(fields, _NUMBERS))
        except InputError as error:
            raise error.inside("materials", str(name)) from None
    return table


def check_indices(materials: tuple[Material, ...] | None, indices: NDArray[Any] | None) -> None:
    """The two fields of a shape that has a material for each of its pieces."""
    if (materials is None) != (indices is None):
        raise BadValueError("give both materials and material_indices, or neither")
    if materials and indices is not None and (outside := np.argwhere(indices >= len(materials))).size:
        cause = f"the index {indices[tuple(outside[0])]} is out of range: there are {len(materials)} materials"
        raise BadValueError(cause, "material_indices", *outside[0].tolist())


def name_key(name: str) -> int:
    """What compiled code compares in place of a name."""
    return int.from_bytes(hashlib.sha256(name.encode(errors="surrogatepass")).digest()[:8], "little") >> 1


class MaterialLibrary(Library[tuple[Any, ...]]):
    """A material's number is its row plus one, and 0 is none. Numbers never change, not even by a restore."""

    def __init__(self, geometry: Geometry) -> None:
        super().__init__(geometry.materials)
        self._geometry = geometry
        self.by_number: NDArray[np.object_] = np.full(8, None)

    def number_of(self, material: Material | None) -> int:
        if material is None:
            return 0
        number = self.add(tuple(vars(material).items())) + 1  # as a key, since materials of one name hash alike
        if number >= len(self.by_number):
            self.by_number = np.concatenate([self.by_number, np.full(number, None)])
        self.by_number[number] = material
        return number

    def numbers_of(self, materials: tuple[Material, ...]) -> NDArray[np.int32]:
        return np.array([self.number_of(material) for material in materials], np.int32)

    def _bake(self, value: tuple[Any, ...], baking: Baking) -> NDArray[Any]:
        fields, record = dict(value), np.zeros(1, self._table.data.dtype)
        record["name"] = name_key(fields["name"])
        for name in _NUMBERS:
            record[name] = np.nan if fields[name] is None else fields[name]
        return record

    def _shapes_columns(self) -> list[NDArray[Any]]:
        """Of every baked table with a field of that name. Rows that no shape has any more only keep a few too long."""
        tables = [table.used for _, table in tables_in(self._geometry)]
        return [rows["material"] for rows in tables if "material" in (rows.dtype.names or ())]

    def free_unused(self, others: list[NDArray[Any]]) -> None:
        """`others` are the numbers that are held outside the geometry."""
        columns = [*self._shapes_columns(), *others]

        def in_use() -> Rows:
            numbers = np.concatenate(columns).astype(np.intp)
            return numbers[numbers > 0] - 1

        self.collect(in_use, sum(map(len, columns)))
