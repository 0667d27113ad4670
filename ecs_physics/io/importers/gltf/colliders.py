"""Gives shapes the materials and collision filters of glTF's two physics extensions."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ecs_physics.components.collider import ALL, MIXES, Collider
from ecs_physics.geometry.shapes.descriptions import Child, Shape
from ecs_physics.geometry.shapes.materials import Material
from ecs_physics.io.importers.building import Level
from ecs_physics.io.importers.gltf.objects import SIZE, Item
from ecs_physics.io.importers.solids import joined
from ecs_physics.validation import checks

_MIXES = {"average": "average", "minimum": "min", "maximum": "max", "multiply": "multiply"}
_FILTER_KEYS = ("collisionSystems", "collideWithSystems", "notCollideWithSystems")
_MOST_FILTERS = 31
_Filter = tuple[frozenset[str] | None, ...]


class Part(NamedTuple):
    """A collider or a trigger, in the space of the entity that it belongs to."""

    shape: Shape
    pose: dict[str, Any]
    material: Item | None = None
    filter: Item | None = None


def _material_fields(level: Level, material: Item) -> dict[str, Any]:
    friction = material.get("dynamicFriction", Collider.friction.rule, 0.6)
    if material.get("staticFriction", SIZE, 0.6) != friction:
        level.ignore("static friction that differs from the dynamic", material.label())
    if (restitution := material.get("restitution", SIZE, 0.0)) > 1:
        level.ignore("restitution above 1", material.label())
    fields = {"friction": friction, "restitution": min(restitution, 1.0)}
    for key in ("friction", "restitution"):
        if f"{key}Combine" in material:
            fields[f"{key}_mix"] = _MIXES[material.get(f"{key}Combine", checks.Choice(*_MIXES))]
    return fields


def _materials(level: Level, used: Sequence[Item]) -> dict[Item, dict[str, Any]]:
    """Editors average friction unless told otherwise. Here that rule beats all others, so it is set only if alone."""
    materials = {material: _material_fields(level, material) for material in used}
    if {fields.get("friction_mix") for fields in materials.values()} <= {None, "average"}:
        return {material: fields | {"friction_mix": "average"} for material, fields in materials.items()}
    return materials


def _allows(own: _Filter, other: _Filter) -> bool:
    (_, wanted, refused), systems = own, other[0] or frozenset()
    return (wanted is None or bool(wanted & systems)) and not (refused and refused & systems)


def _filters(used: Sequence[Item]) -> dict[Item, dict[str, int]]:
    """Two colliders touch only if both filters allow it, so each filter gets a layer and the masks are mutual.

    Layers are given out from the top, away from those that a game names. A filter that rules nothing out needs none,
    and so meets a game's bodies whatever their masks.
    """
    layers, rules_of = dict[_Filter, int](), {}
    for item in used:
        rules = tuple(frozenset(item.values(key, checks.TEXT)) if key in item else None for key in _FILTER_KEYS)
        rules_of[item] = rules
        layers.setdefault(rules, 1 << 31 - len(layers))
        if len(layers) > _MOST_FILTERS:
            raise item.error(f"a file may use at most {_MOST_FILTERS} different collision filters")
    fields = {}
    for item, rules in rules_of.items():
        barred = sum(layers[each] for each in layers if not (_allows(rules, each) and _allows(each, rules)))
        fields[item] = {"layer": layers[rules], "mask": ALL & ~barred} if barred else {}
    return fields


class Colliders:
    def __init__(self, level: Level, parts: Sequence[Part]) -> None:
        """`parts` are all of the file's."""
        self._level = level
        self._materials = _materials(level, list(dict.fromkeys(part.material for part in parts if part.material)))
        self._filters = _filters(list(dict.fromkeys(part.filter for part in parts if part.filter)))

    def of(self, parts: Sequence[Part], name: str) -> tuple[Shape, dict[str, Any]]:
        """One collider, and its shape. What the parts do not share is given to each child of a compound."""
        materials = [self._materials[part.material] if part.material else {} for part in parts]
        filters = [self._filters[part.filter] if part.filter else {} for part in parts]
        one_material, one_filter = (all(each == listed[0] for each in listed) for listed in (materials, filters))
        children = []
        for part, numbers, bits in zip(parts, materials, filters, strict=True):
            own: dict[str, Any] = {} if one_filter else dict(bits)
            if part.material and not one_material:
                label = checks.printable(part.material.label()[:100])
                own["material"] = Material(label, numbers["friction"], numbers["restitution"])
            children.append(Child(part.shape, **part.pose, **own))
        shape = joined(children)
        shared = materials[0] if one_material else self._mixes(materials, name)
        return shape, self._level.collider(shape) | shared | (filters[0] if one_filter else {})

    def _mixes(self, materials: Sequence[dict[str, Any]], name: str) -> dict[str, str]:
        """A collider has one rule of each kind, so the one that would win in a contact serves for all parts."""
        mixes = {}
        for key in ("friction_mix", "restitution_mix"):
            if named := {fields[key] for fields in materials if key in fields}:
                mixes[key] = max(named, key=MIXES.index)
                if len({fields.get(key) for fields in materials if fields}) > 1:
                    self._level.ignore("combine rules that differ within one body", name)
        return mixes
