"""From Numba's typed IR to LLVM's. Numba lowers each form of statement once, and the rest are repeats of that.

Variables stay in SSA form, as their parts, where Numba would keep each in memory and leave LLVM to take it out again.
"""

import functools
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

from llvmlite import ir as llvm
from numba.core import cgutils, ir, lowering, types

from ecs_physics.kernel.compiler import ranges
from ecs_physics.kernel.compiler.formulas import TracedType
from ecs_physics.kernel.compiler.inference import Remembering, is_fixed
from ecs_physics.kernel.compiler.memory import Reference
from ecs_physics.kernel.compiler.recording import Builder, Parts, Recording, join, part_types, record, split
from ecs_physics.kernel.compiler.ssa import in_flow_order

_NULL = "zeroinitializer"
_NOTHING = ("null",)  # the parts of a function, a class or a module: their types say all
_recordings: dict[Any, tuple[Recording | None, list[Any], Any]] = {}  # the last keeps alive the types in the key


def _form(fields: Any, variables: dict[str, int]) -> Any:
    """A statement's fields, with numbers in place of its variables."""
    if type(fields) is ir.Var:
        return variables.setdefault(fields.name, len(variables)), ir.Var
    if isinstance(fields, list | tuple):
        return tuple([_form(each, variables) for each in fields])
    return repr(fields) if isinstance(fields, slice) else fields


class Lower(lowering.Lower):
    """Nothing is counted by reference here, so no variable needs a `del`."""

    module: llvm.Module

    def init(self) -> None:
        self._types = self.fndesc.typemap
        self._parts: dict[str, Parts] = {}
        self._phis: dict[int, list[tuple[ir.Assign, list[list[str]]]]] = {}  # each with the sources of each part
        self._replays = 0

    def setup_function(self, description: Any) -> None:
        super().setup_function(description)
        self.builder = Builder(self.entry_block)
        self.call_conv.init_call_helper(self.builder)

    def _llvm_type(self, name: str) -> llvm.Type:
        return self.context.get_value_type(self._types[name])

    def loadvar(self, name: str) -> llvm.Value:
        return join(self.builder, self._llvm_type(name), iter(self._parts[name]))

    def storevar(self, value: llvm.Value, name: str, argidx: int | None = None) -> None:
        self._parts[name] = split(self.builder, value)

    def lower_binop(self, kind: types.Type, expression: ir.Expr, operation: Any) -> llvm.Value:
        """Numba's first looks for special forms for constant operands, which nothing here has marked."""
        typing, signature = Remembering(self.context.typing_context), self.fndesc.calltypes[expression]
        function = typing.resolve_value_type(operation)
        apply = self.context.get_function(function, typing.resolve_function_type(function, signature.args, {}))
        operands = tuple(map(self._cast_var, (expression.lhs, expression.rhs), signature.args))
        return self.context.cast(self.builder, apply(self.builder, operands), signature.return_type, kind)

    def lower_expr(self, kind: types.Type, expression: ir.Expr) -> llvm.Value:
        if expression.op == "call" and kind is types.range_state64_type and self._calls(expression, range):
            arguments = [self._cast_var(each, types.int64) for each in expression.args]
            if len(arguments) == 3 and not getattr(self._types[expression.args[2].name], "literal_value", 0):
                with cgutils.if_unlikely(self.builder, cgutils.is_null(self.builder, arguments[2])):
                    self.return_exception(ValueError)
            return ranges.make_range(self.builder, arguments)
        if expression.op == "getiter" and self._types[expression.value.name] is types.range_state64_type:
            return ranges.begin(self.builder, self.loadvar(expression.value.name))
        if expression.op == "iternext" and self._types[expression.value.name] is types.range_iter64_type:
            return ranges.advance(self.builder, self.loadvar(expression.value.name))
        return super().lower_expr(kind, expression)

    def _calls(self, call: ir.Expr, function: Any) -> bool:
        return getattr(self._types[call.func.name], "typing_key", None) is function and call.vararg is None

    def lower_function_body(self) -> llvm.Block:
        self.blkmap = {label: self.function.append_basic_block(f"B{label}") for label in self.blocks}
        self.pre_lower()
        entry, order = self.builder.block, in_flow_order(self.func_ir.blocks)
        for label in order:
            self._declare_phis(label)
        for label in order:
            self.builder.position_at_end(self.blkmap[label])
            *statements, last = self.blocks[label].body
            for statement in statements[len(self._phis[label]) :]:
                self.loc = statement.loc
                self._lower(statement)
            self._leave(label, last)
        for label in order:
            self._write_phis(label)
        return entry

    def _declare_phis(self, label: int) -> None:
        self._phis[label] = []
        for statement in self.blocks[label].body:
            if not (type(statement) is ir.Assign and type(statement.value) is ir.Expr and statement.value.op == "phi"):
                break
            name = statement.target.name
            count = len(part_types(self._llvm_type(name)))
            self._parts[name] = [f"%phi.{len(self._parts)}.{index}" for index in range(count)]
            self._phis[label].append((statement, [[] for _ in range(count)]))

    def _leave(self, label: int, last: ir.Stmt) -> None:
        """End a block, and hand its values to the phis that follow."""
        handed: list[tuple[list[str], str]] = []
        for target in last.get_targets():
            for phi, sources in self._phis[target]:
                given = phi.value.incoming_values[phi.value.incoming_blocks.index(label)]
                parts = [_NULL] * len(sources) if given is ir.UNDEFINED else self._cast(given, phi.target)
                handed += zip(sources, parts, strict=True)
        self.loc = last.loc
        if type(last) is ir.Jump:
            self.builder.branch(self.blkmap[last.target])
        elif type(last) is ir.Branch and self._types[last.cond.name] is types.boolean:
            self.builder.cbranch(self.loadvar(last.cond.name), self.blkmap[last.truebr], self.blkmap[last.falsebr])
        else:
            self.lower_inst(last)
        for sources_of_part, part in handed:
            sources_of_part.append(f"[{part}, {self.builder.block.get_reference()}]")

    def _write_phis(self, label: int) -> None:
        for phi, sources in self._phis[label]:
            name = phi.target.name
            for part, kind, each in zip(self._parts[name], part_types(self._llvm_type(name)), sources, strict=True):
                self.blkmap[label].instructions.insert(0, f"{part} = phi {kind} {', '.join(each)}")

    def _cast(self, source: ir.Var, target: ir.Var) -> Parts:
        kind = self._types[target.name]
        if self._types[source.name] is kind:
            return self._parts[source.name]
        return self._repeat("cast", [source], kind, lambda: self._cast_var(source, kind))

    def _lower(self, statement: ir.Stmt) -> None:
        if type(statement) is ir.Assign:
            self._parts[statement.target.name] = self._evaluate(statement)
        elif type(statement) in (ir.SetAttr, ir.SetItem) and type(self._types[statement.target.name]) is Reference:
            fields = [value for name, value in vars(statement).items() if name != "loc"]
            self._repeat(type(statement), fields, None, lambda: self._store(statement))
        else:
            self.lower_inst(statement)

    def _store(self, statement: ir.Stmt) -> None:
        self.lower_inst(statement)  # which returns whatever the implementation does

    def _evaluate(self, statement: ir.Assign) -> Parts:
        value, kind = statement.value, self._types[statement.target.name]
        if type(value) is ir.Var:
            return self._cast(value, statement.target)
        if type(value) is ir.Global and isinstance(kind, types.Function):
            return _NOTHING
        emit = functools.partial(self.lower_assign, kind, statement)
        if type(value) is ir.Expr and self._follows_from_types(value):
            return self._repeat(value.op, list(value._kws.values()), kind, emit)
        return split(self.builder, emit())

    def _follows_from_types(self, expression: ir.Expr) -> bool:
        if expression.op == "call":
            return is_fixed(self._types[expression.func.name])
        return expression.op != "getattr" or isinstance(self._types[expression.value.name], Reference | TracedType)

    def _repeat(self, operation: Any, fields: Sequence[Any], kind: Any, emit: Callable[[], Any]) -> Parts:
        """`kind` is the type of what `emit` returns."""
        names: dict[str, int] = {}
        form = _form(fields, names)
        kinds = [self._types[name] for name in names]
        key = operation, form, id(kind), *map(id, kinds)  # Numba's types are interned, and slow to hash
        if key not in _recordings:
            _recordings[key] = *self._record(list(names), emit), (kind, kinds)
        recording, libraries, _ = _recordings[key]
        if recording is None:
            return () if (value := emit()) is None else split(self.builder, value)
        if libraries:
            self.context.add_linking_libs(libraries)
        self._replays += 1
        operands = [part for name in names for part in self._parts[name]]
        return recording.replay(self.builder, f"r{self._replays}", operands)

    def _record(self, names: list[str], emit: Callable[[], Any]) -> tuple[Recording | None, list[Any]]:
        """Also the libraries that it calls."""
        libraries: list[Any] = []
        own = self.builder, self.module

        def rehearse(builder: Builder, operands: list[llvm.Value]) -> Any:
            self.builder, self.module = builder, builder.module
            self.loadvar = dict(zip(names, operands, strict=True)).__getitem__  # type: ignore[method-assign,assignment]
            try:
                with self.context.push_code_library(SimpleNamespace(add_linking_library=libraries.append)):
                    return emit()
            finally:
                self.builder, self.module = own
                del self.loadvar

        return record([self._llvm_type(name) for name in names], rehearse, self.function.args[:2]), libraries
