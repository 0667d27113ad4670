"""What a piece of Python code does, without what it only says: comments, docstrings, line numbers and messages."""

import dis
import functools
import itertools
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from types import CodeType
from typing import Any

import xxhash

_RAISE, _EXTENDED, _GLOBAL = (dis.opmap[name] for name in ("RAISE_VARARGS", "EXTENDED_ARG", "LOAD_GLOBAL"))
_STORE_NAME, _LOAD_NAME, _IMPORT = (dis.opmap[name] for name in ("STORE_NAME", "LOAD_NAME", "IMPORT_NAME"))
_WITH_CONSTANT = frozenset(dis.hasconst)
_ENDS_STATEMENT = frozenset(
    code for name, code in dis.opmap.items() if name.startswith(("STORE_", "DELETE_", "POP_", "JUMP", "RETURN_"))
)
_PROSE = ("__doc__", "__firstlineno__")
Import = tuple[str, tuple[str, ...] | None, int]
"""The module, the names taken from it, and the number of leading dots."""


@dataclass(frozen=True)
class Meaning:
    """Of a code object together with those nested in it."""

    digest: bytes
    globals: tuple[str, ...]  # that it loads, in order
    names: frozenset[str]  # of globals and of attributes, and strings that `getattr` could take
    imports: bool


def _text(constant: Any) -> str:
    """A set's own text would depend on the hash seed."""
    return repr(sorted(map(repr, constant))) if isinstance(constant, frozenset) else repr(constant)


def _read(code: CodeType) -> tuple[bytearray, list[Any], list[str]]:
    """Its instructions, the constants that they use in order, and the globals.

    `dis` does the same, but would add half a second to every start.
    """
    instructions, constants, loaded = bytearray(code.co_code), list[Any](), list[str]()
    statement = high = 0  # where the present statement starts among the constants; the upper bits of an argument
    for place, operation in enumerate(instructions[::2]):
        if not operation:  # room for the interpreter's caches
            continue
        argument = high | instructions[2 * place + 1]
        high = argument << 8 if operation == _EXTENDED else 0
        if operation in _WITH_CONSTANT:
            constants.append(code.co_consts[argument])
            instructions[2 * place + 1] = 0  # a docstring would shift its number
        elif operation == _GLOBAL:
            loaded.append(code.co_names[argument >> 1])
        elif operation == _LOAD_NAME and code.co_names[argument] != "__name__":  # which every class body reads
            loaded.append(code.co_names[argument])
        elif operation == _RAISE or (operation == _STORE_NAME and code.co_names[argument] in _PROSE):
            del constants[statement:]
        if operation in _ENDS_STATEMENT:
            statement = len(constants)
    return instructions, constants, loaded


def _nested(code: CodeType) -> list[CodeType]:
    return [constant for constant in code.co_consts if isinstance(constant, CodeType)]


def _steps(code: CodeType) -> list[dis.Instruction]:
    return [step for step in dis.get_instructions(code) if step.opcode != _EXTENDED]


def imports_in(code: CodeType) -> Iterator[Import]:
    steps = _steps(code)
    for place, step in enumerate(steps):
        if step.opcode == _IMPORT:
            yield step.argval, steps[place - 1].argval, steps[place - 2].argval
    for inner in _nested(code):
        yield from imports_in(inner)


@functools.cache
def bare_globals(code: CodeType) -> frozenset[str]:
    """Those that it uses other than before a dot, and so may hand to other code."""
    own = (
        step.argval
        for step, following in itertools.pairwise(_steps(code))
        if step.opcode in (_GLOBAL, _LOAD_NAME) and following.opname not in ("LOAD_ATTR", "LOAD_METHOD")
    )
    return frozenset(own).union(*map(bare_globals, _nested(code)))


def _words(constant: Any) -> Iterator[str]:
    if isinstance(constant, str):
        yield from constant.split(".")
    elif isinstance(constant, tuple | frozenset):
        for item in constant:
            yield from _words(item)


@functools.cache
def meaning_of(code: CodeType) -> Meaning:
    instructions, constants, loaded = _read(code)
    parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    digest = xxhash.xxh3_128(instructions + code.co_exceptiontable)
    digest.update(repr((sys.implementation.cache_tag, code.co_names, parameters, code.co_freevars)).encode())
    names = set(code.co_names)
    imports = _IMPORT in instructions[::2]
    for constant in constants:
        if isinstance(constant, CodeType):
            inner = meaning_of(constant)
            digest.update(inner.digest)
            loaded += inner.globals
            names |= inner.names
            imports |= inner.imports
        else:
            digest.update(_text(constant).encode() + b"\0")
            names.update(_words(constant))
    return Meaning(digest.digest(), tuple(dict.fromkeys(loaded)), frozenset(names), imports)
