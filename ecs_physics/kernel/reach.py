"""A kernel's cache key: a digest of all that it reaches, in whatever package that lies.

That is the code of each function that it may call, the value of each global that those name, the layout of each
field that they name, and the compiler. Where a thing is defined does not count.
"""

import dataclasses
import functools
import importlib.util
import inspect
import pkgutil
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
import xxhash

from ecs_physics.kernel import compiler, host
from ecs_physics.kernel.bytecode import meaning_of
from ecs_physics.kernel.decorators import FORMULAS, HELPERS, INLINED
from ecs_physics.kernel.layouts import Layout, NumbersLayout
from ecs_physics.kernel.tables import RowClass, RowLayout, layout_of
from ecs_physics.kernel.values import Value, assemble, flatten, float_count

_SETTLED = sys.stdlib_module_names | {"numpy"}  # a name says all about their functions
_GENERATED = ("__init__", "__repr__", "__eq__")  # from a dataclass's fields
_USED_BY_THE_COMPILER = Value, assemble, flatten, inspect.unwrap(float_count)
_READ_BY_THE_COMPILER = frozenset(("address", "capacity", "index", "rows", "value"))  # fields of tables and of words


@dataclasses.dataclass
class _Node:
    """A function or a class."""

    text: str = ""
    links: list[Any] = dataclasses.field(default_factory=list)  # the functions and classes that the text refers to
    names: frozenset[str] = frozenset()

    def describe(self, value: Any) -> str:
        value = getattr(value, "__wrapped__", value) if hasattr(value, "cache_info") else value
        if isinstance(value, FunctionType | type) and not _is_settled(value):
            self.links.append(value)
            return "@"
        if isinstance(value, ModuleType):
            return str([f"{name}={self.describe(member)}" for name, member in _members(value, self.names)])
        if isinstance(value, property):
            return self.describe(value.fget)
        if isinstance(value, staticmethod | classmethod):
            return self.describe(value.__func__)
        if isinstance(value, Value):
            return self.describe((type(value), flatten(value)))
        if isinstance(value, tuple | list | dict):
            items = value.items() if isinstance(value, dict) else value
            return f"{type(value).__name__}({','.join(map(self.describe, items))})"
        if isinstance(value, np.ndarray):
            return f"{value.dtype}{value.shape}{xxhash.xxh3_128_hexdigest(value.tobytes())}"
        if callable(value) and hasattr(value, "__name__"):
            return f"{getattr(value, '__module__', '')}.{value.__name__}"
        return self.describe((type(value), vars(value))) if hasattr(value, "__dict__") else repr(value)


def _is_settled(value: FunctionType | type) -> bool:
    home = value.__globals__.get("__name__", "") if isinstance(value, FunctionType) else value.__module__
    return home.partition(".")[0] in _SETTLED


def _members(module: ModuleType, names: Collection[str], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Those that code with these names may use, also through submodules."""
    for name in sorted(name for name in names if name in vars(module)):
        member = vars(module)[name]
        if isinstance(member, ModuleType):
            yield from _members(member, set(names) - {name}, f"{prefix}{name}.")
        else:
            yield prefix + name, member


def _function_node(function: FunctionType) -> _Node:
    meaning = meaning_of(function.__code__)
    node = _Node(names=meaning.names)
    used = {name: function.__globals__[name] for name in meaning.globals if name in function.__globals__}
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    kind = function in FORMULAS, function in HELPERS, function in INLINED
    around = node.describe((used, cells, function.__defaults__, function.__kwdefaults__, kind))
    node.text = f"{function.__name__} {meaning.digest.hex()} {around}"
    return node


def _class_node(cls: type) -> _Node:
    node, is_record = _Node(), dataclasses.is_dataclass(cls)
    fields = [(field.name, field.type) for field in dataclasses.fields(cls)] if is_record else []
    members = {
        name: member
        for name, member in vars(cls).items()
        if (isinstance(member, FunctionType) or not name.startswith("__"))
        and not (is_record and (name in _GENERATED or name in dict(fields)))
    }
    node.text = node.describe((cls.__name__, cls.__bases__, fields, members))
    return node


@functools.cache
def _node_of(thing: Any) -> _Node:
    if isinstance(thing, RowClass):
        return _Node("row")  # its layout is described last, once all the names are known
    return _class_node(thing) if isinstance(thing, type) else _function_node(thing)


def _layout_text(layout: Layout, names: Collection[str], values: list[Any]) -> str:
    """Only the fields among `names` count. The value types that they hold are added to `values`."""
    text = f"{type(layout).__name__} {layout.dtype.itemsize} {layout.alignment}"
    if isinstance(layout, NumbersLayout):
        values += [layout.value_class] if layout.value_class else []
        return f"{text} {layout.label}"
    if isinstance(layout, RowLayout):
        for name, (part, offset) in layout.fields.items():
            if name in names:
                text += f" {name}@{offset}({_layout_text(part, names, values)})"
    item = getattr(layout, "item", None)
    return f"{text} of ({_layout_text(item, names, values)})" if item else text


@functools.cache
def _compiler_digest() -> bytes:
    """From its compiled modules, which are not run: that would import Numba."""
    digests = []
    for module in sorted(module.name for module in pkgutil.iter_modules(compiler.__path__, f"{compiler.__name__}.")):
        spec: Any = importlib.util.find_spec(module)
        digests.append(meaning_of(spec.loader.get_code(module)).digest)
    return b"".join(digests)


def key_of(function: Callable[..., Any], parameters: Sequence[type]) -> str:
    digest = xxhash.xxh3_128(host.FINGERPRINT.encode() + _compiler_digest())
    numbers: dict[Any, int] = {}
    names = set(_READ_BY_THE_COMPILER)

    def visit(*roots: Any) -> None:
        """Each thing is numbered when first met, so that the digest also says who refers to whom."""
        waiting = [_Node(links=list(roots))]
        for node in waiting:
            for link in node.links:
                if link not in numbers:
                    numbers[link] = len(numbers)
                    waiting.append(_node_of(link))
            digest.update(f"{node.text} {[numbers[link] for link in node.links]}\n".encode())
            names.update(node.names)

    rows = [kind for kind in parameters if isinstance(kind, RowClass)]
    digest.update(repr(["row" if kind in rows else kind.__name__ for kind in parameters]).encode())
    visit(function, *rows, *_USED_BY_THE_COMPILER)
    values: list[Any] = []
    for row in [thing for thing in numbers if isinstance(thing, RowClass)]:
        digest.update(_layout_text(layout_of(row), names, values).encode())
    visit(*values)
    return digest.hexdigest()
