"""Reads the tables of format version 1 as those of version 2.

Version 1 had a row for every slot in every table, other names for some tables and fields, and described only its
lasting tables. `version_1.json` has the layouts of the rest, as they were released.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecs_physics.dynamics.contacts import GraphRow
from ecs_physics.dynamics.joints import JointAxes
from ecs_physics.io.snapshot.dtypes import copy_by_name, dtype_of
from ecs_physics.io.snapshot.tables import Arrays, Numbers
from ecs_physics.kernel.tables import layout_of
from ecs_physics.schedule.features import methods_for

_TABLES = {
    "links": "joint_constraints",
    "articulations": "joint_axes",
    **{f"{tree}_tree.{part}": f"{tree}_bvh.{part}" for tree in ("static", "moving") for part in ("nodes", "homes")},
}
_FIELDS = {
    "astray": "invalid",
    "effort": "accumulated",
    "freedom": "free_axes",
    "freedoms": "dofs",
    "lopsided": "anisotropic",
    "slack": "recycle_distance",
}
_SPARSE = {"teams": 1 << 5, "areas": 1 << 6, "movers": 1 << 7, "characters": 1 << 8}
_SPARSE |= dict.fromkeys(("joints", "joint_constraints", "joint_axes"), 1 << 9)


def _renamed(described: Any) -> Any:
    if isinstance(described, list):
        return [_renamed(described[0]), described[1]]
    if not isinstance(described, dict):
        return described
    names = [_FIELDS.get(name, name) for name in described["names"]]
    return described | {"names": names, "formats": [_renamed(each) for each in described["formats"]]}


def from_version_1(described: Any, raw: dict[str, memoryview], summary: Any) -> tuple[Arrays, Numbers, bool]:
    """The tables, the numbers, and whether the working tables are among them."""
    released = json.loads(Path(__file__).with_name("version_1.json").read_bytes())
    complete = described["working"] == released["digest"]
    layouts = described["lasting"] | (released["tables"] if complete else {})
    arrays = {
        _TABLES.get(name, name): np.frombuffer(raw[name], dtype_of(_renamed(layouts[name])))
        for name in raw.keys() & layouts.keys()
    }
    if complete:
        arrays["graph"] = _with_joint_pairs(arrays["graph"], arrays.get("joint_constraints"))
    if "joint_constraints" in arrays:  # a working table until now
        arrays.setdefault("joint_axes", np.zeros(len(arrays["entities"]), layout_of(JointAxes).dtype))
    old, features = summary["numbers"], summary["features"]
    numbers = {name.replace("_tree", "_bvh"): values for name, values in old.items()}
    numbers["features"] = features | {"methods": methods_for(features["kinds"], features["dynamic_kinds"])}
    held = {name: arrays["entities"]["components"] & bit != 0 for name, bit in _SPARSE.items()}
    if "targets" in arrays:
        held["targets"] = arrays["velocities"]["steering"] != 0
    for name in held.keys() & arrays.keys():
        slots = np.r_[0, np.flatnonzero(held[name])]
        rows = arrays.pop(name)[slots]
        rows[0] = 0
        arrays[f"{name}.rows"], arrays[f"{name}.slots"] = rows, slots
        numbers[name] = {"ever_used": len(slots) > 1 or bool(old["counts"].get(name))}
    return arrays, numbers, complete


def _with_joint_pairs(graph: NDArray[Any], links: NDArray[Any] | None) -> NDArray[Any]:
    """A joint's pair was a field of its own row, which a joint that has just been removed no longer has."""
    wider = np.zeros(len(graph), layout_of(GraphRow).dtype)
    copy_by_name(wider, graph)
    wider["joint_pair"] = 0 if links is None else links["pair"]
    return wider
