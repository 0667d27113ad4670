"""Numba's passes, without the work that only other Python code needs of them. That was a third of their time."""

import operator
from collections.abc import Callable
from typing import Any

from numba.core import compiler_machinery, ir, lowering, typed_passes, types, untyped_passes
from numba.core.compiler_machinery import PassManager, register_pass

from ecs_physics.kernel.compiler.formulas import TracedType
from ecs_physics.kernel.compiler.memory import Reference
from ecs_physics.kernel.decorators import FORMULAS, HELPERS

_FIXED_MODULES = "builtins", "math", "_operator"
_answers: dict[Any, Any] = {}


def _is_fixed(function: Any) -> bool:
    """Whether its signature follows from its arguments alone. An intrinsic's may depend on what is being compiled."""
    key = function.typing_key if isinstance(function, types.Function) else function
    is_operator = isinstance(key, str)  # as Numba names the steps of a loop
    return is_operator or key in FORMULAS or key in HELPERS or getattr(key, "__module__", "") in _FIXED_MODULES


def _remembered(ask: Callable[[], Any], *question: Any) -> Any:
    if (answer := _answers.get(question)) is None:
        answer = _answers[question] = ask()
    return answer


class _Remembering:
    """A typing context. Numba would try every overload, NumPy's among them, for each `+` in each round."""

    def __init__(self, context: Any) -> None:
        self._context = context

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def resolve_function_type(self, function: Any, arguments: Any, keywords: Any) -> Any:
        def ask() -> Any:
            return self._context.resolve_function_type(function, arguments, keywords)

        return _remembered(ask, function, *arguments) if _is_fixed(function) and not keywords else ask()

    def resolve_getattr(self, kind: types.Type, name: str) -> Any:
        def ask() -> Any:
            return self._context.resolve_getattr(kind, name)

        return _remembered(ask, getattr, kind, name) if isinstance(kind, Reference | TracedType) else ask()


@register_pass(mutates_CFG=True, analysis_only=False)
class _TypeInference(typed_passes.NopythonTypeInference):
    _name = "remembering_type_inference"

    def run_pass(self, state: Any) -> bool:
        context = state.typingctx
        state.typingctx = _Remembering(context)
        try:
            return bool(super().run_pass(state))
        finally:
            state.typingctx = context


class _Lower(lowering.Lower):
    def lower_block(self, block: ir.Block) -> None:
        """Numba's prepares an error message for each statement."""
        self.pre_block(block)
        for statement in block.body:
            self.loc = statement.loc
            self.lower_inst(statement)
        self.post_block(block)

    def lower_binop(self, result: types.Type, expression: ir.Expr, operation: Any) -> Any:
        """Numba's first looks for a special form for a constant operand, which among numbers only a power has."""
        operands = self.typeof(expression.lhs.name), self.typeof(expression.rhs.name)
        are_numbers = all(isinstance(each, types.Number | types.Boolean | TracedType) for each in operands)
        if are_numbers and operation not in (operator.pow, operator.ipow):
            expression.static_lhs = expression.static_rhs = ir.UNDEFINED
        return super().lower_binop(result, expression, operation)


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.BaseNativeLowering):
    _name = "lean_lowering"
    lowering_class = _Lower


class Unchecked(PassManager):
    """Numba's times each pass, announces it, and then works out the life of every variable again."""

    def _runPass(self, index: int, step: compiler_machinery.CompilerPass, state: Any) -> None:  # noqa: N802
        step.run_pass(state)


PASSES_FOR_ANY_CODE = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    untyped_passes.GenericRewrites,
    untyped_passes.ReconstructSSA,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
    typed_passes.IRLegalization,
    typed_passes.AnnotateTypes,
    typed_passes.NativeLowering,
    typed_passes.NoPythonBackend,
)
_LEAN = {typed_passes.NopythonTypeInference: _TypeInference, typed_passes.NativeLowering: _Lowering}
PASSES = [_LEAN.get(each, each) for each in PASSES_FOR_ANY_CODE if each is not typed_passes.IRLegalization]
"""Nothing is counted by reference, so no pass need insert `del`."""
