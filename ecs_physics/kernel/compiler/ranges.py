"""Loops over a `range`, with one counter and no branch. Numba's are several times as long, and may raise."""

from collections.abc import Sequence

from llvmlite import ir
from numba.core import cgutils

from ecs_physics.kernel.compiler.symbols import I64


def make_range(builder: ir.IRBuilder, arguments: Sequence[ir.Value]) -> ir.Value:
    start, stop, step, *_ = (I64(0), *arguments, I64(1)) if len(arguments) == 1 else (*arguments, I64(1))
    return cgutils.make_anonymous_struct(builder, [start, stop, step])


def begin(builder: ir.IRBuilder, numbers: ir.Value) -> ir.Value:
    """It has the layout of Numba's iterator, whose last member counts what is left."""
    start, stop, step = cgutils.unpack_tuple(builder, numbers, 3)
    with builder.goto_entry_block():
        counter = builder.alloca(I64)
    builder.store(start, counter)
    return cgutils.make_anonymous_struct(builder, [counter, stop, step, counter])


def advance(builder: ir.IRBuilder, iterator: ir.Value) -> ir.Value:
    """The next number, and whether it is in the range."""
    counter, stop, step, _ = cgutils.unpack_tuple(builder, iterator, 4)
    number = builder.load(counter)
    builder.store(builder.add(number, step, flags=["nsw"]), counter)
    rises, falls = (builder.icmp_signed(order, number, stop) for order in "<>")
    is_inside = builder.select(builder.icmp_signed(">", step, I64(0)), rises, falls)
    return cgutils.make_anonymous_struct(builder, [number, is_inside])
