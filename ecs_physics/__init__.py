"""A data-oriented 3D physics engine. The names in `__all__` are the public interface; all else is private."""

import os as _os

if not _os.path.isdir(_os.path.join(__path__[0], "systems")):  # a checkout keeps three folders at its top level
    __path__.append(_os.path.dirname(__path__[0]))

from ecs_physics import aliases as _aliases
from ecs_physics.batch import run_batch
from ecs_physics.components.area import Area
from ecs_physics.components.character import Character
from ecs_physics.components.clip_bounds import ClipBounds
from ecs_physics.components.collider import ALL, Collider
from ecs_physics.components.joint import Joint
from ecs_physics.components.mover import Mover
from ecs_physics.components.rigid_body import RigidBody
from ecs_physics.components.soft_body import SoftBody
from ecs_physics.components.soft_fields import Attachment
from ecs_physics.components.team import Team
from ecs_physics.components.transform import Transform
from ecs_physics.components.vehicle import Vehicle
from ecs_physics.components.velocity import Velocity
from ecs_physics.components.wheels import MountedWheel
from ecs_physics.dynamics.joint_parts import Axis, Frame, Motor, Spring
from ecs_physics.dynamics.motions import Binary, Constant, Driven, Motion, Oscillate, Path
from ecs_physics.dynamics.wheels import Wheel
from ecs_physics.ecs.arrays import EntityArray
from ecs_physics.ecs.component import Component
from ecs_physics.ecs.declaring import component
from ecs_physics.ecs.entity import Contact, Entity
from ecs_physics.ecs.settings import Settings
from ecs_physics.ecs.time_groups import TimeGroups
from ecs_physics.ecs.vectors import Quaternion, Vector
from ecs_physics.geometry.shapes.descriptions import (
    Box,
    Capsule,
    Child,
    Compound,
    Cone,
    Cylinder,
    Heightfield,
    Hull,
    Mesh,
    Model,
    Plane,
    Shape,
    Sphere,
)
from ecs_physics.geometry.shapes.descriptions import set_model_loader as _set_model_loader
from ecs_physics.geometry.shapes.materials import Material
from ecs_physics.integrations.processor import PhysicsProcessor
from ecs_physics.io.documents.errors import SceneError
from ecs_physics.io.importers import MATERIALS, import_level
from ecs_physics.io.importers.models.manager import load_model as _load_model
from ecs_physics.io.scene.ragdolls import ragdoll
from ecs_physics.io.scene.schema import scene_schema
from ecs_physics.io.scene.skeletons import Bone
from ecs_physics.io.scene.source import bundled_scenes
from ecs_physics.precompile import warmup
from ecs_physics.queries.bodies import Bodies, Poses
from ecs_physics.queries.clip import Clip
from ecs_physics.queries.columns import Columns
from ecs_physics.queries.entities import Query
from ecs_physics.queries.events import Event, EventKind, Events
from ecs_physics.queries.explosions import BlastHit
from ecs_physics.queries.puppets import Puppet
from ecs_physics.queries.results import Deferred, Hit, Hits, Touch, Trace
from ecs_physics.render import (
    Instances,
    Lines,
    Recording,
    RenderMesh,
    Viewer,
    debug_lines,
    instances,
    render_mesh,
    soft_meshes,
    view,
)
from ecs_physics.schedule.compiled.declaring import system
from ecs_physics.schedule.compiled.pending import PendingContact
from ecs_physics.schedule.profiler import Profile, Timing
from ecs_physics.schedule.scheduler import Scheduler
from ecs_physics.shipping.marks import bake
from ecs_physics.world import World, load_scene

_aliases.install()
_set_model_loader(_load_model)

__version__ = "0.1.0"
__all__ = [
    "ALL",
    "MATERIALS",
    "Area",
    "Attachment",
    "Axis",
    "Binary",
    "BlastHit",
    "Bodies",
    "Bone",
    "Box",
    "Capsule",
    "Character",
    "Child",
    "Clip",
    "ClipBounds",
    "Collider",
    "Columns",
    "Component",
    "Compound",
    "Cone",
    "Constant",
    "Contact",
    "Cylinder",
    "Deferred",
    "Driven",
    "Entity",
    "EntityArray",
    "Event",
    "EventKind",
    "Events",
    "Frame",
    "Heightfield",
    "Hit",
    "Hits",
    "Hull",
    "Instances",
    "Joint",
    "Lines",
    "Material",
    "Mesh",
    "Model",
    "Motion",
    "Motor",
    "MountedWheel",
    "Mover",
    "Oscillate",
    "Path",
    "PendingContact",
    "PhysicsProcessor",
    "Plane",
    "Poses",
    "Profile",
    "Puppet",
    "Quaternion",
    "Query",
    "Recording",
    "RenderMesh",
    "RigidBody",
    "SceneError",
    "Scheduler",
    "Settings",
    "Shape",
    "SoftBody",
    "Sphere",
    "Spring",
    "Team",
    "TimeGroups",
    "Timing",
    "Touch",
    "Trace",
    "Transform",
    "Vector",
    "Vehicle",
    "Velocity",
    "Viewer",
    "Wheel",
    "World",
    "bake",
    "bundled_scenes",
    "component",
    "debug_lines",
    "import_level",
    "instances",
    "load_scene",
    "ragdoll",
    "render_mesh",
    "run_batch",
    "scene_schema",
    "soft_meshes",
    "system",
    "view",
    "warmup",
]
