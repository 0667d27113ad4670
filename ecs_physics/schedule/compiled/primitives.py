"""What views are made of. The compiler of systems gives these their meaning; Python never calls them."""

from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

from ecs_physics.ecs.state import State
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.maths import Vec3
from ecs_physics.kernel.tables import at
from ecs_physics.schedule.compiled.rows import Call, Draft, Run

V = TypeVar("V", bound="View")


class ViewClass(type):
    """Lets the compiler recognise a view's class that a system names."""


class View(metaclass=ViewClass):
    """What a system has in place of a handle. Its properties and methods are compiled as they are used.

    One with `_first`, `_after` and `_item` can be looped over: they deal in cursors, which end with 0.
    """

    _label = ""  # what errors call it
    _call: Call
    _slot: int
    _row: int  # an address, or an entity's id


class Deferred:
    """A method that Python calls once the system has run, with the same arguments."""

    def __init__(self, like: Callable[..., Any] | None = None) -> None:
        """`like` has its parameters, after one for the object."""
        self.like = like

    def __reduce__(self) -> str:
        """So the cache's key does not follow `like`, which is not compiled."""
        return "deferred"


class Constant:
    """An attribute of a component's class, or a static method."""

    def __init__(self, value: Any) -> None:
        self.value = value


class Refused:
    """A member that a system cannot use, and why."""

    def __init__(self, cause: str) -> None:
        self.cause = cause


def _compiled_only() -> NoReturn:
    raise NotImplementedError("only a compiled system can call this")


def view(cls: type[V], call: Call, slot: int, row: int) -> V:
    _compiled_only()


def to_float(given: Any) -> float:
    """This and the next few refuse, while compiling, a value of another type."""
    _compiled_only()


def to_int(given: Any) -> int:
    _compiled_only()


def to_flag(given: Any) -> bool:
    _compiled_only()


def to_point(given: Any) -> Vec3:
    """NaN for `None`."""
    _compiled_only()


def to_id(given: Any) -> int:
    """Of an entity, or 0 for `None`."""
    _compiled_only()


def to_slot(given: Any) -> int:
    """The same."""
    _compiled_only()


def to_shape(call: Call, given: Any) -> int:
    """Its row."""
    _compiled_only()


def number_of(cls: Any) -> int:
    """Of a component's class, among the system's storages."""
    _compiled_only()


def attempt(state: State, call: Call, slot: int) -> None:
    """Call the user's function for an entity. What it raises is noted in the draft."""
    _compiled_only()


@helper
def run_of(owner: View) -> Run:
    return at(owner._call.run, Run)


@helper
def state_of(owner: View) -> State:
    return at(at(owner._call.run, Run).state, State)


@helper
def mark_invalid(owner: View) -> None:
    at(owner._call.draft, Draft).invalid = True
