"""Stored pickles name classes and functions by the modules that held them then. Those names still lead to them."""

import sys
from collections.abc import Callable
from types import ModuleType

from ecs_physics.dynamics import joint_parts, motions
from ecs_physics.ecs import arrays, component, entity, settings, time_groups
from ecs_physics.geometry.shapes import descriptions
from ecs_physics.io.documents import errors
from ecs_physics.queries import bodies, events, results
from ecs_physics.schedule import profiler
from ecs_physics.validation import checks

MOVED = {
    "bodies": bodies,
    "checks": checks,
    "components.arrays": arrays,
    "components.component": component,
    "components.entity": entity,
    "components.joint_parts": joint_parts,
    "components.motions": motions,
    "components.settings": settings,
    "components.time_groups": time_groups,
    "documents.errors": errors,
    "events": events,
    "geometry.shapes": descriptions,
    "profiler": profiler,
    "results": results,
}


def install() -> None:
    """A name that is a package today stays one, and gains the classes that it once had."""
    for old_name, module in MOVED.items():
        alias = sys.modules.setdefault(f"ecs_physics.{old_name}", ModuleType(f"ecs_physics.{old_name}"))
        vars(alias)["__getattr__"] = _forwarding_to(module)


def _forwarding_to(module: ModuleType) -> Callable[[str], object]:
    def find(name: str) -> object:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(module, name)

    return find
