"""Makes a function's variables behave as Python's do, where Numba's would not.

Reading one that was never assigned raises, and one that holds a field's array holds a copy.
"""

import functools
from collections.abc import Iterator
from typing import Any

from numba.core import ir, types

from ecs_physics.schedule.compiled.compiler.functions import make_callable, route

_INDEXING = "getitem", "static_getitem"
_LARGEST_COPY = 64  # numbers; a longer tuple is slow to compile


def calling(scope: Any, function: Any, arguments: list[Any], result: Any, where: Any) -> list[Any]:
    callee = scope.make_temp(where)
    named = ir.Assign(ir.Global(function.__name__, function, where), callee, where)
    return [named, ir.Assign(ir.Expr.call(callee, arguments, (), where), result, where)]


def _assigned_by(statement: Any) -> set[str]:
    return {statement.target.name} if isinstance(statement, ir.Assign) and not statement.target.is_temp else set()


def _reads(statement: Any) -> set[str]:
    read = statement.value if isinstance(statement, ir.Assign) else statement
    found = [read] if isinstance(read, ir.Var) else read.list_vars() if isinstance(read, ir.Inst) else []
    return {each.name for each in found if not each.is_temp}


def _doubtful_reads(blocks: dict[int, Any]) -> Iterator[tuple[Any, str]]:
    """Each statement that reads a variable which some way to it has not assigned."""
    own = {label: set().union(*map(_assigned_by, block.body)) for label, block in blocks.items()}
    certain, waiting = {min(blocks): set[str]()}, [min(blocks)]
    while waiting:
        label = waiting.pop()
        leaving = certain[label] | own[label]
        for target in blocks[label].terminator.get_targets():
            if target not in certain or not certain[target] <= leaving:
                certain[target] = certain.get(target, leaving) & leaving
                waiting.append(target)
    for label, assigned in certain.items():
        for statement in blocks[label].body:
            yield from ((statement, name) for name in sorted(_reads(statement) - assigned))
            assigned = assigned | _assigned_by(statement)


@functools.cache
def _requiring(name: str) -> Any:
    cause = f"it read {name!r} before assigning it"

    def require(assigned: bool) -> None:
        if not assigned:
            raise UnboundLocalError(cause)

    make_callable(require)
    return require


def check_assignments(blocks: dict[int, Any]) -> None:
    """Give each doubtful variable a flag, and test that before it is read."""
    doubtful, entry = list(_doubtful_reads(blocks)), blocks[min(blocks)]
    flags = {name: entry.scope.redefine(f"{name} is set", entry.loc) for _, name in doubtful}
    for block in blocks.values():
        body = [ir.Assign(ir.Const(False, block.loc), flag, block.loc) for flag in flags.values() if block is entry]
        for statement in block.body:
            where = statement.loc
            for name in (name for each, name in doubtful if each is statement):
                body += calling(block.scope, _requiring(name), [flags[name]], block.scope.make_temp(where), where)
            body.append(statement)
            for name in _assigned_by(statement) & flags.keys():
                body.append(ir.Assign(ir.Const(True, where), flags[name], where))
        block.body = body


def kept(value: Any) -> Any:
    raise NotImplementedError


def _itself(value: Any) -> Any:
    return value


@functools.cache
def _copier(shape: tuple[int, ...]) -> Any:
    def spelt(start: str, rest: tuple[int, ...]) -> str:
        return f"({''.join(spelt(f'{start}[{k}]', rest[1:]) + ',' for k in range(rest[0]))})" if rest else start

    return eval(f"lambda array: {spelt('array', shape)}")


def _keeper(kind: types.Type) -> Any:
    array = getattr(getattr(kind, "cls", None), "_array", None)
    is_copied = array is not None and array.itemsize <= _LARGEST_COPY * array.base.itemsize
    return _copier(array.shape) if array is not None and is_copied else _itself, (kind,)


route(kept, _keeper)


def copy_arrays(block: Any, names: frozenset[str]) -> None:
    """Where a variable, a tuple or a branch's result is given a field with one of these names, or a row of one."""
    arrays, body = set[str](), list[Any]()

    def copied(given: Any) -> Any:
        if given.name not in arrays:
            return given
        copy = block.scope.make_temp(given.loc)
        body.extend(calling(block.scope, kept, [given], copy, given.loc))
        return copy

    for statement in block.body:
        value: Any = statement.value if isinstance(statement, ir.Assign) else None
        operation = None if isinstance(value, ir.Var) else getattr(value, "op", None)
        if isinstance(value, ir.Var) and (not statement.target.is_temp or statement.target.name.startswith("$phi")):
            statement.value = copied(value)
        elif operation == "build_tuple":
            value.items = list(map(copied, value.items))
        elif (operation == "getattr" and value.attr in names) or (
            operation in _INDEXING and value.value.name in arrays
        ):
            arrays.add(statement.target.name)
        body.append(statement)
    block.body = body
