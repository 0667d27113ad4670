"""Lets a character come up through a one-sided mesh, and fall back if it does not clear it.

A triangle is solid for a shape whose centre is in front of it. So halfway through, a character is suddenly deep in the
mesh, and would be lifted onto it. If it came from behind, it passes such triangles until it is out of them, on either
side. If it was put there, or the ground has risen, it is lifted.
"""

from ecs_physics.components.transform import pose_of
from ecs_physics.dynamics.contacts import Manifold, Pair, least_separation
from ecs_physics.ecs.state import State
from ecs_physics.geometry.collision.casts import Cast, cast_against, set_straight
from ecs_physics.geometry.shapes.baked import MESH
from ecs_physics.kernel.decorators import helper
from ecs_physics.kernel.lanes import maximum, select
from ecs_physics.kernel.maths import IDENTITY, ZERO, Pose, Vec3, dot
from ecs_physics.kernel.tables import scratch
from ecs_physics.systems.characters.rows import Walker
from ecs_physics.systems.characters.sensing import drop_manifold, sole_height
from ecs_physics.systems.poses import pose_before
from ecs_physics.tuning import tolerance_for

CLEAR, PASSING, SURFACING = range(3)
_FLOOR_LIKE = 0.5  # cosine


@helper
def _is_deep(state: State, walker: Walker, pair: Pair, manifold: Manifold) -> bool:
    """Near the mesh's rim the way out is sideways. That counts if the rim is well inside it."""
    is_floor = dot(manifold.normal, walker.up) > _FLOOR_LIKE
    return -least_separation(manifold) > select(is_floor, pair.tolerance, 0.5 * state.bodies[walker.slot].inner)


@helper
def _has_just_crossed(state: State, walker: Walker, pair: Pair, manifold: Manifold) -> bool:
    """Whether its own motion has brought its centre through the surface. A recycled manifold may be late to tell."""
    character, body, mesh = state.characters[walker.slot], state.bodies[walker.slot], pair.ends[0].body
    normal = select(dot(manifold.normal, walker.up) > _FLOOR_LIKE, manifold.normal, walker.up)
    rise = dot(body.travel - state.bodies[mesh].travel, normal)
    if rise <= 0.0 and (character.ground or character.unsettled):
        return False
    slack, ray = 2.0 * pair.tolerance + abs(dot(body.fall, normal)), scratch(Cast)
    start = Pose(state.transforms[walker.slot].position + normal * slack, IDENTITY)
    set_straight(ray, state.colliders[walker.slot].shape, start, normal * -(maximum(rise, 0.0) + 2.0 * slack))
    ray.ball = 0.1 * walker.probe
    return cast_against(state.geometry, ray, state.colliders[mesh].shape, pose_of(state.transforms[mesh]))


@helper
def pass_meshes(state: State, walker: Walker) -> None:
    """Before the solver: drop the manifolds of the triangles that it is passing."""
    character, edge = state.characters[walker.slot], state.graph[walker.slot].first_edge
    sunk, character.sunk = character.sunk, CLEAR
    while edge:
        pair = state.pairs[edge >> 1]
        shape = state.geometry.shapes[state.colliders[pair.ends[0].body].shape]
        is_sheet = shape.kind == MESH and not (shape.grid and state.geometry.grids[shape.grid - 1].thickness > 0.0)
        index, edge = select(is_sheet, pair.manifold, 0), pair.ends[edge & 1].next
        while index:
            manifold = state.manifolds[index]
            index = manifold.next
            if not _is_deep(state, walker, pair, manifold):
                continue
            if sunk == CLEAR:
                sunk = select(_has_just_crossed(state, walker, pair, manifold), PASSING, SURFACING)
            character.sunk = sunk
            if sunk == PASSING:
                drop_manifold(pair, manifold)


@helper
def sole_for(state: State, walker: Walker) -> Vec3:
    """After the solver: the offset from its centre that must be over a triangle for its casts to meet that."""
    slot, position = walker.slot, state.transforms[walker.slot].position
    if state.characters[slot].sunk == PASSING:
        sole = sole_height(state, walker, state.colliders[slot].shape, position) + walker.probe
        return walker.up * (sole - dot(position, walker.up))
    risen = maximum(dot(position - pose_before(state, slot).position, walker.up), 0.0)
    return select(
        state.characters[slot].ground != 0, ZERO, walker.up * -(risen + 2.0 * tolerance_for(state.bodies[slot].size))
    )
