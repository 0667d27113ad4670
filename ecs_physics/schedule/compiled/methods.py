"""The methods, properties and constants of a user's component class, as members of its views."""

import dis
import inspect
from collections.abc import Iterator
from types import FunctionType
from typing import Any

from ecs_physics.ecs.component import Component
from ecs_physics.schedule.compiled.capturing import Capture
from ecs_physics.schedule.compiled.primitives import Constant, Deferred


def _returns_nothing(function: FunctionType) -> bool:
    steps = list(dis.get_instructions(function))
    return all(
        step.argval is None
        if step.opname == "RETURN_CONST"
        else before.opname == "LOAD_CONST" and before.argval is None and not step.is_jump_target
        for before, step in zip([steps[0], *steps], steps, strict=False)
        if step.opname in ("RETURN_CONST", "RETURN_VALUE")
    )


def own_members(capture: Capture, cls: type[Component], name: str, writable: bool) -> Iterator[tuple[str, Any]]:
    """What a view has for this name, if the class's author has defined it.

    A method that returns nothing is called for its effects. Where the system may not write, Python calls it afterwards.
    """
    if name in cls._fields or hasattr(Component, name) or not any(name in vars(base) for base in cls.__mro__):
        return
    member = inspect.getattr_static(cls, name)
    if isinstance(member, property) and inspect.isfunction(member.fget):
        yield name, property(capture.function(member.fget))
        if inspect.isfunction(member.fset):
            yield f"_set_{name}", capture.function(member.fset) if writable else Deferred()
    elif inspect.isfunction(member):
        yield name, Deferred(member) if _returns_nothing(member) and not writable else capture.function(member)
    elif not isinstance(member, classmethod):
        yield name, Constant(capture.value(getattr(cls, name), frozenset(capture.names)))
