"""Casts a few rays together, through the world's BVHs and the meshes in them. Each gets the same bits as alone."""

from typing import Annotated

from ecs_physics.components.transform import pose_of
from ecs_physics.ecs.state import State
from ecs_physics.ecs.surfaces import shape_for_rays
from ecs_physics.geometry.collision.mesh_leaves import first_node_of
from ecs_physics.geometry.collision.rays import Ray, frame_along, hit_bundle, into_shape, out_of_shape
from ecs_physics.geometry.shapes.baked import MESH
from ecs_physics.geometry.shapes.bundles import ask_for_bundle
from ecs_physics.geometry.streams import RAYS, Stream, set_out, walk_on, walk_to_leaves
from ecs_physics.geometry.traversal import aim
from ecs_physics.kernel.decorators import helper, inlined
from ecs_physics.kernel.lanes import is_set
from ecs_physics.kernel.maths import ZERO, Mat3
from ecs_physics.kernel.tables import Row, Span, scratch
from ecs_physics.queries.filter import is_sought
from ecs_physics.queries.rays import begin_trial, hit_soft_bodies, hit_sooner, take_if_sooner
from ecs_physics.queries.search import Search


class _Visit(Row):
    """A ray's, to a mesh."""

    ray: int
    slot: int
    shape: int
    skipped: float
    frame: Mat3
    local: Ray


class Volley(Row):
    rays: Annotated[Span[Ray], RAYS]
    visits: Annotated[Span[_Visit], RAYS]
    among_bodies: Stream
    in_meshes: Stream  # by visit


@inlined
def _is_plain_mesh(state: State, slot: int, mask: int) -> bool:
    collider = state.colliders[slot]
    shape = state.geometry.shapes[shape_for_rays(state, slot)]
    return shape.kind == MESH and not is_set(collider.one_way.x) and collider.layer & mask != 0


@inlined
def _begin_visit(state: State, volley: Volley, place: int, ray: int, slot: int) -> None:
    visit, trial = volley.visits[place], scratch(Ray)
    visit.ray, visit.slot, visit.shape = ray, slot, shape_for_rays(state, slot)
    mesh, local = state.geometry.shapes[visit.shape], visit.local
    begin_trial(volley.rays[ray], trial)
    visit.skipped = into_shape(mesh, pose_of(state.transforms[slot]), trial, local)
    visit.frame = frame_along(local.direction)
    aim(volley.in_meshes.walks[place], local.origin, ZERO, local.direction)
    set_out(state.geometry.nodes, volley.in_meshes, place, first_node_of(state.geometry, mesh), local.distance)


@helper
def _visit_meshes(state: State, volley: Volley, count: int) -> None:
    geometry, stream, trial = state.geometry, volley.in_meshes, scratch(Ray)
    while stream.walking_count:
        arrived = walk_to_leaves(geometry.nodes, stream)
        for place in range(arrived):
            number = stream.arrived[place]
            ask_for_bundle(geometry, geometry.shapes[volley.visits[number].shape], -stream.walks[number].child - 1)
        for place in range(arrived):
            number = stream.arrived[place]
            visit = volley.visits[number]
            hit_bundle(
                geometry, geometry.shapes[visit.shape], -stream.walks[number].child - 1, visit.frame, visit.local
            )
        for place in range(arrived):
            number = stream.arrived[place]
            walk_on(stream, number, volley.visits[number].local.distance)
    for number in range(count):
        visit = volley.visits[number]
        if out_of_shape(state.transforms[visit.slot].rotation, visit.local, visit.skipped, trial):
            take_if_sooner(state, visit.slot, trial, volley.rays[visit.ray])


@helper
def cast_volley(state: State, search: Search, volley: Volley, count: int) -> None:
    """The first `count` of its rays."""
    stream, rays = volley.among_bodies, volley.rays
    stream.walking_count = volley.in_meshes.walking_count = 0
    for ray in range(count):
        rays[ray].slot = 0
        aim(stream.walks[ray], rays[ray].origin, ZERO, rays[ray].direction)
    for moving in range(1 - search.static, 2):
        bvh = state.moving_bvh if moving else state.static_bvh
        for ray in range(count if bvh.leaves else 0):
            set_out(bvh.nodes, stream, ray, 0, rays[ray].distance)
        while stream.walking_count:
            arrived, visits = walk_to_leaves(bvh.nodes, stream), 0
            for place in range(arrived):
                ray = stream.arrived[place]
                slot = -stream.walks[ray].child
                if not is_sought(state, search, slot):
                    continue
                if _is_plain_mesh(state, slot, search.mask):
                    _begin_visit(state, volley, visits, ray, slot)
                    visits += 1
                else:
                    hit_sooner(state, slot, rays[ray], search.mask)
            _visit_meshes(state, volley, visits)
            for place in range(arrived):
                ray = stream.arrived[place]
                walk_on(stream, ray, rays[ray].distance)
    for ray in range(count):
        hit_soft_bodies(state, search, rays[ray], False)
