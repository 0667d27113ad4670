"""Python's own objects, as direct kernels read and make them through CPython's and NumPy's C interfaces.

Reading runs no Python code and raises nothing. It knows plain numbers, tuples, lists and float64 arrays, and says no
to all else.
"""

import ctypes
import math
from typing import Annotated

import numpy as np
from numpy._core import _multiarray_umath  # type: ignore[attr-defined]

from ecs_physics.kernel.atomics import call, peek
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.layouts import Long
from ecs_physics.kernel.maths import Quat, Vec3
from ecs_physics.kernel.tables import Row, Span, at, fields_of, scratch

Object = Annotated[int, "object"]
"""An object's address. What a kernel is given is borrowed, and what it returns is a new reference."""
_HEAD = object.__basicsize__  # every object begins with a reference count, and then its class
_NEW_ARRAY = 93  # the place of `PyArray_New` in NumPy's table of functions
_WRITEABLE = 0x400  # NPY_ARRAY_WRITEABLE


class Python(Row):
    """Addresses: of C functions, and of objects that live as long as the interpreter."""

    PyBool_FromLong: Long
    PyBytes_FromStringAndSize: Long
    PyErr_Occurred: Long
    PyErr_SetNone: Long
    PyFloat_FromDouble: Long
    PyList_GetItem: Long
    PyList_Size: Long
    PyLong_AsLongLong: Long
    PyLong_AsLongLongAndOverflow: Long
    PyLong_FromLongLong: Long
    PyTuple_GetItem: Long
    PyTuple_New: Long
    PyTuple_SetItem: Long
    PyTuple_Size: Long
    Py_IncRef: Long
    new_array: Long
    none: Long
    true: Long
    false: Long
    index_error: Long
    float64: Long  # the dtype
    floats: Long  # NumPy's numbers for four dtypes, which differ from system to system
    longs: Long
    ints: Long
    flags: Long
    array_class: Long
    float_class: Long
    float64_class: Long
    int_class: Long
    list_class: Long
    tuple_class: Long


def describe_interpreter(python: Python) -> None:
    for name in fields_of(Python):
        if name.startswith("Py"):
            setattr(python, name, ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value)
    signature = ctypes.PYFUNCTYPE(ctypes.POINTER(ctypes.c_void_p), ctypes.py_object, ctypes.c_char_p)
    numpy_functions = signature(("PyCapsule_GetPointer", ctypes.pythonapi))(_multiarray_umath._ARRAY_API, None)
    python.new_array = numpy_functions[_NEW_ARRAY]
    python.none, python.true, python.false = id(None), id(True), id(False)
    python.index_error, python.float64 = id(IndexError), id(np.dtype(np.float64))
    python.array_class, python.float_class, python.float64_class = id(np.ndarray), id(float), id(np.float64)
    python.floats, python.longs, python.ints, python.flags = (np.dtype(each).num for each in ("f8", "i8", "i4", "?"))
    python.int_class, python.list_class, python.tuple_class = id(int), id(list), id(tuple)


class Numbers(Row):
    """A number, a vector or a quaternion on its way to or from a field."""

    items: Annotated[Span[float], 4]


class _Real(Row):
    value: float


class _Whole(Row):
    value: Long


class _Shape(Row):
    count: Long
    width: Long


class _Array(Row):
    """What follows the head of a `PyArrayObject`."""

    data: Long
    axes: int
    shape: Long
    strides: Long
    base: Long
    dtype: Long
    flags: int


@helper
def class_of(value: Object) -> Object:
    return peek(value + _HEAD - 8)


@helper
def array_of(value: Object) -> _Array:
    return at(value + _HEAD, _Array)


@helper
def as_whole(python: Python, value: Object, otherwise: int) -> int:
    if class_of(value) != python.int_class:
        return otherwise
    overflow = scratch(_Whole)
    overflow.value = 0
    whole = call(python.PyLong_AsLongLongAndOverflow, value, overflow)
    return otherwise if overflow.value else whole


@helper
def as_real(python: Python, value: Object) -> float:
    """NaN unless it is a plain number."""
    if class_of(value) == python.float_class or class_of(value) == python.float64_class:
        return at(value + _HEAD, _Real).value
    whole = as_whole(python, value, 2**62)
    return math.nan if whole == 2**62 else float(whole)


@helper
def _length(python: Python, value: Object) -> int:
    """Of a tuple or a list; else -1."""
    if class_of(value) == python.tuple_class:
        return call(python.PyTuple_Size, value)
    return call(python.PyList_Size, value) if class_of(value) == python.list_class else -1


@helper
def read_reals(python: Python, value: Object, count: int, low: float, high: float, numbers: Numbers) -> bool:
    """Whether it is a sequence of so many plain numbers, all in a range."""
    kind, array = class_of(value), array_of(value)
    if kind == python.array_class:
        if array.dtype != python.float64 or array.axes != 1 or peek(array.shape) != count:
            return False
    elif _length(python, value) != count:
        return False
    for index in range(count):
        if kind == python.array_class:
            number = at(array.data + index * peek(array.strides), _Real).value
        else:
            item = call(python.PyTuple_GetItem if kind == python.tuple_class else python.PyList_GetItem, value, index)
            number = as_real(python, item)
        if not low <= number <= high:
            return False
        numbers.items[index] = number
    return True


@helper
def vector_in(numbers: Numbers) -> Vec3:
    return Vec3(numbers.items[0], numbers.items[1], numbers.items[2])


@helper
def quaternion_in(numbers: Numbers) -> Quat:
    return Quat(vector_in(numbers), numbers.items[3])


@helper
def as_vector(python: Python, value: Object, limit: float) -> Vec3:
    """NaN unless it is three plain numbers within a limit."""
    numbers = scratch(Numbers)
    if read_reals(python, value, 3, -limit, limit, numbers):
        return vector_in(numbers)
    return Vec3(math.nan, math.nan, math.nan)


@helper
def count_of_rows(python: Python, value: Object, width: int) -> int:
    """Of a float64 array with two axes, or for a width of 1 with one. For anything else -1."""
    array = array_of(value)
    if class_of(value) != python.array_class or array.dtype != python.float64 or array.axes != 1 + int(width > 1):
        return -1
    return peek(array.shape) if width == 1 or peek(array.shape + 8) == width else -1


@helper
def real_in(rows: Object, row: int, column: int) -> float:
    array = array_of(rows)
    across = column * peek(array.strides + 8) if column else 0
    return at(array.data + row * peek(array.strides) + across, _Real).value


@helper
def new_flag(python: Python, flag: bool) -> Object:
    return call(python.PyBool_FromLong, int(flag))


@helper
def new_whole(python: Python, whole: int) -> Object:
    return call(python.PyLong_FromLongLong, whole)


@helper
def new_real(python: Python, real: float) -> Object:
    return call(python.PyFloat_FromDouble, real)


@helper
def new_rows(python: Python, count: int, width: int, dtype: int) -> Object:
    """A read-only array that is yet to be filled. With a width of 1 it has one axis."""
    shape = scratch(_Shape)
    shape.count, shape.width = count, width
    made = call(python.new_array, python.array_class, 1 + int(width > 1), shape, dtype, 0, 0, 0, 0, 0)
    if made:
        array_of(made).flags &= ~_WRITEABLE
    return made


@helper
def new_array(python: Python, numbers: Numbers, count: int) -> Object:
    made = new_rows(python, count, 1, python.floats)
    for index in range(count if made else 0):
        at(array_of(made).data, Numbers).items[index] = numbers.items[index]
    return made


@helper
def _new_array_of(python: Python, first: Vec3, last: float, count: int) -> Object:
    numbers = scratch(Numbers)
    numbers.items[0], numbers.items[1], numbers.items[2] = first.x, first.y, first.z
    numbers.items[3] = last
    return new_array(python, numbers, count)


@helper
def new_vector(python: Python, vector: Vec3) -> Object:
    return _new_array_of(python, vector, 0.0, 3)


@helper
def new_quaternion(python: Python, rotation: Quat) -> Object:
    return _new_array_of(python, rotation.vector, rotation.w, 4)


@helper
def new_tuple(python: Python, items: tuple[Object, ...]) -> Object:
    """It takes over the references. If memory ran out, the error that is set makes the call fail."""
    made = call(python.PyTuple_New, len(items))
    for index in range(len(items) if made else 0):
        call(python.PyTuple_SetItem, made, index, items[index])
    return made if not call(python.PyErr_Occurred) else 0
