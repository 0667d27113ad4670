"""Checks every structure of a world against brute force."""

import numpy as np

from ecs_physics.components.area import AREA
from ecs_physics.dynamics.body import DYNAMIC, STATIC
from ecs_physics.ecs.registry import COMPONENTS
from ecs_physics.ecs.state import REBUILD
from ecs_physics.kernel.sparse import Sparse
from tests.support.oracle import extent


def check_world(world):
    state = world._store.state
    check_awake_list(state)
    for tree, static in ((state.static_bvh, True), (state.moving_bvh, False)):
        check_tree(state, tree, static)
    check_pairs(state)
    check_islands(state)
    check_colours(state)
    check_manifolds(state)
    check_sparse_sets(world._store)


def present(state):
    return state.colliders.data["enabled"] & ~state.bodies.data["parked"]


def pair_slots(state):
    ends = state.pairs.used["ends"]["body"]
    return ends, np.flatnonzero(ends[:, 1])


def check_awake_list(state):
    awake, rows = state.awake.used[1:], state.bodies.data["row"]
    assert rows[awake].tolist() == list(range(1, len(awake) + 1))
    assert np.count_nonzero(rows) == len(awake)
    assert (state.bodies.data["motion"][awake] != STATIC).all()


def check_tree(state, tree, static):
    """Bodies that moved at the end of the last step have not been indexed yet."""
    nodes, bounds, leaves = tree.nodes.data, state.clip_bounds.data, []

    def visit(index):
        boxes = nodes["boxes"][index].T
        for child, box in zip(nodes["children"][index].tolist(), boxes, strict=True):
            inner = visit(child) if child > 0 else bounds["box"][-child]
            leaves.extend([-child] * (child < 0))
            if child > 0 or (child < 0 and not bounds["unindexed"][-child]):
                assert (box[:3] <= inner[:3]).all()
                assert (inner[3:] <= box[3:]).all()
        return np.r_[boxes[:, :3].min(axis=0), boxes[:, 3:].max(axis=0)]

    if tree.nodes.count:
        visit(1)
    wanted = present(state) & ((state.bodies.data["motion"] == STATIC) == static)
    assert sorted(leaves) == np.flatnonzero(wanted).tolist()


def check_pairs(state):
    count = state.entities.count
    colliders, boxes, ids = (
        state.colliders.data[:count],
        state.clip_bounds.data["box"][:count],
        state.entities.used["id"],
    )
    dynamic, master, owner = (
        state.bodies.data["motion"][:count] == DYNAMIC,
        state.teams.get("master", np.arange(count)),
        colliders["owner"],
    )

    def either(matrix):
        return matrix | matrix.T

    wanted = ~either((boxes[:, None, :3] > boxes[None, :, 3:]).any(axis=2)) & np.outer(
        present(state)[:count], present(state)[:count]
    )
    area, notices = state.entities.used["components"] & AREA != 0, colliders["mask"][:, None] & colliders["layer"] != 0
    visitor = (state.bodies.data["motion"][:count] != STATIC) & (
        state.geometry.shapes.data["volume"][colliders["shape"]] > 0
    )
    sensed = either(notices & np.outer(area, visitor & ~area))
    wanted &= np.where(area[:, None] | area, sensed, either(notices) & (dynamic[:, None] | dynamic))
    wanted &= ~either((owner[:, None] != 0) & ((owner[:, None] == ids) | (owner[:, None] == owner)))
    wanted &= ~((master[:, None] != 0) & (master[:, None] == master)) & ~np.eye(count, dtype=bool)
    ends, live = pair_slots(state)
    assert state.counts.pairs == len(live)
    joints = state.pairs.data["joint"][live]
    for a, b in ends[live[(joints != 0) & ~state.joints.get("collide", joints)]]:
        wanted[a, b] = wanted[b, a] = wanted[a, b] & sensed[a, b]
    live = live[joints == 0]
    found = np.zeros((count, count), int)
    np.add.at(found, tuple(ends[live].T), 1)
    # An edit late in a step gets its pairs in the next one, though it may have new bounds before.
    settled = ~state.clip_bounds.data["listed"][:count] & (state.entities.used["edits"] & REBUILD == 0)
    assert ((found + found.T) == wanted)[np.ix_(settled, settled)].all()
    assert (found + found.T).max(initial=0) <= 1
    awake = live[(state.bodies.data["row"][ends[live]] > 0).any(axis=1)]
    assert set(awake) <= set(state.active_pairs.used)
    assert len(set(state.active_pairs.used)) == state.active_pairs.count


def check_islands(state):
    graph, (ends, live) = state.graph.data, pair_slots(state)
    settled = state.pairs.data[np.flatnonzero(state.settled_joints.used)]
    assert ((settled["joint"] != 0) & settled["linked"] & ~settled["driven"]).all()
    leaders, asleep = graph["leader"], state.bodies.data["row"] == 0
    assert ((leaders != 0) == (state.bodies.data["motion"] == DYNAMIC)).all()
    linked = ends[live[state.pairs.data["linked"][live]]]
    assert (np.bincount(linked.ravel(), minlength=len(graph))[1:] == graph["contacts"][1:]).all()
    inner = linked[(leaders[linked] != 0).all(axis=1)]
    assert (leaders[inner[:, 0]] == leaders[inner[:, 1]]).all()
    members = np.flatnonzero(leaders)
    assert (asleep[members] == asleep[leaders[members]]).all()
    assert (leaders[graph["next"][members]] == leaders[members]).all()
    assert (graph["previous"][graph["next"][members]] == members).all()
    names, sizes = np.unique(leaders[members], return_counts=True)
    assert (graph["members"][names] == sizes).all()
    assert state.counts.islands == len(names)


def check_colours(state):
    for buffer in (state.solver.buffer, state.joint_solver.buffer, state.vehicle_solver.buffer):
        entries = buffer.entries.used
        uses = [(row, colour) for side in "ab" for row, colour in entries[[side, "colour"]].tolist() if row]
        assert len(set(uses)) == len(uses)
        if buffer.starts.count:
            in_lanes = buffer.lanes.data["constraints"][: buffer.starts.count]
            assert sorted(in_lanes[in_lanes > 0]) == sorted(entries["constraint"][entries["constraint"] > 0])


def check_manifolds(state):
    """The solver makes room for as many as a pair says that it has."""
    pairs, manifolds = state.pairs.used[pair_slots(state)[1]], state.manifolds.data
    index, filled = pairs["manifold"], 0
    while index.any():
        filled, index = filled + (manifolds["count"][index] > 0), manifolds["next"][index]
    assert ((filled <= pairs["filled"]) | (pairs["points"] == 0)).all()


def check_sparse_sets(store):
    state = store.state
    for cls in COMPONENTS:
        for table in (each for each in (getattr(state, name) for name in cls._tables) if isinstance(each, Sparse)):
            assert not any(table.rows.data[:1].tobytes())  # it stands for all that have none
            assert table.index.data[table.holders].tolist() == list(range(1, table.rows.count))
            assert np.count_nonzero(table.index.data) == len(table.holders)
            assert cls._has(store, table.holders).all()
        if cls._bit:
            assert sorted(cls._holders(store)) == np.flatnonzero(state.entities.used["components"] & cls._bit).tolist()
    assert state.joints.holders.tolist() == state.joint_constraints.holders.tolist()
    assert state.joints.holders.tolist() == state.joint_axes.holders.tolist()


def check_bounds_hold_shapes(world, entities):
    for entity in entities:
        placed = entity.collider.shape, entity.transform.position, entity.transform.rotation
        assert (extent(*placed, np.eye(3)) <= entity.clip_bounds.max).all()
        assert (-extent(*placed, -np.eye(3)) >= entity.clip_bounds.min).all()
