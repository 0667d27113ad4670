"""Columns and bulk methods do what handles do, one entity after another."""

import inspect

import numpy as np
import pytest

import ecs_physics as ep
from tests.support.building import BALL, CUBE, body, floor, turn
from tests.support.invariants import check_world
from tests.support.museum import museum


@ep.component
class Pack:
    weight: float = 1.0
    count: int = 0
    open: bool = False
    strap: ep.Vector = (0.0, 1.0, 0.0)
    tilt: ep.Quaternion = (0.0, 0.0, 0.0, 1.0)
    owner: ep.Entity | None = None
    slots: np.ndarray = np.zeros((2, 3))

    @property
    def load(self):
        return self.weight * self.count

    def fill(self, more):
        self.count += more
        return self.count


CLASSES = [
    *(ep.Transform, ep.Velocity, ep.ClipBounds, ep.Collider, ep.RigidBody, ep.Area),
    *(ep.Team, ep.Mover, ep.Character, ep.Joint, Pack),
]
READ = [
    (cls, name)
    for cls in CLASSES
    for name in dir(cls)
    if not (name.startswith("_") or inspect.isfunction(getattr(cls, name)))
]
WRITTEN = [(cls, name) for cls, name in READ if name in inspect.signature(cls).parameters]


def label(value):
    return getattr(value, "__name__", value)


@pytest.fixture(scope="module")
def saved():
    world = museum()
    for number, name in enumerate(["cork", "walker", "nothing", "hinge"]):
        owner = ("sleeper", None, "latecomer", "mat")[number]
        world[name].add(Pack(number + 0.5, number, number == 1, (number, 2, 3), turn((1, 1, 0), number), owner))
    world.despawn("latecomer")
    return world.snapshot()


def opened(saved):
    return ep.World.from_snapshot(saved, components=[Pack])


def plain(value, column):
    """As a column has it."""
    if isinstance(value, ep.Entity):
        return value.id
    if value is None and column.dtype != object:
        return 0 if column.dtype.kind == "i" else np.full(column.shape[1:], np.nan)
    return value


@pytest.mark.parametrize(("cls", "name"), READ, ids=label)
def test_every_field_and_readout_is_a_column(saved, cls, name):
    world = opened(saved)
    for _ in ("with edits pending", "after a step"):
        query = world.query(cls)
        column = getattr(query[cls], name)
        assert len(column) == len(query) > 0
        assert not column.flags.writeable
        for row, entity in zip(column, query, strict=True):
            value = plain(getattr(entity.get(cls), name), column)
            if column.dtype == object:
                assert repr(row) == repr(value)
            else:
                np.testing.assert_array_equal(row, value)
        world.step()
    nothing = getattr(world.select([])[cls], name)
    assert len(nothing) == 0
    assert column.dtype == object or nothing.shape[1:] == column.shape[1:]


@pytest.mark.parametrize(("cls", "name"), WRITTEN, ids=label)
def test_assigning_a_column_to_itself_is_no_edit(saved, cls, name):
    world = opened(saved)
    columns, before = world.query(cls)[cls], world.state_hash()
    setattr(columns, name, getattr(columns, name))
    assert world.state_hash() == before


def shifted(column):
    return column + 0.125 * (np.arange(len(column)) % 3).reshape(-1, *[1] * (column.ndim - 1))


CHANGES = [
    (ep.Transform, "position", shifted),
    (ep.Transform, "rotation", shifted),
    (ep.Velocity, "linear", shifted),
    (ep.Velocity, "angular", lambda column: (0, 1, 0)),
    (ep.Collider, "friction", shifted),
    (ep.Collider, "density", shifted),
    (ep.Collider, "surface_velocity", shifted),
    (ep.Collider, "enabled", lambda column: np.arange(len(column)) % 5 != 4),
    (ep.Collider, "layer", lambda column: column | np.arange(len(column)) % 4),
    (ep.Collider, "mask", lambda column: 1),
    (ep.Collider, "friction_mix", lambda column: "max"),
    (ep.Collider, "owner", lambda column: np.roll(column, 1)),
    (ep.RigidBody, "mass", shifted),
    (ep.RigidBody, "center_of_mass", shifted),
    (ep.RigidBody, "gravity_scale", shifted),
    (ep.RigidBody, "can_sleep", lambda column: ~column),
    (ep.RigidBody, "bullet", lambda column: True),
    (ep.Area, "priority", lambda column: column + 1),
    (ep.Area, "fluid_velocity", shifted),
    (ep.Team, "solid_for_team", lambda column: ~column),
    (ep.Mover, "clock", shifted),
    (ep.Mover, "on_blocked", lambda column: ["wait", "crush", "reverse", "wait", "wait"]),
    (ep.Character, "walk_velocity", shifted),
    (ep.Character, "crouch", lambda column: ~column),
    (ep.Joint, "break_force", lambda column: np.arange(len(column)) + 1e3),
    (ep.Joint, "collide", lambda column: ~column),
    (Pack, "weight", shifted),
    (Pack, "count", lambda column: column - 2**62),
    (Pack, "open", lambda column: True),
    (Pack, "strap", shifted),
    (Pack, "tilt", shifted),
    (Pack, "owner", lambda column: column[::-1]),
    (Pack, "slots", shifted),
    (Pack, "slots", lambda column: np.ones((2, 3))),
]


@pytest.mark.parametrize(("cls", "name", "change"), CHANGES, ids=label)
def test_assigning_a_column_is_assigning_the_rows_that_differ(saved, cls, name, change):
    world, twin = opened(saved), opened(saved)
    for each in (world, twin):
        each.step()
    query = world.query(cls, without=[ep.Team] if cls is ep.Transform else [])
    before = getattr(query[cls], name)
    values = change(before)
    setattr(query[cls], name, values)
    for identity, old, new in zip(query.ids, before, np.broadcast_to(values, before.shape), strict=True):
        if not np.array_equal(old, new):
            setattr(twin[identity].get(cls), name, (new.item() or None) if name == "owner" else new.tolist())
    assert not np.array_equal(getattr(query[cls], name), before)
    for each in (world, twin):
        each.step(5)
    assert world.state_hash() == twin.state_hash()
    check_world(world)


def test_a_team_follows_its_master_and_each_member_ends_where_it_was_put():
    world = ep.World()
    ship = world.spawn(ep.Transform((1, 0, 0)))
    mast = world.spawn(ep.Transform((1, 2, 0)), ep.Team(parent=ship))
    flag = world.spawn(ep.Transform((1, 3, 0)), ep.Team(parent=mast))
    world.select([ship])[ep.Transform].position = (5, 0, 0)
    assert flag.transform.position.tolist() == [5, 3, 0]
    everyone = world.select([flag, ship, mast])[ep.Transform]
    places = everyone.position + np.array([(0, 0, 1), (0, 0, 2), (0, 0, 3)])
    everyone.position = places
    world.step()
    assert everyone.position.tolist() == places.tolist()


@pytest.mark.parametrize(
    ("cls", "name", "values", "cause"),
    [
        (ep.Transform, "position", [(0, 0, 0), (0, np.nan, 0), (0, 0, 0)], r"Transform.position\[1\]"),
        (ep.Transform, "position", np.zeros((2, 3)), "has 2 rows, but there are 3 entities"),
        (ep.Transform, "position", np.zeros((3, 2)), "Transform.position"),
        (ep.Transform, "rotation", [(1, 0, 0, 0), (0, 1, 0, 0), (0, 0, 0, 0)], r"rotation\[2\]"),
        (ep.Collider, "friction", [1, 1, -1], r"friction\[2\]"),
        (ep.Collider, "friction", "high", "Collider.friction"),
        (ep.Collider, "shape", [BALL, BALL, 3], r"shape\[2\]"),
        (ep.Collider, "owner", [2, 3, 99], r"owner\[2\]"),
        (ep.RigidBody, "mass", [1, 2, 0], r"mass\[2\]"),
        (ep.RigidBody, "bullet", [True, False], "has 2 rows"),
        (Pack, "count", [1, 2, 2.5], "count"),
        (Pack, "weight", [1, 2, np.nan], r"weight\[2\]"),
        (Pack, "slots", np.ones((3, 3)), "slots"),
    ],
    ids=label,
)
def test_a_bad_column_names_its_row_and_changes_nothing(cls, name, values, cause):
    world = ep.World()
    world.spawn_many(ep.Transform(2 * np.eye(3)), ep.RigidBody(), ep.Collider(CUBE), Pack())
    world.step()
    before = world.state_hash()
    with pytest.raises((ValueError, TypeError, KeyError), match=cause):
        setattr(world.query(cls)[cls], name, values)
    assert world.state_hash() == before


def test_a_cycle_of_parents_changes_nothing():
    world = ep.World()
    ids = [world.spawn(ep.Transform(), ep.Team()).id for _ in range(3)]
    teams = world.query(ep.Team)[ep.Team]
    with pytest.raises(ValueError, match=r"parent\[2\]"):
        teams.parent = np.roll(ids, 1)
    assert teams.parent.tolist() == [0, 0, 0]


def test_readouts_and_changes_in_place_are_refused():
    world = ep.World()
    body(world, CUBE)
    query = world.query(ep.RigidBody)
    with pytest.raises(AttributeError, match=r"ClipBounds\.min cannot be assigned"):
        query[ep.ClipBounds].min = (0, 0, 0)
    with pytest.raises(ValueError, match="read-only"):
        query[ep.Transform].position[0, 1] = 5


@pytest.mark.parametrize("count", [1, 2, 3, 4, 70])  # with 3, rows look like one vector
@pytest.mark.parametrize("shared", [False, True])
def test_loads(count, shared):
    def build():
        world = ep.World()
        floor(world)
        return world, [body(world, CUBE, (2 * k - 70, 0.5, 0), rigid={"mass": k + 1}) for k in range(count)]

    (world, crates), (twin, others) = build(), build()
    vectors, points = np.random.default_rng(count).normal(size=(2, 1 if shared else count, 3))
    for name, at_point in [("force", 0), ("force", 1), ("torque", 0), ("impulse", 0), ("impulse", 1)]:
        given = [each[0] if shared else each for each in (vectors, points)[: 1 + at_point]]
        getattr(world.select(crates)[ep.RigidBody], f"apply_{name}")(*given)
        for row, other in enumerate(others):
            getattr(other.rigid_body, f"apply_{name}")(*(each if shared else each[row] for each in given))
        for each in (world, twin):
            each.step(2)
        assert world.state_hash() == twin.state_hash()


def test_an_entity_that_is_selected_twice_gets_both_impulses():
    world = ep.World()
    crate = body(world, CUBE, rigid={"mass": 2})
    world.select([crate, crate])[ep.RigidBody].apply_impulse([(2, 0, 0), (4, 0, 0)])
    assert crate.velocity.linear.tolist() == [3, 0, 0]


@pytest.mark.parametrize(
    ("cls", "names", "method", "rows"),
    [
        (ep.Character, ["walker", "sneak"], "jump", [2.0, 5.0]),
        (ep.RigidBody, ["paddle"], "move_to", [(-5, 3.1, 6)]),
        (ep.Mover, ["mover 2"], "move_to", [(12, 1.2, -12)]),
        (ep.Mover, ["mover 3", "mover 0"], "toggle", None),
        (ep.RigidBody, ["sleeper", "cork"], "wake", None),
        (ep.RigidBody, ["solid 1", "parcel", "bob 0"], "sleep", None),
    ],
    ids=label,
)
def test_other_methods(saved, cls, names, method, rows):
    world, twin, untouched = (opened(saved) for _ in range(3))
    getattr(world.select(names)[cls], method)(*[rows] * bool(rows))
    for row, name in enumerate(names):
        getattr(twin[name].get(cls), method)(*[rows[row]] if rows else [])
    for each in (world, twin, untouched):
        each.step(3)
    assert world.state_hash() == twin.state_hash() != untouched.state_hash()


def test_a_bad_call_changes_nothing(saved):
    world = opened(saved)
    before, bodies = world.state_hash(), world.select(["paddle", "cork"])[ep.RigidBody]
    with pytest.raises(ValueError, match=r"kinematic body, and .*cork"):
        bodies.move_to((0, 0, 0))
    with pytest.raises(ValueError, match=r"apply_impulse.impulse\[1\]"):
        bodies.apply_impulse([(1, 0, 0), (np.inf, 0, 0)])
    with pytest.raises(ValueError, match="point: has 3 rows, but there are 2"):
        bodies.apply_force((1, 0, 0), np.eye(3))
    assert world.state_hash() == before


def test_a_users_method_is_called_for_each(saved):
    packs = opened(saved).query(Pack)[Pack]
    before = packs.count
    assert packs.fill(2).tolist() == packs.count.tolist() == (before + 2).tolist()


@pytest.mark.parametrize("alpha", [None, 0, 0.3, 1])
def test_matrices_are_those_of_the_bodies(saved, alpha):
    world = opened(saved)
    world.advance(0.04)
    query = world.query(ep.RigidBody)
    assert np.array_equal(query.matrices(alpha), world.bodies.matrices(alpha)[np.isin(world.bodies.ids, query.ids)])


@pytest.mark.parametrize("kind", [None, *ep.EventKind])
def test_event_arrays_are_the_events(saved, kind):
    world = opened(saved)
    world.step(60)
    events, arrays = [event for event in world.events if kind in (None, event.kind)], world.event_arrays(kind)
    assert len(arrays) == len(events) >= (kind in (None, "contact_begin"))
    assert arrays.point.shape == arrays.normal.shape == (len(events), 3)
    assert arrays.b.tolist() == [event.b.id if event.b else 0 for event in events]
    assert arrays.a.tolist() == [event.a.id for event in events]
    for name in ("kind", "step", "point", "normal", "impulse"):
        assert getattr(arrays, name).tolist() == [np.asarray(getattr(event, name)).tolist() for event in events]
    kept = arrays.point.copy()
    world.step(60)
    assert np.array_equal(arrays.point, kept)


def test_a_property_of_no_entities_has_its_type():
    @ep.component
    class Life:
        left: float = 1.0

        @property
        def over(self) -> bool:
            return self.left <= 0

        @property
        def glow(self) -> ep.Vector:
            return ep.Vector(self.left, 0, 0)

    world = ep.World()
    lives = world.query(Life)
    assert (lives.ids[~lives[Life].over].shape, lives[Life].glow.shape) == ((0,), (0, 3))
    world.spawn(Life())
    assert (lives["life"].over.tolist(), world.query("life")[Life].glow.tolist()) == ([False], [[1, 0, 0]])


def test_a_pool_is_parked_and_released_in_bulk():
    world = ep.World()
    pool = world.select(world.spawn_many(ep.Transform(2 * np.eye(3)), ep.RigidBody()))
    pool.enabled = False
    pool.enabled = [False, True, False]
    assert pool.enabled.tolist() == [entity.enabled for entity in pool] == [False, True, False]
    with pytest.raises(ValueError, match="2 rows"):
        pool.enabled = [True, True]
    world.query(ep.RigidBody, enabled=False).enabled = True
    assert pool.enabled.all()
