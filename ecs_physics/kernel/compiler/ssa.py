"""Puts Numba's IR into SSA form, in one sweep. Numba's own pass goes through a function twice for each variable."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from numba.core import ir

Blocks = Mapping[int, ir.Block]
Versions = dict[str, ir.Var]


def in_flow_order(blocks: Blocks) -> list[int]:
    """Reverse postorder: only a loop's back edge leads to an earlier block."""
    finished, seen = [], {min(blocks)}
    path = [(min(blocks), blocks[min(blocks)].terminator.get_targets())]
    while path:
        _, targets = path[-1]
        if not targets:
            finished.append(path.pop()[0])
        elif (target := targets.pop()) not in seen:
            seen.add(target)
            path.append((target, blocks[target].terminator.get_targets()))
    return finished[::-1]


def _places(fields: Any) -> Iterator[tuple[Any, Any]]:
    for key, value in fields.items() if isinstance(fields, dict) else enumerate(fields):
        if type(value) is ir.Var:
            yield fields, key
        elif isinstance(value, list | tuple) and (inside := list(_places(changeable := list(value)))):
            fields[key] = changeable
            yield from inside


def uses_in(statement: ir.Stmt) -> list[tuple[Any, Any]]:
    """A container and a key for each variable that it reads."""
    if type(statement) is not ir.Assign:
        return list(_places(vars(statement)))
    if type(statement.value) is ir.Expr:
        return list(_places(statement.value._kws))
    return [(vars(statement), "value")] if type(statement.value) is ir.Var else []


class _Flow:
    def __init__(self, blocks: Blocks) -> None:
        self.order = in_flow_order(blocks)
        self.uses = {label: [uses_in(statement) for statement in blocks[label].body] for label in self.order}
        self.sources: dict[int, list[int]] = defaultdict(list)
        self.assigned: dict[int, set[str]] = defaultdict(set)
        self.live: dict[int, set[str]] = defaultdict(set)  # on entry
        for label in self.order:
            for target in dict.fromkeys(blocks[label].terminator.get_targets()):
                self.sources[target].append(label)
            for statement, uses in zip(blocks[label].body, self.uses[label], strict=True):
                self.live[label] |= {fields[key].name for fields, key in uses} - self.assigned[label]
                if type(statement) is ir.Assign:
                    self.assigned[label].add(statement.target.name)
        waiting = list(self.order)
        while waiting:
            label = waiting.pop()
            for source in self.sources[label]:
                if more := self.live[label] - self.assigned[source] - self.live[source]:
                    self.live[source] |= more
                    waiting.append(source)

    def assigned_in_loop(self, head: int, ends: list[int]) -> set[str]:
        body = list(ends)
        for label in body:
            body += [source for source in self.sources[label] if label != head and source not in body]
        return set().union(*(self.assigned[label] for label in body))


def to_ssa(blocks: Blocks) -> dict[int, ir.Block]:
    """It changes the blocks, and returns those that can be reached."""
    flow, counts = _Flow(blocks), defaultdict[str, int](int)
    on_exit: dict[int, Versions] = {}
    phis: list[tuple[ir.Expr, str]] = []

    def new_version(name: str, block: ir.Block, place: ir.Loc) -> ir.Var:
        counts[name] += 1
        return ir.Var(block.scope, name if counts[name] == 1 else f"{name}.v{counts[name]}", place)

    for label in flow.order:
        block, sources = blocks[label], flow.sources[label]
        earlier = [on_exit[source] for source in sources if source in on_exit]
        looping = flow.assigned_in_loop(label, [source for source in sources if source not in on_exit])
        versions: Versions = {}
        heading = []
        for name in sorted(flow.live[label]):
            given = [each.get(name) for each in earlier]
            if name in looping or any(each is not given[0] for each in given):
                versions[name], phi = new_version(name, block, block.loc), ir.Expr.phi(block.loc)
                phi.incoming_blocks = sources
                heading.append(ir.Assign(phi, versions[name], block.loc))
                phis.append((phi, name))
            elif given and given[0] is not None:
                versions[name] = given[0]
        for statement, uses in zip(block.body, flow.uses[label], strict=True):
            for fields, key in uses:
                fields[key] = versions.get(fields[key].name, fields[key])
            if type(statement) is ir.Assign:
                name = statement.target.name
                versions[name] = statement.target = new_version(name, block, statement.target.loc)
        block.body[:0] = heading
        on_exit[label] = versions
    for phi, name in phis:
        phi.incoming_values = [on_exit[source].get(name, ir.UNDEFINED) for source in phi.incoming_blocks]
    return {label: blocks[label] for label in sorted(flow.order)}
