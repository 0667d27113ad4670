"""Direct kernels: those that CPython calls as it does its own built-in functions, in a tenth of the time of ctypes.

One keeps the GIL, so neither another thread nor Ctrl-C can split it. Its first parameter is a `Python`, which the
caller leaves out. A row is passed as its address, and an `Object` as it is. An array that is given for an `int` stands
for the address of its data. It returns an object, or 0 for `None`.

By custom `None` means that it has declined and changed nothing, and the caller then takes the long way, which has
all the checks and their messages.
"""

import ctypes
from collections.abc import Callable
from typing import Annotated, Any

from ecs_physics.kernel.atomics import call, peek
from ecs_physics.kernel.jit import FAILED, Kernel, kernel
from ecs_physics.kernel.layouts import Long
from ecs_physics.kernel.loading import load
from ecs_physics.kernel.objects import Object, Python, array_of, class_of, describe_interpreter
from ecs_physics.kernel.tables import Row, Span, at, scratch

_MOST_ARGUMENTS = 8
_FASTCALL = 0x80  # METH_FASTCALL
CONTENT = bytes.__basicsize__ - 1  # where a `bytes` keeps its content


class _Target(Row):
    python: Python
    entry: Long
    unboxed: Long  # a bit for each argument that goes in as an integer


class _Arguments(Row):
    items: Annotated[Span[Long], _MOST_ARGUMENTS]


class _MethodDefinition(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


_new_function = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)(
    ("PyCFunction_NewEx", ctypes.pythonapi)
)


@kernel
def enter(bound: int, arguments: int, count: int) -> int:
    """The C function behind them all. It is bound to a `_Target` in a `bytes`."""
    target, given = at(bound + CONTENT, _Target), scratch(_Arguments).items
    python = target.python
    for index in range(count):
        argument = peek(arguments + 8 * index)
        if target.unboxed >> index & 1:
            is_array = class_of(argument) == python.array_class
            argument = array_of(argument).data if is_array else call(python.PyLong_AsLongLong, argument)
        given[index] = argument
    result = call(target.entry, python, given[0], given[1], given[2], given[3], given[4], given[5], given[6], given[7])
    if result == FAILED:
        call(python.PyErr_SetNone, python.index_error)
    elif result:
        return result
    if call(python.PyErr_Occurred):
        return 0
    call(python.Py_IncRef, python.none)
    return python.none


class Direct(Kernel[...]):
    def __init__(self, function: Callable[..., Object]) -> None:
        super().__init__(function)
        self.call: Callable[..., Any] = self._first_call
        self._definition: _MethodDefinition | None = None

    @property
    def parameters(self) -> list[type]:
        return [int if kind == Object else kind for kind in super().parameters]

    def _first_call(self, *arguments: Any) -> Any:
        load([enter, self])
        if self._definition is None:
            self._definition = _MethodDefinition(self.function.__name__.encode(), enter.address, _FASTCALL)
        target = _Target.allocate()
        describe_interpreter(target.python)
        target.entry = self.address
        target.unboxed = sum(1 << index for index, kind in enumerate(super().parameters[1:]) if kind != Object)
        self.call = _new_function(ctypes.addressof(self._definition), bytes(target._memory), None)
        return self.call(*arguments)


def direct(function: Callable[..., Object]) -> Direct:
    return Direct(function)
