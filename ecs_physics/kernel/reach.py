"""A kernel's cache key: a digest of all that it reaches, in whatever package that lies.

That is the code of each function that it may call, the value of each global that those name, the layout of each
field that they name, and the compiler. Where a thing is defined does not count. A formula runs as Python while it is
traced, so any kind of object may be reached.
"""

import contextlib
import dataclasses
import enum
import functools
import importlib.util
import inspect
import os
import pkgutil
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from types import FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np
import xxhash

from ecs_physics.kernel import compiler, host
from ecs_physics.kernel.bytecode import bare_globals, imports_in, meaning_of
from ecs_physics.kernel.decorators import FORMULAS, HELPERS, INLINED
from ecs_physics.kernel.layouts import Layout, NumbersLayout
from ecs_physics.kernel.tables import Row, RowClass, RowLayout, layout_of
from ecs_physics.kernel.values import Value, assemble, flatten, float_count

_STANDARD_LIBRARY = os.path.dirname(getattr(inspect, "__file__", ""))
_JIT = "ecs_physics.kernel.jit"  # counts as part of the compiler: it says how an entry point is named and how it fails
_UNCALLED = ("__repr__", "_abc_impl")
_USED_BY_THE_COMPILER = Value, assemble, flatten, inspect.unwrap(float_count)
_READ_BY_THE_COMPILER = frozenset(("address", "capacity", "index", "rows", "value"))  # fields of tables and of words
_PLAIN = frozenset((type(None), bool, int, float, complex, str, bytes))
_Open = RowClass | ModuleType
"""Any code that gets hold of one may look inside, so what counts of it is known only once all the names are."""


@dataclasses.dataclass
class _Node:
    """A function or a class."""

    text: str = ""
    links: list[Any] = dataclasses.field(default_factory=list)  # what the text refers to by "@"
    names: frozenset[str] = frozenset()
    _seen: dict[int, tuple[int, Any]] = dataclasses.field(default_factory=dict)  # objects may form cycles

    def describe(self, value: Any) -> str:
        if type(value) in _PLAIN:
            return repr(value)
        if isinstance(value, FunctionType | type | ModuleType) and not _is_settled(value):
            self.links.append(value)
            return "@"
        if type(value) not in (tuple, frozenset):  # whether equal constants are one object is up to the interpreter
            if id(value) in self._seen:
                return f"^{self._seen[id(value)][0]}"
            self._seen[id(value)] = len(self._seen), value  # kept, so that its id is not used again
        return self._spell_out(value)

    def _spell_out(self, value: Any) -> str:
        kind = type(value)
        if kind in (tuple, list, dict):
            return f"{kind.__name__}({','.join(map(self.describe, value.items() if kind is dict else value))})"
        if kind in (set, frozenset):  # their order depends on the hash seed
            return kind.__name__ + self.describe(sorted(value, key=repr))
        if isinstance(value, type):
            return f"{value.__module__}.{value.__name__}"
        if isinstance(value, ModuleType):
            return value.__name__ + self.describe(dict(_members(value, self.names)))
        if kind is np.ndarray and not value.dtype.hasobject:
            return f"{value.dtype}{value.shape}{xxhash.xxh3_128_hexdigest(value.tobytes())}"
        return self.describe(_parts_of(value))


def _parts_of(value: Any) -> Any:
    """What decides how an object behaves."""
    if isinstance(value, Value):
        return type(value), flatten(value)
    if isinstance(value, property):
        return value.fget
    if isinstance(value, functools.cached_property):
        return value.func
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    if isinstance(value, staticmethod | classmethod):
        return type(value), value.__func__
    if isinstance(value, enum.Enum):
        return type(value), value.name, value.value
    if isinstance(value, MappingProxyType):
        return dict(value)
    if callable(value) and hasattr(value, "__wrapped__"):  # by `functools`, or by Numba with its options
        own = None if _is_settled(type(value)) else (type(value), vars(value))
        return value.__wrapped__, getattr(value, "targetoptions", None), getattr(value, "registry", None), own
    if isinstance(value, FunctionType):
        return f"{value.__module__}.{value.__qualname__}"
    try:
        recipe = value.__reduce_ex__(4)  # as for pickle, so that slots, partials and containers show what they hold
    except Exception:  # a class may refuse in any way
        return (type(value), vars(value)) if hasattr(value, "__dict__") else repr(value)
    if isinstance(recipe, str):
        return getattr(value, "__module__", ""), recipe
    return [list(part) if isinstance(part, Iterator) else part for part in recipe]


def _is_settled(value: FunctionType | type | ModuleType) -> bool:
    """Whether it is from a library that nobody edits, so that its name says all."""
    if isinstance(value, FunctionType):
        home = value.__globals__
    else:
        home = getattr(sys.modules.get(value.__module__) if isinstance(value, type) else value, "__dict__", {})
    package = home.get("__name__", "").partition(".")[0]
    if package in sys.stdlib_module_names:  # but a game may have a `wave.py` of its own
        file = home.get("__file__") or ""
        return not file.endswith(".py") or file.startswith(_STANDARD_LIBRARY)
    return package in ("llvmlite", "numba", "numpy") or home.get("__name__") == _JIT


def _members(module: ModuleType, names: Collection[str]) -> Iterator[tuple[str, Any]]:
    """Those that code with these names may use. A library's submodules come and go, so their names must do."""
    settled = _is_settled(module)
    for name in sorted(vars(module).keys() & (names if settled else {*names, "__getattr__"})):
        if not (settled and isinstance(vars(module)[name], ModuleType)):
            yield name, vars(module)[name]


def _imported_by(function: FunctionType) -> Iterator[ModuleType]:
    """A formula runs as Python, so it may import in its body."""
    for module, names, level in imports_in(function.__code__):
        with contextlib.suppress(ImportError):
            yield __import__(module, function.__globals__, None, names or (), level)


def _function_node(function: FunctionType) -> _Node:
    meaning = meaning_of(function.__code__)
    node = _Node(names=meaning.names)
    used = {name: function.__globals__[name] for name in meaning.globals if name in function.__globals__}
    for name, value in used.items():
        if isinstance(value, ModuleType) and not _is_settled(value) and name not in bare_globals(function.__code__):
            used[name] = dict(_members(value, meaning.names))  # no other code gets hold of it
    imported = list(_imported_by(function)) if meaning.imports else []
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    kind = function in FORMULAS, function in HELPERS, function in INLINED
    around = used, imported, cells, function.__defaults__, function.__kwdefaults__, vars(function), kind
    node.text = f"{function.__name__} {meaning.digest.hex()} {node.describe(around)}"
    return node


def _class_node(cls: type) -> _Node:
    node = _Node()
    fields = {field.name: field.type for field in dataclasses.fields(cls)} if dataclasses.is_dataclass(cls) else {}
    members = {
        name: member
        for name, member in sorted(vars(cls).items())
        if (callable(member) or not name.startswith("__")) and name not in _UNCALLED and name not in fields
    }
    node.text = node.describe((cls.__name__, type(cls), cls.__bases__, fields, members))
    return node


def _new_node(thing: Any) -> _Node:
    if isinstance(thing, _Open):
        return _Node("open")
    return _class_node(thing) if isinstance(thing, type) else _function_node(thing)


_kept_node = functools.cache(_new_node)


def _constants(row: RowClass, names: frozenset[str]) -> dict[str, Any]:
    """What a formula can use of a row class itself. Fields and methods need an instance, which it never gets."""
    classes = [cls for cls in reversed(row.__mro__) if cls not in Row.__mro__]
    members = {name: vars(cls)[name] for cls in classes for name in sorted(vars(cls).keys() & names)}
    return {
        name: member
        for name, member in members.items()
        if isinstance(member, staticmethod | classmethod) or not (hasattr(member, "__get__") or name.startswith("__"))
    }


def _open_node(things: Sequence[Any], names: frozenset[str]) -> _Node:
    """All that code with these names can see of some rows and modules."""
    node = _Node(names=names)
    for thing in things:
        if isinstance(thing, ModuleType):
            node.text += node.describe(dict(_members(thing, names)))
        else:
            node.text += _layout_text(layout_of(thing), names, node.links) + node.describe(_constants(thing, names))
    return node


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
def package_digest(package: ModuleType, *others: str) -> bytes:
    """From its compiled modules, which are not run: that would import Numba."""
    digests = []
    modules = sorted(module.name for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."))
    for module in (*modules, *others):
        spec: Any = importlib.util.find_spec(module)
        digests.append(meaning_of(spec.loader.get_code(module)).digest)
    return b"".join(digests)


def key_of(function: Callable[..., Any], parameters: Sequence[type], *, afresh: bool = False) -> str:
    """Each function is looked at once in a process, as it is compiled once, unless this is asked `afresh`."""
    node_of = _new_node if afresh else _kept_node
    digest = xxhash.xxh3_128(host.FINGERPRINT.encode() + package_digest(compiler, _JIT))
    numbers: dict[Any, int] = {}
    names = set(_READ_BY_THE_COMPILER)

    def visit(root: _Node) -> None:
        """Each thing is numbered when first met, so that the digest also says who refers to whom."""
        waiting = [root]
        for node in waiting:
            for link in node.links:
                if link not in numbers:
                    numbers[link] = len(numbers)
                    waiting.append(node_of(link))
            digest.update(f"{node.text} {[numbers[link] for link in node.links]}\n".encode())
            names.update(node.names)

    rows = [kind for kind in parameters if isinstance(kind, RowClass)]
    signature = repr(["row" if kind in rows else kind.__name__ for kind in parameters])
    visit(_Node(signature, [function, *rows, *_USED_BY_THE_COMPILER]))
    described = None
    while (known := ([thing for thing in numbers if isinstance(thing, _Open)], frozenset(names))) != described:
        visit(_open_node(*known))  # which may lead to more code, with more names
        described = known
    return digest.hexdigest()
