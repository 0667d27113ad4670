"""The order of a step's stages, and the place of users' systems among them."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from ecs_physics.ecs.store import Store
from ecs_physics.ecs.views import WorldView
from ecs_physics.kernel.access import Access
from ecs_physics.schedule.compiled.declaring import declaration_of
from ecs_physics.schedule.compiled.rules import ContactRule
from ecs_physics.schedule.compiled.running import CompiledSystem
from ecs_physics.schedule.profiler import OWN_LINES, Profile
from ecs_physics.schedule.runner import Runner, System
from ecs_physics.schedule.stage import Stage, stage_access
from ecs_physics.schedule.user_systems import UserSystem
from ecs_physics.validation.checks import NAME, BadValueError, UnknownNameError, suggestion

S = TypeVar("S", bound=Callable[..., object])
_BEFORE_RULES, _AFTER_RULES = "narrow_phase", "team_push"


class Scheduler(WorldView):
    """`world.scheduler`: the stages of a step. Printing it shows what each reads and writes."""

    def __init__(self, store: Store, profile: Profile, runner: Runner) -> None:
        self._store = store
        self._profile = profile
        self._runner = runner
        self._set_order(runner.order)

    @property
    def stages(self) -> list[str]:
        """The names of all stages, in order. A system among those that move the bodies runs once they have."""
        return [stage.name for stage in self._runner.order]

    def add(
        self,
        system: S,
        *,
        name: str | None = None,
        after: str | None = None,
        before: str | None = None,
        reads: Sequence[str] | None = None,
        writes: Sequence[str] | None = None,
    ) -> S:
        """Run a system in every fixed step: `after` or `before` a stage, or else at the start.

        One from `@system` is compiled now, unless it is cached; if it reads events, its usual place is the end.
        That of a contact rule is after `narrow_phase`.

        Any other Python or Numba function is called once a step. Its parameters name what it gets: `dt` (seconds),
        `world`, or arrays with the rows of `world.bodies`: `ids`, `masses`, `sleeping`, `positions`, `rotations`,
        `linear_velocities`, `angular_velocities`, `forces`, `torques`. It may change the last six in place, unless they
        are in `reads` or left out of a given `writes`. The same goes for each array from `world.register_array`.
        """
        name = NAME.check(getattr(system, "__name__", type(system).__name__) if name is None else name, "name")
        if name in self.stages or name in OWN_LINES:
            raise BadValueError(f"the stage name {name!r} is taken; give another as `name`")
        if after is not None and before is not None:
            raise BadValueError("give `after` or `before`, not both")
        for place in filter(None, (after, before)):
            self._position(place)
        added = self._new_system(system, name, reads, writes)
        stages, is_rule = list(self._runner.order), isinstance(added, ContactRule)
        if is_rule and after is None and before is None:
            after = _BEFORE_RULES
        if isinstance(added, CompiledSystem) and added.reads_events and after is None and before is None:
            position = len(stages)
        elif after is None:
            position = self._position("edits" if before is None else before)
        else:
            first = self._position(after)
            position = first + 1
            for stage in stages[position:]:  # those added after the same stage keep their turn
                if isinstance(stage, Stage):
                    break
                if stage.after in self.stages[first:position]:
                    position = self._position(stage.name) + 1
        if is_rule and not self._position(_BEFORE_RULES) < position <= self._position(_AFTER_RULES):
            raise BadValueError(f"a contact rule must come between {_BEFORE_RULES!r} and {_AFTER_RULES!r}")
        added.after = after
        stages.insert(position, added)
        self._set_order(stages)
        return system

    def _new_system(
        self, function: Any, name: str, reads: Sequence[str] | None, writes: Sequence[str] | None
    ) -> System:
        if (declaration := declaration_of(function)) is None:
            return UserSystem(function, name, reads, writes, tuple(self._store.arrays))
        if reads is not None or writes is not None:
            raise BadValueError(
                f"the system {name!r} says what it writes in its decorator, and its parameters what it reads"
            )
        return (ContactRule if declaration.is_rule else CompiledSystem)(function, declaration, name, self._store)

    def remove(self, name: str) -> None:
        """Take out a system that was added."""
        stages = list(self._runner.order)
        if isinstance(stages.pop(self._position(name)), Stage):
            raise BadValueError(f"{name!r} is one of the engine's own stages")
        self._set_order(stages)

    def reads(self, name: str) -> list[str]:
        """What a stage reads: the engine's tables, as derived from its code, or the arrays that your system gets."""
        return sorted(self._access(name).reads)

    def writes(self, name: str) -> list[str]:
        """What a stage may change: the engine's tables, as derived from its code, or your system's writable arrays."""
        return sorted(self._access(name).writes)

    def __str__(self) -> str:
        lines = []
        for name in self.stages:
            changed = self.writes(name)
            lists = {"writes": changed, "reads": [each for each in self.reads(name) if each not in changed]}
            lines += [name, *(f"  {verb:7}{', '.join(names)}" for verb, names in lists.items() if names)]
        return "\n".join(lines)

    def _access(self, name: str) -> Access:
        stage = self._runner.order[self._position(name)]
        if isinstance(stage, Stage):
            return stage_access(stage)
        if isinstance(stage, CompiledSystem):
            return Access(*(frozenset(cls._key for cls in each) for each in (stage.classes, stage.declaration.writes)))
        return Access(frozenset(stage.arguments) - {"dt"}, frozenset(stage.writes))

    def _position(self, name: str) -> int:
        if name not in self.stages:
            raise UnknownNameError(f"no stage is named {name!r}{suggestion(name, self.stages)}")
        return self.stages.index(name)

    def _set_order(self, stages: list[Stage | System]) -> None:
        self._runner.order, self._runner.reordered = stages, True
        self._profile._order = self.stages
        for name in self.stages:
            self._profile._line(name)

    def _systems(self) -> list[dict[str, Any]]:
        """The arguments of `add` for each user's system, in an order that puts each back in its place."""
        systems: list[dict[str, Any]] = []
        order = self._runner.order
        for position, stage in enumerate(order):
            if not isinstance(stage, Stage):
                before = next((later.name for later in order[position:] if isinstance(later, Stage)), None)
                place = {"before": before} if before else {"after": self.stages[position - 1]}
                reads, writes = stage.declared
                systems.append({"system": stage.function, "name": stage.name, "reads": reads, "writes": writes} | place)
        return systems
