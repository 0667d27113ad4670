"""Calls to Python functions that are compiled for their arguments' types: the user's own, and the views'."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from llvmlite import ir
from numba import typeof
from numba.core import types
from numba.core.typing.templates import AbstractTemplate, Signature, infer_global
from numba.extending import lower_builtin

from ecs_physics.kernel.compiler.pipeline import compile_function
from ecs_physics.schedule.compiled.compiler.kinds import mistake

Compile = Callable[[Any, tuple[types.Type, ...]], Any]
Kinds = Sequence[types.Type]
COMPILERS: dict[Any, Compile] = {}
"""For the functions that are not compiled as the engine's helpers are."""


def compiled(function: Any, kinds: Kinds) -> Any:
    build: Compile = COMPILERS.get(function) or compile_function
    return build(function, tuple(map(types.unliteral, kinds)))


def result_of(function: Any, *kinds: types.Type) -> types.Type:
    return compiled(function, kinds).signature.return_type


def invoke(context: Any, builder: ir.IRBuilder, function: Any, kinds: Kinds, values: Sequence[ir.Value]) -> ir.Value:
    callee = compiled(function, kinds)
    given = zip(values, kinds, callee.signature.args, strict=True)
    context.add_linking_libs([callee.library])
    return context.call_internal(
        builder, callee.fndesc, callee.signature, [context.cast(builder, *each) for each in given]
    )


def bound(name: str, signature: inspect.Signature, arguments: Kinds, keywords: Mapping[str, Any]) -> dict[str, Any]:
    try:
        return dict(signature.bind(*arguments, **keywords).arguments)
    except TypeError as error:
        raise mistake(f"{name}(): {error}") from None


def signature_for(function: Any, receiver: Any, arguments: Kinds, keywords: Mapping[str, Any]) -> Signature:
    """With keywords and defaults. `receiver` is the type that a method is bound to, or `None`."""
    whole = inspect.signature(function)
    parameters = whole.replace(parameters=list(whole.parameters.values())[receiver is not None :])
    given = bound(function.__name__, parameters, arguments, keywords)
    kinds = [given[name] if name in given else typeof(each.default) for name, each in parameters.parameters.items()]
    kinds = [types.unliteral(kind) for kind in kinds]
    return Signature(
        result_of(function, *([] if receiver is None else [receiver]), *kinds), tuple(kinds), receiver, parameters
    )


@functools.cache
def callable_type(function: Any, receiver: Any = None) -> types.Type:
    class _Typing(AbstractTemplate):
        key = object()  # its own, as one function may be both a method and a stand-in

        def generic(self, arguments: tuple[types.Type, ...], keywords: Any) -> Any:
            return signature_for(function, receiver, arguments, keywords)

    @lower_builtin(_Typing.key, types.VarArg(types.Any))
    def _call(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Sequence[ir.Value]) -> ir.Value:
        return invoke(context, builder, function, signature.args, arguments)

    return types.Function(_Typing) if receiver is None else types.BoundFunction(_Typing, receiver)


@functools.cache
def make_callable(function: Any) -> None:
    infer_global(function, callable_type(function))


def route(operation: Any, choose: Callable[..., tuple[Any, Kinds] | None], check: Any = None) -> None:
    """For some types of operand, an operator or a built-in is the function that `choose` gives, with their types.

    `check` may refuse the final types. If `choose` did, Numba would only try again without their constant values.
    """
    own_key = object()

    class _Typing(AbstractTemplate):
        key, prefer_literal = operation, True

        def generic(self, arguments: tuple[types.Type, ...], keywords: Any) -> Any:
            chosen = None if keywords else choose(*arguments)
            return chosen and result_of(chosen[0], *chosen[1])(*chosen[1])

        def get_impl_key(self, signature: Any) -> Any:
            return own_key

    infer_global(operation, types.Function(_Typing))

    @lower_builtin(own_key, types.VarArg(types.Any))
    def _call(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Sequence[ir.Value]) -> ir.Value:
        if check:
            check(*signature.args)
        function, _ = choose(*signature.args)  # type: ignore[misc]
        return invoke(context, builder, function, signature.args, arguments)
