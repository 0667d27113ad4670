"""Which extensions are read, which say nothing about physics, and what to tell the user about the rest."""

import fnmatch
from collections.abc import Callable, Iterator

from ecs_physics.io.importers.gltf.objects import Item
from ecs_physics.validation import checks

KHR, OMI, OMI_JOINT = "KHR_physics_rigid_bodies", "OMI_physics_body", "OMI_physics_joint"
INSTANCING = "EXT_mesh_gpu_instancing"
SHAPE_TABLES = {KHR: "KHR_implicit_shapes", OMI: "OMI_physics_shape"}
COMPRESSIONS = ("KHR_draco_mesh_compression", "EXT_meshopt_compression", "KHR_meshopt_compression")
Ignore = Callable[[str, str], None]
"""Takes a kind of thing that is not honoured, and one of them."""
_READ = (KHR, OMI, OMI_JOINT, INSTANCING, *SHAPE_TABLES.values(), *COMPRESSIONS, "KHR_mesh_quantization")
_OF_LOOKS = (
    *("*_material*", "*_texture*", "*_lights_*", "*_audio*", "*_xmp*", "*_techniques_*", "KHR_node_*ability"),
    *("KHR_node_visibility", "KHR_animation_pointer", "MSFT_lod", "MSFT_packing_*", "GODOT_single_root"),
)
_ROUND = "height radius radiusBottom radiusTop"
_AXES = "linearAxes angularAxes stiffness damping"
_KEYS = {
    "node": "motion collider trigger joint",
    "motion": "type isKinematic mass centerOfMass inertiaDiagonal inertiaOrientation linearVelocity angularVelocity "
    "gravityFactor",
    "collider": "geometry shape node mesh convexHull physicsMaterial collisionFilter",
    "trigger": "geometry shape node mesh convexHull nodes collisionFilter",
    "geometry": "shape node mesh convexHull",
    "joint": "connectedNode joint enableCollision constraints nodeA nodeB",
    "root": "shapes physicsMaterials collisionFilters physicsJoints constraints",
    "shapes": "type box sphere capsule cylinder plane convex trimesh",
    "box": "size",
    "sphere": "radius",
    "capsule": _ROUND,
    "cylinder": _ROUND,
    "plane": "sizeX sizeZ doubleSided",
    "convex": "mesh",
    "trimesh": "mesh",
    "physicsMaterials": "staticFriction dynamicFriction restitution frictionCombine restitutionCombine",
    "collisionFilters": "collisionSystems collideWithSystems notCollideWithSystems",
    "physicsJoints": "limits drives",
    "limits": f"{_AXES} min max",
    "constraints": f"{_AXES} lowerLimit upperLimit",
    "drives": "type mode axis maxForce positionTarget velocityTarget stiffness damping",
}
"""Those that are read, by the key of the object that has them."""
_ROOT_OF_A_NODE = {KHR: "node", OMI: "node", OMI_JOINT: "joint", SHAPE_TABLES[OMI]: ""}


def _is_known(name: str) -> bool:
    is_physical = any(word in name.lower() for word in ("physics", "colli"))
    return name in _READ or (not is_physical and any(fnmatch.fnmatchcase(name, each) for each in _OF_LOOKS))


def check_required(root: Item) -> None:
    for index, name in enumerate(root.values("extensionsRequired", checks.TEXT)):
        if not _is_known(name):
            cause = f"the file needs the extension {checks.show(name)}, which is not read; export it without that"
            raise root.error(cause, "extensionsRequired", index)


def _unknown_keys(value: object, kind: str) -> Iterator[str]:
    for each in value if isinstance(value, list) else [value]:
        for key, member in each.items() if isinstance(each, dict) else ():
            if key not in (*_KEYS.get(kind, "").split(), "name", "extras", "extensions"):
                yield key
            elif key in _KEYS and key != kind and not (kind == "geometry" or key == "node"):
                yield from _unknown_keys(member, key)


def list_unread(root: Item, ignore: Ignore) -> None:
    """Drafts of the physics extensions have had other keys, and later ones will."""
    for name in root.values("extensionsUsed", checks.TEXT):
        if not _is_known(name):
            ignore("extensions", name)
    tables = [(root, name, "root") for name in (KHR, OMI, OMI_JOINT, *SHAPE_TABLES.values())]
    nodes = [(node, name, kind) for node in root.items("nodes") for name, kind in _ROOT_OF_A_NODE.items()]
    for owner, name, kind in tables + nodes:
        for key in _unknown_keys(owner["extensions"].fields.get(name), kind):
            ignore(f"unknown keys of {name}", key)
    for each in root.items("animations"):
        ignore("animations", each.label())
    default = root.fields.get("scene", 0)
    for each in root.items("scenes"):
        if each.path[-1] != default:
            ignore("scenes other than the default", each.label())
