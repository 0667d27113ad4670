"""Calls that Python makes after the system: spawns, despawns and components' methods.

A call is queued as the address of a JSON text in the machine code, which gives the form of its arguments, and then
their numbers.
"""

import functools
import inspect
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing.templates import AbstractTemplate, Signature
from numba.extending import lower_builtin, lower_cast, models, register_model

from ecs_physics.kernel.compiler.symbols import I64
from ecs_physics.schedule.compiled import rows
from ecs_physics.schedule.compiled.capturing import ShapeNumber, as_vector
from ecs_physics.schedule.compiled.compiler.functions import Kinds, bound, invoke
from ecs_physics.schedule.compiled.compiler.kinds import CALL, ENTITY, VECTOR, ViewType, describe, mistake
from ecs_physics.schedule.compiled.primitives import View, state_of
from ecs_physics.schedule.compiled.views import ShapeView, WorldView

Form = list[Any]


@dataclass
class Compiling:
    """What is known of the system that is being compiled."""

    site: int = 0  # of the line that is being lowered
    keywords: Sequence[str] = ()  # of the call on it
    classes: Sequence[type] = ()
    is_rule: bool = False
    arrays: frozenset[str] = frozenset()  # the names of their fields that are arrays
    shorthands: Mapping[str, property] = field(default_factory=dict)


COMPILING = Compiling()


class ClassType(types.Callable, types.Dummy):
    """The class of a view. Calling that of a component makes one to spawn or to add."""

    def __init__(self, cls: Any) -> None:
        self.cls = cls
        super().__init__(f"the class {cls._label}")

    @property
    def key(self) -> Any:
        return self.cls

    @property
    def mangling_args(self) -> Any:
        return f"Class{id(self.cls)}", ()

    def get_call_type(self, context: Any, arguments: Kinds, keywords: Mapping[str, Any]) -> Signature:
        real = COMPILING.classes[self.cls._number]
        given = bound(real.__name__, inspect.signature(real), arguments, keywords)
        names = [*list(given)[: len(arguments)], *keywords]
        kinds = (*arguments, *keywords.values())
        return Signature(NewType(self.cls._number, tuple(names), kinds), kinds, None, _taking(names))

    def get_call_signatures(self) -> Any:
        return (), True

    def get_impl_key(self, signature: Any) -> Any:
        return NewType


class NewType(types.Type):
    """A component that is yet to be made. Its value is its arguments."""

    def __init__(self, number: int, names: tuple[str, ...], kinds: tuple[types.Type, ...]) -> None:
        self.number, self.names, self.kinds = number, names, kinds
        super().__init__(f"a new {COMPILING.classes[number].__name__}")

    @property
    def key(self) -> Any:
        return self.name, self.number, self.names, self.kinds

    def unify(self, context: Any, other: types.Type) -> "NewType | None":
        """An argument's type may widen while a loop is being typed."""
        if not isinstance(other, NewType) or (other.number, other.names) != (self.number, self.names):
            return None
        kinds = tuple(map(context.unify_pairs, self.kinds, other.kinds))
        return None if None in kinds else NewType(self.number, self.names, kinds)


register_model(ClassType)(models.OpaqueModel)


@register_model(NewType)
class _NewModel(models.StructModel):
    def __init__(self, manager: Any, kind: NewType) -> None:
        super().__init__(manager, kind, [(f"argument{index}", each) for index, each in enumerate(kind.kinds)])


@lower_builtin(NewType, types.VarArg(types.Any))
def _new(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Sequence[ir.Value]) -> ir.Value:
    return cgutils.make_anonymous_struct(builder, arguments)


@lower_cast(NewType, NewType)
def _widen(context: Any, builder: ir.IRBuilder, source: NewType, target: NewType, value: ir.Value) -> ir.Value:
    given = zip(cgutils.unpack_tuple(builder, value, len(source.kinds)), source.kinds, target.kinds, strict=True)
    return cgutils.make_anonymous_struct(builder, [context.cast(builder, *each) for each in given])


def _taking(names: Sequence[str]) -> inspect.Signature:
    return inspect.Signature([inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in names])


def _id_of(component: View) -> int:
    return state_of(component).entities[component._slot].id


class _Encoder:
    def __init__(self, context: Any, builder: ir.IRBuilder) -> None:
        self._context, self._builder = context, builder
        self.words: list[ir.Value] = []

    def encode(self, kind: types.Type, value: ir.Value) -> Form:
        context, builder = self._context, self._builder
        if kind == types.none or isinstance(kind, types.StringLiteral):
            return ["constant", getattr(kind, "literal_value", None)]
        if kind == types.unicode_type:  # nothing can make one, so it lies in the machine code
            text = cgutils.create_struct_proxy(kind)(context, builder, value)
            self.words += [builder.ptrtoint(text.data, I64), text.length, builder.zext(text.kind, I64)]
            return ["text"]
        if isinstance(kind, ClassType):
            return ["class", kind.cls._number]
        if isinstance(kind, types.Float):
            return self._word(builder.bitcast(context.cast(builder, value, kind, types.float64), I64), "float")
        if isinstance(kind, types.Integer | types.Boolean | types.IntEnumMember):
            whole = context.cast(builder, value, kind, types.int64)
            return self._word(whole, "bool" if isinstance(kind, types.Boolean) else "int")
        if isinstance(kind, types.Optional):
            given, before = context.make_helper(builder, kind, value), len(self.words) + 1
            self.words.append(builder.zext(given.valid, I64))
            return ["optional", self.encode(kind.type, given.data), len(self.words) - before]
        if getattr(kind, "instance_class", None) is ShapeNumber:
            return self._word(builder.extract_value(value, 0), "named_shape")
        if isinstance(kind, types.BaseTuple):
            return ["tuple", *map(self.encode, kind, cgutils.unpack_tuple(builder, value, len(kind)))]
        if isinstance(kind, types.Array) and kind.ndim == 1:
            return self.encode(VECTOR, invoke(context, builder, as_vector, [kind], [value]))
        if isinstance(kind, NewType):
            forms = map(self.encode, kind.kinds, cgutils.unpack_tuple(builder, value, len(kind.kinds)))
            return ["new", kind.number, dict(zip(kind.names, forms, strict=True))]
        if kind == ENTITY or getattr(kind, "cls", None) is ShapeView:
            return self._word(builder.extract_value(value, 2), "entity" if kind == ENTITY else "shape")
        if isinstance(kind, ViewType) and hasattr(kind.cls, "_number"):
            return self._word(invoke(context, builder, _id_of, [kind], [value]), "component", kind.cls._number)
        raise mistake(f"{describe(kind)} cannot be handed on from a compiled system")

    def _word(self, word: ir.Value, *form: Any) -> Form:
        self.words.append(word)
        return list(form)


def emit_call(
    context: Any,
    builder: ir.IRBuilder,
    name: str,
    kinds: Kinds,
    values: Sequence[ir.Value],
    keywords: Sequence[str] = (),
) -> ir.Value:
    """The receiver comes first, and the keywords last."""
    if COMPILING.is_rule:
        raise mistake("a contact rule can change nothing but its contact; do this in a system")
    encoder, is_world = _Encoder(context, builder), kinds[0].cls is WorldView
    receiver = "world" if is_world else encoder.encode(kinds[0], values[0])
    forms = list(map(encoder.encode, kinds[1:], values[1:]))
    count = len(forms) - len(keywords)
    text = json.dumps([COMPILING.site, receiver, name, forms[:count], dict(zip(keywords, forms[count:], strict=True))])
    address = builder.ptrtoint(context.insert_const_string(builder.module, text), I64)
    call = builder.extract_value(values[0], 0)
    for kind, word in [(rows.CALL, address), *((rows.ARGUMENT, word) for word in encoder.words)]:
        invoke(context, builder, rows.queue, [CALL, types.int64, types.int64], [call, I64(kind), word])
    return context.get_dummy_value()


@functools.cache
def deferred_method(name: str, like: Any, receiver: ViewType) -> types.Type:
    whole = inspect.signature(like)
    parameters = whole.replace(parameters=list(whole.parameters.values())[1:])

    class _Typing(AbstractTemplate):
        key = object()
        prefer_literal = True  # a string has to be one

        def generic(self, arguments: tuple[types.Type, ...], keywords: Any) -> Any:
            bound(name, parameters, arguments, keywords)
            names = [*(f"_{index}" for index in range(len(arguments))), *keywords]
            return Signature(types.none, (*arguments, *keywords.values()), receiver, _taking(names))

    @lower_builtin(_Typing.key, types.VarArg(types.Any))
    def _call(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Sequence[ir.Value]) -> ir.Value:
        return emit_call(context, builder, name, signature.args, arguments, COMPILING.keywords)

    return types.BoundFunction(_Typing, receiver)
