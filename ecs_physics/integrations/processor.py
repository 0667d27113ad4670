"""Puts a world into an esper game loop. The rest of the engine knows nothing of esper.

Components are live handles, so no value is ever copied between the two. Only entities that came, went, or gained or
lost a component cost anything in a frame.
"""

import weakref
from typing import Any, NoReturn

import esper

from ecs_physics.components.transform import Transform
from ecs_physics.ecs.component import Component
from ecs_physics.ecs.entity import Entity
from ecs_physics.ecs.registry import components_at, with_implied
from ecs_physics.ecs.state import BODY
from ecs_physics.ecs.store import Store
from ecs_physics.integrations.esper_watch import Placeholder, Watcher, watched
from ecs_physics.schedule.timeline import ESPER_DISPATCH, ESPER_SYNC, OUTSIDE
from ecs_physics.validation.checks import BadTypeError, InputError, show
from ecs_physics.world import World

Handles = dict[Any, Any]  # by class
Mirrors = dict[int, tuple[Entity, Handles]]  # by esper id: what esper was last known to hold


class PhysicsProcessor(esper.Processor):
    """Keeps a world and esper's entities the same, and advances the world by the seconds given to `esper.process`.

    With `dispatch`, each event goes to `esper.dispatch_event(event.kind, event)` after the step. Without
    `auto_step` it only keeps the two the same, and stepping is up to you.
    """

    def __init__(self, world: World | None = None, *, dispatch: bool = False, auto_step: bool = True) -> None:
        self.dispatch, self.auto_step = dispatch, auto_step
        self._esper_ids: dict[int, int] = {}  # by entity id
        self._mirrors: Mirrors = {}
        self._elsewhere: dict[str, tuple[Watcher, Mirrors]] = {}  # for the esper worlds that it has left
        world = _checked(World() if world is None else world)
        self._watcher = Watcher()
        self._attach(world)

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

    def process(self, seconds: float | None = None, *_: Any, **keywords: Any) -> None:
        """Advance by `seconds`, which may also come as `dt=`. With neither, take one fixed step."""
        world, seconds = self._world, keywords.get("dt") if seconds is None else seconds
        self._timed_sync()
        if not self.auto_step:
            return
        world.step() if seconds is None else world.advance(seconds)
        if self._journal or self._watcher.changed:
            self._timed_sync()
        if self.dispatch and world._store.state.events.count:
            world.profile._note(OUTSIDE)
            try:
                for event in world.events:
                    if self._world is not world:  # a handler switched level
                        break
                    esper.dispatch_event(event.kind.value, event)
            finally:
                world.profile._note(ESPER_DISPATCH)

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
        if self._watcher.esper_world == esper.current_world:
            self._sync(show)

    def _sync(self, show: bool = True) -> None:
        """Without `show` esper is left as it is, so what a restore brings back keeps its esper entity."""
        if self._watcher.esper_world != esper.current_world:
            self._follow_esper()
        if not self._watcher.current:  # after `clear_database`
            self._watcher = Watcher()
            self._watcher.changed.update(self._mirrors)
        self._watcher.update()
        changed = self._watcher.changed
        if changed or self._journal:
            self._take_from_esper(changed)
            if not show:
                return
            for identity in sorted(self._journal):
                self._show_in_esper(identity)
            self._journal.clear()
            self._watcher.update()
            changed.clear()  # these were our own

    def _follow_esper(self) -> None:
        """Into another esper world, catching up with all that happened since it was last there."""
        self._elsewhere[self._watcher.esper_world] = self._watcher, self._mirrors
        known = esper.current_world in self._elsewhere
        self._watcher, self._mirrors = self._elsewhere.pop(esper.current_world) if known else (Watcher(), {})
        self._esper_ids = {entity.id: esper_id for esper_id, (entity, _) in self._mirrors.items()}
        for esper_id, (entity, handles) in list(self._mirrors.items()):
            if not _overlap(handles, _held_by(esper_id)):  # that esper world was cleared or deleted meanwhile
                self._forget(esper_id)
            elif entity not in self._world:
                self._delete_in_esper(esper_id)
        self._journal.update(self._world._store.slots)

    def _take_from_esper(self, changed: set[int]) -> None:
        for esper_id in sorted(changed):
            changed.discard(esper_id)  # a faulty entity is reported once; the rest wait for the next frame
            try:
                self._take(esper_id, _held_by(esper_id))
            except InputError as error:
                error.cause += f" (in esper entity {esper_id})"
                raise

    def _take(self, esper_id: int, held: Handles) -> None:
        if esper_id in self._mirrors:
            entity, before = self._mirrors[esper_id]
            if _overlap(before, held):
                if entity.alive:
                    self._take_changes(esper_id, entity, before, held)
                return
            self._forget(esper_id)  # it is gone, and `clear_database` may have given its id to another
            if entity.alive:
                self._world.despawn(entity)
        if components := [component for cls, component in held.items() if cls is not Placeholder]:
            entity = self._owner_of(components) or self._world.spawn(*components)
            self._mirrors[esper_id], self._esper_ids[entity.id] = (entity, held), esper_id

    def _take_changes(self, esper_id: int, entity: Entity, before: Handles, held: Handles) -> None:
        self._journal.add(entity.id)
        self._mirrors[esper_id] = entity, held
        gone = [cls for cls in before if cls not in held and entity._handles.get(cls) is before[cls]]
        for cls in gone:
            if not cls._bit & BODY:
                entity.remove(cls)
        for cls, component in held.items():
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
        store.adopt_members()
        entity = store.entity(identity)
        handles: Handles = {cls: entity._component(cls) for cls in components_at(store, entity._slot)}
        handles = handles or {Placeholder: Placeholder()}
        if esper_id is None:
            esper_id = self._esper_ids[identity] = esper.create_entity()
        if esper.entity_exists(esper_id):
            for cls in watched():
                if cls not in handles:
                    if esper.has_component(esper_id, cls):
                        esper.remove_component(esper_id, cls)
                elif esper.try_component(esper_id, cls) is not handles[cls]:
                    esper.add_component(esper_id, handles[cls], cls)
        self._mirrors[esper_id] = entity, handles

    def _forget(self, esper_id: int) -> None:
        del self._esper_ids[self._mirrors.pop(esper_id)[0].id]

    def _delete_in_esper(self, esper_id: int) -> None:
        self._forget(esper_id)
        if esper.entity_exists(esper_id):  # deleting one twice would break every later `esper.process`
            esper.delete_entity(esper_id, immediate=True)


def _leave(store: Store, key: int) -> None:
    del store.journals[key], store.before_snapshot[key], store.after_restore[key]


def _checked(world: World) -> World:
    if not isinstance(world, World):
        raise BadTypeError(f"a PhysicsProcessor needs a World, not {show(world)}")
    return world


def _overlap(before: Handles, held: Handles) -> bool:
    return any(held.get(cls) is handle for cls, handle in before.items())


def _held_by(esper_id: int) -> Handles:
    if not esper.entity_exists(esper_id):
        return {}
    return {cls: component for cls in watched() if (component := esper.try_component(esper_id, cls)) is not None}
