"""Meshes, instances and lines, against closed forms, trimesh and the engine's own rays."""

import numpy as np
import pytest
import trimesh
from scipy.spatial import ConvexHull

import ecs_physics as ep

POINTS = np.random.default_rng(3).normal(size=(20, 3))
TWO_BOXES = ep.Compound([ep.Child(ep.Box((1, 2, 3)), (3, 0, 0), (1, 2, 3, 4)), ep.Child(ep.Box((1, 1, 1)))])
SOLIDS = {
    ep.Sphere(0.7): 4 / 3 * np.pi * 0.7**3,
    ep.Box((1, 2, 3)): 6,
    ep.Capsule(0.5, 3): np.pi * 0.25 * 2 + 4 / 3 * np.pi * 0.125,
    ep.Capsule(0.5, 1): 4 / 3 * np.pi * 0.125,
    ep.Cylinder(0.5, 3): np.pi * 0.25 * 3,
    ep.Cone(0.5, 3): np.pi * 0.25,
    ep.Hull(POINTS): ConvexHull(POINTS).volume,
    TWO_BOXES: 7,
}
SURFACES = [
    ep.Plane((1, 2, 3)),
    ep.Heightfield(np.random.default_rng(4).uniform(0, 0.3, (4, 6)), spacing=(1, 2)),
    ep.Mesh([(0, 0, 0), (1, 0, 0), (0, 1, 0), (1, 1, 1)], [(0, 1, 2), (1, 3, 2)]),
]


def kind(shape):
    return type(shape).__name__


@pytest.mark.parametrize("shape", SOLIDS, ids=kind)
def test_a_solids_mesh_is_closed_and_has_its_volume(shape):
    mesh = ep.render_mesh(shape, segments=128)
    solid = trimesh.Trimesh(mesh.vertices, mesh.triangles)
    assert solid.is_watertight
    assert solid.is_winding_consistent
    assert solid.volume == pytest.approx(SOLIDS[shape], rel=2e-3)


@pytest.mark.parametrize("shape", [*SOLIDS, *SURFACES], ids=kind)
def test_what_is_drawn_is_what_rays_hit(shape):
    world, (vertices, normals, triangles) = ep.World(), ep.render_mesh(shape, segments=64)
    world.spawn(ep.Collider(shape))
    drawn = trimesh.Trimesh(vertices, triangles, process=False)
    hits = world.raycast_many(drawn.triangles_center + 0.1 * drawn.face_normals, -drawn.face_normals)
    assert hits.distance == pytest.approx(0.1, abs=2e-3)
    assert np.linalg.norm(normals, axis=1) == pytest.approx(1)
    assert np.einsum("tcx,tx->tc", normals[triangles], drawn.face_normals).min() > 0.9


def test_instances_group_colliders_by_shape():
    world, ball, box = ep.World(), ep.Sphere(1), ep.Box((1, 1, 1))
    floor = world.spawn(ep.Transform((0, -9, 0)), ep.Collider(box))
    balls = world.spawn_many(ep.Transform([(0, 0, 0), (5, 0, 0)]), ep.RigidBody(), ep.Collider(ball))
    crate = world.spawn(ep.Transform((9, 0, 0), (0, 1, 0, 1)), ep.RigidBody(), ep.Collider(ep.Box((1, 1, 1))))
    zone = world.spawn(ep.Collider(ep.Sphere(3)), ep.Area())
    world.spawn(ep.Transform())
    world.step()

    def ids(**options):
        return {batch.shape: batch.ids.tolist() for batch in ep.instances(world, **options)}

    assert ids() == {box: [floor.id, crate.id], ball: balls.tolist()}
    assert ids(static=False) == {box: [crate.id], ball: balls.tolist()}
    assert ids(areas=True)[ep.Sphere(3)] == [zone.id]
    matrix = next(batch.matrices[1] for batch in ep.instances(world, 0.5) if batch.shape == box)
    assert matrix @ (1, 0, 0, 1) == pytest.approx((9, crate.transform.position[1] / 2, -1, 1), abs=1e-6)
    assert ep.instances(ep.World()) == []


def test_contact_lines_start_at_the_contact_points():
    world = ep.World()
    world.spawn(ep.Collider(ep.Plane()))
    crate = world.spawn(ep.Transform((3, 0.5, 0)), ep.RigidBody(), ep.Collider(ep.Box((1, 1, 1))))
    world.step(90)
    before, (points, colors) = world.state_hash(), ep.debug_lines(world, size=0.5)
    assert (len(points), colors.shape) == (4, (4, 3))
    assert points[:, 0] == pytest.approx(np.array([contact.point for contact in crate.contacts]), abs=1e-6)
    assert abs(points[:, 1] - points[:, 0]) == pytest.approx(np.tile((0, 0.5, 0), (4, 1)), abs=1e-6)
    assert world.state_hash() == before
    world.despawn(crate)
    assert ep.debug_lines(world).points.shape == (0, 2, 3)


def test_outlines_and_bounds_of_a_box_are_its_twelve_edges():
    world = ep.World()
    box = world.spawn(ep.Transform((5, 0, 0), (1, 2, 3, 4)), ep.Collider(ep.Box((1, 2, 3))))
    edges, bounds = ep.debug_lines(world, shapes=True).points, ep.debug_lines(world, bounds=True).points
    assert sorted(np.linalg.norm(edges[:, 1] - edges[:, 0], axis=1)) == pytest.approx(np.repeat([1, 2, 3], 4), abs=1e-5)
    assert edges.mean(axis=(0, 1)) == pytest.approx((5, 0, 0), abs=1e-5)
    assert len(bounds) == 12
    assert bounds.min(axis=(0, 1)) == pytest.approx(box.clip_bounds.min)
    assert bounds.max(axis=(0, 1)) == pytest.approx(box.clip_bounds.max)


def test_a_hinge_is_drawn_with_its_arm_and_axis():
    world = ep.World()
    bob = world.spawn(ep.Transform((2, 5, 0)), ep.RigidBody(), ep.Collider(ep.Sphere(0.2)))
    world.spawn(ep.Joint("hinge", bob, anchor=(0, 5, 0), axis=(0, 0, 1)))
    world.step(20)
    arm, link, axis = ep.debug_lines(world, size=1).points
    assert arm == pytest.approx(np.array([bob.transform.position, (0, 5, 0)]), abs=0.01)
    assert link == pytest.approx(np.tile((0, 5, 0), (2, 1)), abs=0.01)
    assert axis == pytest.approx(np.array([(0, 5, -0.5), (0, 5, 0.5)]), abs=0.01)
    assert len(ep.debug_lines(world, joints=False).points) == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ep.render_mesh(3), "shape"),
        (lambda: ep.render_mesh(ep.Sphere(1), segments=2), "segments"),
        (lambda: ep.instances("bounce"), "needs a World"),
        (lambda: ep.instances(ep.World(), 2), "alpha"),
        (lambda: ep.debug_lines(ep.World(), size=-1), "size"),
        (lambda: ep.Recording(None), "needs a World"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
