"""The `system` decorator, and what it reads from a function's parameters."""

import inspect
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, overload

from ecs_physics.ecs.component import Component
from ecs_physics.ecs.entity import Entity
from ecs_physics.queries.entities import Queries, checked_class, checked_classes, refuse_contradiction
from ecs_physics.schedule.compiled.pending import PendingContact
from ecs_physics.validation.checks import FLAG, BadTypeError, BadValueError, InputError, show

F = TypeVar("F", bound=Callable[..., object])
Classes = tuple[type[Component], ...]
DT, WORLD, ENTITY, CONTACT = "dt", "world", "entity", "contact"


@dataclass(frozen=True)
class Declaration:
    parameters: tuple[type[Component] | str, ...]
    """For each, its component's class, or else what it is."""
    writes: Classes
    without: Classes
    awake: bool

    @property
    def having(self) -> Classes:
        return tuple(each for each in self.parameters if not isinstance(each, str))

    @property
    def is_for_each_entity(self) -> bool:
        return bool(self.having) or ENTITY in self.parameters or self.is_rule

    @property
    def is_rule(self) -> bool:
        return CONTACT in self.parameters


def declaration_of(function: Any) -> Declaration | None:
    found = getattr(function, "_declaration", None)
    return found if isinstance(found, Declaration) else None


@overload
def system(function: F, /) -> F: ...
@overload
def system(*, writes: Sequence[type] = (), without: Sequence[type] = (), awake: bool = False) -> Callable[[F], F]: ...
def system(
    function: Any = None, /, *, writes: Sequence[type] = (), without: Sequence[type] = (), awake: bool = False
) -> Any:
    """Make a function a compiled system, for `world.scheduler.add`. It stays callable from Python.

    It runs in each step for every enabled entity that has all the components that its parameters are annotated with,
    and none of `without`; with `awake`, only for those that are awake. It may change the components in `writes`.
    Further parameters may be `dt` (seconds), an `Entity` and a `World`.

    With a `PendingContact` parameter it is a contact rule: it is called for each contact of those entities before that
    is solved, and may drop or alter it.
    """

    def declare(function: F, scope: dict[str, Any] | None = None) -> F:
        if not inspect.isfunction(function) or inspect.isgeneratorfunction(function):
            hint = "; give the components as writes=[...]" if isinstance(function, list | tuple | type) else ""
            raise BadTypeError(f"@system needs a plain function, not {show(function)}{hint}")
        try:
            parameters = _parameters(function, sys._getframe(1).f_locals if scope is None else scope)
            lists = checked_classes(writes, "writes"), checked_classes(without, "without")
            declaration = Declaration(parameters, *lists, FLAG.check(awake, "awake"))
            _check(declaration)
        except InputError as error:
            raise error.inside(subject=function.__name__) from None
        function._declaration = declaration  # type: ignore[attr-defined]
        return function

    return declare if function is None else declare(function, sys._getframe(1).f_locals)


def _parameters(function: Any, scope: dict[str, Any]) -> tuple[type[Component] | str, ...]:
    found: list[type[Component] | str] = []
    for name, parameter in inspect.signature(function).parameters.items():
        try:
            if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                raise BadTypeError("a compiled system must name each of its parameters")
            found.append(_meaning(name, _resolved(parameter.annotation, function.__globals__, scope)))
            if found.count(found[-1]) > 1:
                raise BadValueError("an earlier parameter is the same thing")
        except InputError as error:
            raise error.inside(name) from None
    return tuple(found)


def _resolved(annotation: Any, *scopes: dict[str, Any]) -> Any:
    try:
        return eval(annotation, *scopes) if isinstance(annotation, str) else annotation
    except (NameError, AttributeError, SyntaxError) as error:
        raise BadTypeError(f"its annotation cannot be read: {error}") from None


def _meaning(name: str, annotation: Any) -> type[Component] | str:
    if annotation is PendingContact:
        return CONTACT
    if annotation is Entity:
        return ENTITY
    if isinstance(annotation, type) and issubclass(annotation, Queries):
        return WORLD
    if annotation in (inspect.Parameter.empty, float):
        if name == DT or (name in (WORLD, ENTITY) and annotation is not float):
            return name
        hint = "; in a class, put @staticmethod above @system" if name in ("self", "cls") else ""
        raise BadTypeError(f"must be annotated with a component, Entity or World, or else be named dt{hint}")
    return checked_class(annotation)


def _check(declaration: Declaration) -> None:
    refuse_contradiction(declaration.having, declaration.without)
    if declaration.is_rule and (declaration.writes or declaration.awake):
        raise BadValueError(
            "a contact rule takes neither `writes` nor `awake`: it changes only its contact, if that is awake"
        )
    for cls in declaration.writes:
        if cls not in declaration.having:
            raise BadValueError(f"has {cls.__name__}, but no parameter is annotated with that", "writes")
    if not declaration.is_for_each_entity and WORLD not in declaration.parameters:
        raise BadValueError("a system needs a parameter that is a component, an Entity or a World")
    if not declaration.is_for_each_entity and (declaration.without or declaration.awake):
        raise BadValueError("`without` and `awake` choose entities, but it has no component or Entity parameter")
