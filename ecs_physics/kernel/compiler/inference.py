"""Numba's type inference, which here asks no question twice."""

import dataclasses
from collections.abc import Callable
from typing import Any

from numba.core import errors, ir, typeinfer, types

from ecs_physics.kernel.compiler.formulas import TracedType
from ecs_physics.kernel.compiler.memory import Reference
from ecs_physics.kernel.compiler.ssa import uses_in
from ecs_physics.kernel.decorators import FORMULAS, HELPERS

_FIXED_MODULES = "builtins", "math", "_operator", "ecs_physics.kernel."
_answers: dict[Any, tuple[Any, Any]] = {}


def is_fixed(function: Any) -> bool:
    """Whether its signature follows from its arguments alone. An intrinsic's may depend on what is being compiled."""
    key = function.typing_key if isinstance(function, types.Function) else function
    is_operator = isinstance(key, str)  # as Numba names the steps of a loop
    return (
        is_operator
        or key in FORMULAS
        or key in HELPERS
        or str(getattr(key, "__module__", "")).startswith(_FIXED_MODULES)
    )


def _remembered(ask: Callable[[], Any], topic: Any, *about: Any) -> Any:
    """By identity: Numba's types are interned, and slow to hash."""
    question = topic, *map(id, about)
    if question not in _answers:
        if (answer := ask()) is None:
            return None
        _answers[question] = answer, about
    return _answers[question][0]


class Remembering:
    """A typing context. Numba would try every overload, NumPy's among them, for each `+` in each round."""

    def __init__(self, context: Any) -> None:
        self._context = context

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def resolve_value_type(self, value: Any) -> Any:
        return (callable(value) and self._context._lookup_global(value)) or self._context.resolve_value_type(value)

    def resolve_function_type(self, function: Any, arguments: Any, keywords: Any) -> Any:
        def ask() -> Any:
            return self._context.resolve_function_type(function, arguments, keywords)

        return _remembered(ask, "call", function, *arguments) if is_fixed(function) and not keywords else ask()

    def resolve_getattr(self, kind: types.Type, name: str) -> Any:
        def ask() -> Any:
            return self._context.resolve_getattr(kind, name)

        return _remembered(ask, ("get", name), kind) if isinstance(kind, Reference | TracedType) else ask()

    def resolve_setattr(self, kind: types.Type, name: str, value: types.Type) -> Any:
        return _remembered(lambda: self._context.resolve_setattr(kind, name, value), ("set", name), kind, value)

    def resolve_setitem(self, *kinds: types.Type) -> Any:
        return _remembered(lambda: self._context.resolve_setitem(*kinds), "set item", *kinds)


@dataclasses.dataclass(slots=True)
class _Rule:
    constraint: Callable[[typeinfer.TypeInferer], None]
    inputs: list[typeinfer.TypeVar]
    applied_to: list[Any] | None = None
    error: Exception | None = None


class Inferer(typeinfer.TypeInferer):
    """It applies a constraint again only when the types that go into it have changed."""

    def __init__(self, context: Any, function: ir.FunctionIR) -> None:
        super().__init__(Remembering(context), function, errors.WarningsFixer(errors.NumbaWarning))
        self._rules: list[_Rule] = []

    def typeof_global(self, statement: ir.Assign, target: ir.Var, named: ir.Global) -> None:
        """Numba's raises and catches an error to learn that a function is no literal."""
        if callable(named.value) and isinstance(kind := self.context._lookup_global(named.value), types.Function):
            self.lock_type(target.name, kind, statement.loc)
        else:
            super().typeof_global(statement, target, named)

    def constrain_statement(self, statement: ir.Stmt) -> None:
        constraints = self.constraints.constraints
        super().constrain_statement(statement)
        if constraints:
            inputs = [self.typevars[fields[key].name] for fields, key in uses_in(statement)]
            self._rules += [_Rule(constraint, inputs) for constraint in constraints]
            constraints.clear()

    def propagate(self, raise_errors: bool = True) -> None:
        is_settled = False
        while not is_settled:
            is_settled = True
            for rule in self._rules:
                if (given := [each.type for each in rule.inputs]) != rule.applied_to:
                    rule.applied_to, rule.error, is_settled = given, None, False
                    try:
                        rule.constraint(self)
                    except errors.TypingError as error:  # wider types may yet mend it
                        rule.error = error
        for rule in self._rules:
            if rule.error:
                raise rule.error
