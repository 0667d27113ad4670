"""Lets ordinary Numba code call a kernel of two rows by its address."""

from typing import Any

from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic

from ecs_physics.kernel.compiler.symbols import I64


def _call_entry(typing: Any, address: Any, first: Any, second: Any) -> Any:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: list[ir.Value]) -> ir.Value:
        return builder.call(
            builder.inttoptr(arguments[0], ir.FunctionType(I64, [I64, I64]).as_pointer()), arguments[1:]
        )

    return types.int64(types.int64, types.int64, types.uint64), emit


call_entry: Any = intrinsic(_call_entry)
