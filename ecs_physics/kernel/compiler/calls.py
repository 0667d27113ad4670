"""Instructions for atomic words, for prefetching, and for loads, stores and calls by address."""

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin

from ecs_physics.kernel import atomics, prefetch
from ecs_physics.kernel.compiler.machine import PAUSE
from ecs_physics.kernel.compiler.symbols import I32, I64

Emit = Callable[..., ir.Value]


def _register(function: Callable[..., int], emit: Emit) -> None:
    @infer_global(function)
    class _Typing(AbstractTemplate):
        def generic(self, arguments: tuple[types.Type, ...], keywords: Any) -> Any:
            return types.int64(*(types.int64 if isinstance(kind, types.Integer) else kind for kind in arguments))

    @lower_builtin(function, types.VarArg(types.Any))
    def _lower(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Sequence[ir.Value]) -> ir.Value:
        return emit(builder, *arguments)


def _value_of(builder: ir.IRBuilder, word: ir.Value) -> ir.Value:
    offset = prefetch.span_of(atomics.Word, "value")
    return builder.bitcast(builder.gep(word, [I64(offset)]), I64.as_pointer())


def _exchange(operation: str) -> Emit:
    return lambda builder, word, value: builder.atomic_rmw(operation, _value_of(builder, word), value, "acq_rel")


def _pause(builder: ir.IRBuilder) -> ir.Value:
    builder.call(cgutils.get_or_insert_function(builder.module, ir.FunctionType(ir.VoidType(), []), PAUSE), [])
    return I64(0)


def _call(builder: ir.IRBuilder, address: ir.Value, *arguments: ir.Value) -> ir.Value:
    kind = ir.FunctionType(I64, [argument.type for argument in arguments])
    return builder.call(builder.inttoptr(address, kind.as_pointer()), arguments)


def _prefetch(builder: ir.IRBuilder, row: ir.Value, offset: ir.Value) -> ir.Value:
    arguments = builder.gep(row, [offset]), I32(0), I32(3), I32(1)  # to read, into every level, as data
    kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
    builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), arguments)
    return I64(0)


def _peek(builder: ir.IRBuilder, address: ir.Value) -> ir.Value:
    return builder.load(builder.inttoptr(address, I64.as_pointer()), align=1)


def _poke(builder: ir.IRBuilder, address: ir.Value, value: ir.Value) -> ir.Value:
    builder.store(value, builder.inttoptr(address, I64.as_pointer()), align=1)
    return value


_register(atomics.peek, _peek)
_register(atomics.poke, _poke)
_register(prefetch.prefetch_line, _prefetch)
_register(atomics.observe, lambda builder, word: builder.load_atomic(_value_of(builder, word), "acquire", 8))
_register(atomics.publish, _exchange("xchg"))
_register(atomics.fetch_add, _exchange("add"))
_register(atomics.fetch_max, _exchange("umax"))
_register(atomics.pause, _pause)
_register(atomics.call, _call)


def _call_entry(typing: Any, address: Any, first: Any, second: Any) -> Any:
    signature = types.int64(types.int64, types.int64, types.uint64)
    return signature, lambda context, builder, signature, arguments: _call(builder, *arguments)


call_entry: Any = intrinsic(_call_entry)
"""Lets ordinary Numba code call a kernel of two rows by its address."""
