"""What a piece of Python code does, without what it only says: comments, docstrings, line numbers and messages."""

import dis
import functools
import sys
from dataclasses import dataclass
from types import CodeType
from typing import Any

import xxhash

_RAISE, _EXTENDED, _GLOBAL = (dis.opmap[name] for name in ("RAISE_VARARGS", "EXTENDED_ARG", "LOAD_GLOBAL"))
_STORE_NAME = dis.opmap["STORE_NAME"]
_WITH_CONSTANT = frozenset(dis.hasconst)
_ENDS_STATEMENT = frozenset(
    code for name, code in dis.opmap.items() if name.startswith(("STORE_", "DELETE_", "POP_", "JUMP", "RETURN_"))
)
_PROSE = ("__doc__", "__firstlineno__")


@dataclass(frozen=True)
class Meaning:
    """Of a code object together with those nested in it."""

    digest: bytes
    globals: tuple[str, ...]  # that it loads, in order
    names: frozenset[str]  # of globals and of attributes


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
        elif operation == _RAISE or (operation == _STORE_NAME and code.co_names[argument] in _PROSE):
            del constants[statement:]
        if operation in _ENDS_STATEMENT:
            statement = len(constants)
    return instructions, constants, loaded


@functools.cache
def meaning_of(code: CodeType) -> Meaning:
    instructions, constants, loaded = _read(code)
    parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    digest = xxhash.xxh3_128(instructions + code.co_exceptiontable)
    digest.update(repr((sys.implementation.cache_tag, code.co_names, parameters, code.co_freevars)).encode())
    names = set(code.co_names)
    for constant in constants:
        if isinstance(constant, CodeType):
            inner = meaning_of(constant)
            digest.update(inner.digest)
            loaded += inner.globals
            names |= inner.names
        else:
            digest.update(_text(constant).encode() + b"\0")
    return Meaning(digest.digest(), tuple(dict.fromkeys(loaded)), frozenset(names))
