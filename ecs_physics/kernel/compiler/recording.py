"""LLVM instructions that are made once, and then repeated as text for other operands.

It is far quicker to fill in a string than to make each instruction with llvmlite and then print it. An operand is
given as its *parts*: the LLVM names of the scalars and vectors in it, so that no array or struct need be built.
"""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from llvmlite import ir
from llvmlite.ir import instructions

Parts = Sequence[str]
_ACTING = ir.CallInstr, instructions.LoadAtomicInstr, instructions.AtomicRMW, instructions.CmpXchg
_OPEN, _CLOSE, _APART = "\1", "\2", "\3"  # in a recording's text: around an operand's number, and between its pieces


class Named(ir.Value):
    """A value of which only the name is at hand."""

    def __init__(self, kind: ir.Type, reference: str) -> None:
        self.type, self._reference = kind, reference

    def get_reference(self) -> str:
        return self._reference

    def __str__(self) -> str:
        return f"{self.type} {self._reference}"


class Builder(ir.IRBuilder):
    """It leaves out the instructions that would only give a value another name."""

    def extract_value(self, aggregate: ir.Value, index: Any, name: str = "") -> ir.Value:
        source = aggregate
        while isinstance(source, ir.InsertValue) and isinstance(index, int) and len(source.indices) == 1:
            if source.indices[0] == index:
                return source.value
            source = source.aggregate
        return super().extract_value(aggregate, index, name)

    def bitcast(self, value: ir.Value, kind: ir.Type, name: str = "") -> ir.Value:
        if isinstance(value.type, ir.PointerType) and isinstance(kind, ir.PointerType):  # to LLVM they have one type
            return Named(kind, value.get_reference())
        return super().bitcast(value, kind, name)

    def add_text(self, text: Any) -> None:
        self.block.instructions.insert(self._anchor, text)
        self._anchor += 1


Emit = Callable[[Builder, list[ir.Value]], ir.Value | None]


def _members(kind: ir.Type) -> Sequence[ir.Type] | None:
    if isinstance(kind, ir.ArrayType):
        return [kind.element] * int(kind.count)
    return kind.elements if isinstance(kind, ir.LiteralStructType) else None


def part_types(kind: ir.Type) -> list[ir.Type]:
    members = _members(kind)
    return [kind] if members is None else [part for member in members for part in part_types(member)]


def split(builder: Builder, value: ir.Value) -> list[str]:
    if (members := _members(value.type)) is None:
        return [value.get_reference()]
    return [part for index in range(len(members)) for part in split(builder, builder.extract_value(value, index))]


def join(builder: Builder, kind: ir.Type, parts: Iterator[str]) -> ir.Value:
    if (members := _members(kind)) is None:
        return Named(kind, next(parts))
    whole = Named(kind, "undef")
    for index, member in enumerate(members):
        whole = builder.insert_value(whole, join(builder, member, parts), index)
    return whole


class Recording(NamedTuple):
    """Its text has these fields: a prefix for its names, the block that it starts in, and its operands' parts."""

    text: str  # what goes into the entry block, the instructions, and each part of the result
    branches: bool
    declarations: Sequence[ir.Function]

    def replay(self, builder: Builder, prefix: str, operands: Iterable[str]) -> list[str]:
        """Returns the parts of its result. `prefix` must be new to the function."""
        block, module = builder.block, builder.module
        reserving, body, *result = self.text.format(prefix, block.get_reference(), *operands).split(_APART)
        for function in self.declarations:
            if function.name not in module.globals:
                module.scope.register(function.name)
                module.add_global(function)
        if reserving:
            block.parent.blocks[0].instructions.insert(0, reserving)
        if self.branches:
            following = builder.append_basic_block()
            builder.add_text(f"{body}\nbr label {following.get_reference()}")
            builder.position_at_end(following)
        elif body:
            builder.add_text(body)
        return result


def _without_unused(block: Sequence[Any], result: Parts) -> list[Any]:
    used, kept = set(result), []
    for each in reversed(block):
        if isinstance(each, _ACTING) or isinstance(each.type, ir.VoidType) or each.get_reference() in used:
            kept.append(each)
            used.update([operand.get_reference() for operand in each.operands])
    return kept[::-1]


def _write_in_place(metadata: Sequence[ir.MDValue]) -> None:
    """A number would mean another node in another module."""
    for node in metadata:
        text: list[str] = []
        node.descr(text)
        node.get_reference = functools.partial(str, "".join(text).strip())


def record(kinds: Sequence[ir.Type], emit: Emit, parameters: Sequence[ir.Argument] = ()) -> Recording | None:
    """What `emit` makes of operands of these types. `None` if that includes global data, such as an exception.

    It may use `parameters`, which every function that replays it must have.
    """
    module = ir.Module()
    function = ir.Function(module, ir.FunctionType(ir.VoidType(), ()), "recording")
    function.args = tuple(Named(each.type, f"%{each.name}") for each in parameters)
    reserving, first = function.append_basic_block(), function.append_basic_block()
    first.get_reference = lambda: f"{_OPEN}1{_CLOSE}"
    builder = Builder(first)
    fields = (f"{_OPEN}{number}{_CLOSE}" for number in range(2, 2**31))
    value = emit(builder, [join(builder, kind, fields) for kind in kinds])
    result = [] if value is None else split(builder, value)

    declarations = [each for each in module.global_values if each is not function]
    if not all(isinstance(each, ir.Function) and each.is_declaration for each in declarations):
        return None
    _write_in_place(module.metadata)
    others = sorted(function.blocks[2:], key=lambda block: block is builder.block)  # the one left open comes last
    body = first.instructions if others else _without_unused(first.instructions, result)
    for block in others:
        body += [f'"{_OPEN}0{_CLOSE}{block.name}":', *block.instructions]
    text = _APART.join(["\n".join(map(str, reserving.instructions)), "\n".join(map(str, body)), *result])
    for old, new in (("{", "{{"), ("}", "}}"), ('%"', '%"{0}'), (_OPEN, "{"), (_CLOSE, "}")):
        text = text.replace(old, new)
    return Recording(text, bool(others), declarations)
