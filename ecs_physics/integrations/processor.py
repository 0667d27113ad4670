"""Puts a world into an esper game loop. The rest of the engine knows nothing of esper.

Components are live handles, so no value is ever copied between the two. Only entities that came, went, or gained or
lost a component cost anything in a frame.
"""

import functools
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NoReturn

import esper

from ecs_physics.components.transform import Transform
from ecs_physics.ecs.component import SPAWNERS, Component
from ecs_physics.ecs.entity import Entity
from ecs_physics.ecs.registry import BITLESS, components_at, with_implied
from ecs_physics.ecs.state import BODY
from ecs_physics.ecs.store import Store
from ecs_physics.integrations.esper_watch import Handles, Placeholder, Watcher
from ecs_physics.integrations.mirrors import Mirror, Mirrors, by_kind, implied_by, mirror_of, one_of_each, overlap
from ecs_physics.integrations.saves import Save, save_game
from ecs_physics.kernel.interrupts import uninterrupted
from ecs_physics.schedule.timeline import ESPER_DISPATCH, ESPER_SYNC, OUTSIDE
from ecs_physics.validation.checks import BadTypeError, InputError, show
from ecs_physics.world import World


class PhysicsProcessor(esper.Processor):
    """Keeps a world and esper's entities the same, and advances the world by the seconds given to `esper.process`.

    With `dispatch`, each event goes to esper's handlers for `event.kind` after the step. Without
    `auto_step` it only keeps the two the same, and stepping is up to you.
    """

    def __init__(self, world: World | None = None, *, dispatch: bool = False, auto_step: bool = True) -> None:
        self.dispatch, self.auto_step = dispatch, auto_step
        self._esper_ids: dict[int, int] = {}  # by entity id
        self._mirrors: Mirrors = {}
        self._elsewhere: dict[str, tuple[Watcher, Mirrors]] = {}  # for the esper worlds that it has left
        self._doubted: set[int] = set()  # esper ids that `clear_database` may have given to other entities
        self._restores = 0
        self._restoring = False
        world = _checked(World() if world is None else world)
        self._watcher = Watcher()
        self._attach(world)
        _processors[id(self)] = self

    @property
    def world(self) -> World:
        """Assign another to switch level: the old one's entities leave esper, and stay as they are in their world."""
        return self._world

    @world.setter
    def world(self, world: World) -> None:
        if _checked(world) is not self._world:
            self._sync()
            for esper_id in list(self._mirrors):
                self._delete_in_esper(esper_id)
            self._detach()
            self._attach(world)

    def entity(self, esper_id: int) -> Entity | None:
        """The world's entity for an esper entity, or `None` if that has no physics component."""
        self._sync()
        return self._mirrors[esper_id][0] if esper_id in self._mirrors else None

    def esper_id(self, entity: Entity | str | int) -> int | None:
        """The esper entity for one of the world's, or `None` if it has been despawned or is of another level."""
        self._sync()
        if isinstance(entity, Entity) and entity not in self._world:
            return None
        return self._esper_ids.get(self._world[entity].id)

    def snapshot(self, *, without: Iterable[type] = ()) -> bytes:
        """The whole game: the world, and all of esper's entities with their ids and your own plain components.

        Those are pickled, and so is each entity's `data`. `without` names classes to leave out, such as sprites.
        """
        self._sync()
        return save_game(self, self._world, self._mirrors, without)

    def restore(self, saved: bytes) -> None:
        """Make the world and esper's entities what `snapshot` saved. If it cannot, it changes nothing.

        It unpickles, which can run any code, so give it only saves that you trust.
        """
        self._watch()
        self._become(Save(saved, self, self._world))

    @uninterrupted
    def _become(self, save: Save) -> None:
        self._restoring = True  # the changes that wait in esper are dropped, not brought in
        try:
            save.restore_world()
        finally:
            self._restoring = False
        self._watcher.update()
        unchanged = {key: mirror for key, mirror in self._mirrors.items() if mirror.entity._id not in self._journal}
        for esper_id in self._watcher.changed:
            unchanged.pop(esper_id, None)
        self._mirrors = save.restore_esper(unchanged)
        self._esper_ids = {mirror.entity._id: esper_id for esper_id, mirror in self._mirrors.items()}
        self._restores += 1
        self._doubted.clear()
        self._journal.clear()
        self._watcher.catch_up()

    def process(self, seconds: float | None = None, *_: Any, **keywords: Any) -> None:
        """Advance by `seconds`, which may also come as `dt=`. With neither, take one fixed step."""
        world, seconds = self._world, keywords.get("dt") if seconds is None else seconds
        self._timed_sync()
        if not self.auto_step:
            return
        home = esper.current_world
        world.step() if seconds is None else world.advance(seconds)
        if self._journal or self._watcher.changed:
            _call_in(home, iter([self._timed_sync]))
        if self.dispatch and world._store.state.events.count:
            world.profile._note(OUTSIDE)
            try:
                _call_in(home, self._deliveries(world))
            finally:
                world.profile._note(ESPER_DISPATCH)

    def _deliveries(self, world: World) -> Iterator[Callable[[], None]]:
        """One for each event and handler, as any handler may switch esper's world under the next."""
        restores = self._restores
        for event in world.events:
            if self._world is not world or self._restores != restores:  # a handler switched level, or went back
                return
            for reference in list(esper.event_registry.get(event.kind.value, ())):
                if (handler := reference()) is not None:
                    yield functools.partial(handler, event)

    def __reduce__(self) -> NoReturn:
        raise TypeError("a PhysicsProcessor is tied to esper, so it cannot be copied or pickled; copy its world")

    def _timed_sync(self) -> None:
        self._world.profile._note(OUTSIDE)
        self._sync()
        self._world.profile._note(ESPER_SYNC)

    def _attach(self, world: World) -> None:
        store, weak = world._store, weakref.proxy(self)
        self._world, self._journal = world, set(store.slots)
        key = id(self._journal)
        store.journals[key] = self._journal
        store.before_snapshot[key] = lambda: weak._sync_if_here(show=False)
        store.after_restore[key] = lambda: weak._sync_if_here(show=True)
        self._detach = weakref.finalize(self, _leave, store, key)
        self._sync()

    def _sync_if_here(self, show: bool) -> None:
        if self._watcher.esper_world == esper.current_world and not self._restoring:
            self._sync(show)

    def _watch(self) -> None:
        if self._watcher.esper_world != esper.current_world:
            self._follow_esper()
        if not self._watcher.current:  # after `clear_database`
            self._watcher = Watcher()
            self._watcher.changed.update(self._mirrors)
            self._doubted = set(self._mirrors)
        self._watcher.update()

    def _sync(self, show: bool = True) -> None:
        """Without `show` esper is left as it is, so what a restore brings back keeps its esper entity."""
        self._watch()
        if self._watcher.changed or self._journal:
            self._exchange(show)

    @uninterrupted
    def _exchange(self, show: bool) -> None:
        self._take_from_esper(self._watcher.changed, show)
        self._doubted.clear()
        if not show:
            return
        for identity in sorted(self._journal):
            self._show_in_esper(identity)
        self._journal.clear()
        self._watcher.catch_up()  # these changes were our own

    @uninterrupted
    def _follow_esper(self) -> None:
        """Into another esper world, catching up with all that happened since it was last there."""
        self._elsewhere[self._watcher.esper_world] = self._watcher, self._mirrors
        known = esper.current_world in self._elsewhere
        self._watcher, self._mirrors = self._elsewhere.pop(esper.current_world) if known else (Watcher(), {})
        self._esper_ids = {mirror.entity.id: esper_id for esper_id, mirror in self._mirrors.items()}
        for esper_id, (entity, _, held) in list(self._mirrors.items()):
            if not overlap(held, self._watcher.held_by(esper_id)):  # that esper world was cleared or deleted meanwhile
                self._forget(esper_id)
            elif entity not in self._world:
                self._delete_in_esper(esper_id)
        self._journal.update(self._world._store.slots)

    def _take_from_esper(self, changed: set[int], show: bool) -> None:
        for esper_id in sorted(changed):
            changed.discard(esper_id)  # a faulty entity is reported once; the rest wait for the next frame
            try:
                held = self._watcher.held_by(esper_id)
                if held and show and esper_id not in self._mirrors and self._take_new(esper_id, held):
                    continue
                self._take(esper_id, held)
            except InputError as error:
                error.cause += f" (in esper entity {esper_id})"
                raise

    def _take_new(self, esper_id: int, held: Handles) -> bool:
        """The short way, which also shows the result. It declines subclasses and components that a world has had."""
        if (implied := implied_by(tuple(held))) is None:
            return False
        for cls, component in held.items():
            if type(component) is not cls or component._host is not None:
                return False
        entity = self._world.spawn(*held.values())
        store, handles = entity._owner, entity._handles
        self._mirrors[esper_id], self._esper_ids[entity._id] = Mirror(entity, held, held), esper_id
        for cls in implied:
            if cls not in handles:
                handles[cls] = cls._holding({}, store, entity._slot)
            held[cls] = handles[cls]
            esper.add_component(esper_id, held[cls])
        self._journal.discard(entity._id)
        return True

    def _take(self, esper_id: int, held: Handles) -> None:
        mirror, kinds = self._mirrors.get(esper_id), self._watcher.kinds
        if mirror:
            entity = mirror.entity
            if held and self._is_still(esper_id, mirror, offered := by_kind(held, mirror)):
                if entity.alive:
                    self._journal.add(entity.id)
                    self._mirrors[esper_id] = Mirror(entity, one_of_each(offered), held)
                    self._take_changes(entity, mirror.handles, self._mirrors[esper_id].handles)
                return
            self._forget(esper_id)  # it is gone, and `clear_database` may have given its id to another
            if entity._slot:
                self._world._store.despawn(entity)
                self._journal.discard(entity._id)
        if not held:
            return
        handles = held
        for cls in held:
            if mirror or kinds[cls] is not cls:
                handles = one_of_each(by_kind(held, mirror))
                break
        components = [*handles.values()]
        if Placeholder in handles:
            components.remove(handles[Placeholder])
        if components:
            entity = (components[0]._slot and self._owner_of(components)) or self._world.spawn(*components)
            self._mirrors[esper_id], self._esper_ids[entity._id] = Mirror(entity, handles, held), esper_id

    def _is_still(self, esper_id: int, mirror: Mirror, offered: dict[Any, list[Any]]) -> bool:
        """Whether it stands for the same entity. One with only the user's components may have had all replaced."""
        if any(each is mirror.handles.get(cls) for cls, some in offered.items() for each in some):
            return True
        has_users = any(getattr(cls, "_is_users", False) for cls in mirror.handles)
        return bool(offered) and has_users and esper_id not in self._doubted

    def _take_changes(self, entity: Entity, before: Handles, now: Handles) -> None:
        tables = self._world._store.user_tables
        gone = [cls for cls in before if cls not in now and entity._handles.get(cls) is before[cls]]
        for cls in before.keys() - now.keys():
            if getattr(cls, "_stands_in", False) and cls not in tables:  # the real class has taken its place
                gone += [real for real in tables.held.get(entity._slot, ()) if real._key == cls._key]
        for cls in gone:
            if not cls._bit & BODY:
                entity.remove(cls)
        for cls, component in now.items():
            if component is not before.get(cls) and cls is not Placeholder:
                entity.add(component)
        if Transform in gone:
            of_body = [cls for cls in components_at(self._world._store, entity._slot) if cls._is_body]
            if of_body == with_implied((Transform,)):
                entity.remove(Transform)

    def _owner_of(self, components: list[Component]) -> Entity | None:
        """The entity whose own handles these all are, if esper does not show it yet."""
        store, slot = self._world._store, components[0]._slot
        if slot and all(component._host is store and component._slot == slot for component in components):
            entity = store.entity_at(slot)
            if entity is not None and entity.id not in self._esper_ids:
                return entity
        return None

    def _show_in_esper(self, identity: int) -> None:
        store, esper_id = self._world._store, self._esper_ids.get(identity)
        if esper_id is not None and not self._mirrors[esper_id][0].alive:  # after a restore another may have its id
            self._delete_in_esper(esper_id)
            esper_id = None
        if identity not in store.slots:
            return
        if BITLESS:
            store.adopt_members()
        mirror = mirror_of(store.entity(identity))
        if esper_id is None:
            esper_id = self._esper_ids[identity] = esper.create_entity()
        if esper.entity_exists(esper_id):
            held = self._watcher.held_by(esper_id)
            for cls, handle in mirror.held.items():
                if held.pop(cls, None) is not handle:
                    esper.add_component(esper_id, handle, cls)
            for cls in held:
                esper.remove_component(esper_id, cls)
        self._mirrors[esper_id] = mirror

    def _forget(self, esper_id: int) -> None:
        del self._esper_ids[self._mirrors.pop(esper_id)[0]._id]

    def _delete_in_esper(self, esper_id: int) -> None:
        self._forget(esper_id)
        if esper.entity_exists(esper_id):  # deleting one twice would break every later `esper.process`
            esper.delete_entity(esper_id, immediate=True)


_processors = weakref.WeakValueDictionary[int, PhysicsProcessor]()  # the oldest first


def _spawn_now(component: Component) -> None:
    """A component is being used before any world has it. If it has just been given to esper, bring it in."""
    living = list(_processors.values())
    here = [each for each in living if esper.get_processor(type(each)) is each]
    here = here or [each for each in living if each._watcher.esper_world == esper.current_world]
    if here:
        here[-1]._watch()
        if here[-1]._watcher.is_new(component):
            here[-1]._sync()


SPAWNERS.append(_spawn_now)


def _call_in(home: str, calls: Iterator[Callable[[], None]]) -> None:
    """Make each call in that esper world, unless it is deleted. A switch to another takes effect after the last."""
    wanted = home
    try:
        while True:
            if esper.current_world != home:
                wanted = esper.current_world
                if home not in esper.list_worlds():
                    return
                esper.switch_world(home)
            if (call := next(calls, None)) is None:
                return
            call()
    finally:
        if esper.current_world == home != wanted:
            esper.switch_world(wanted)


def _leave(store: Store, key: int) -> None:
    del store.journals[key], store.before_snapshot[key], store.after_restore[key]


def _checked(world: World) -> World:
    if not isinstance(world, World):
        raise BadTypeError(f"a PhysicsProcessor needs a World, not {show(world)}")
    return world
