"""Writes .map and .cm text, and walks in it. Arguments are in the map's units, with Z up."""

import itertools

import numpy as np

import ecs_physics as ep

INCH = 0.0254
FORMS = ("quake", "quake2", "valve", "brushDef", "brushDef3")
_TAILS = {"quake": "0 0 0 1 1", "quake2": "0 0 0 1 1 0 0 0", "valve": "[ 1 0 0 0 ] [ 0 -1 0 0 ] 0 1 1"}
_TEXTURE = "( ( 0.01 0 0 ) ( 0 0.01 0 ) )"


def metres(x, y, z):
    """A place in a map, in the world."""
    return np.array([x, z, -y]) * INCH


def group(numbers):
    return f"( {' '.join(f'{number + 0:.14g}' for number in numbers)} )"


def box_planes(low, high):
    axes = np.eye(3)
    return [(sign * axes[k], sign * end[k]) for k in range(3) for sign, end in ((-1, low), (1, high))]


def side(normal, offset, material, form):
    if form == "brushDef3":
        return f'{group([*normal, -offset])} {_TEXTURE} "textures/{material}" 0 0 0'
    first = np.cross(normal, np.eye(3)[np.argmin(abs(normal))]) * 64
    points = " ".join(group(normal * offset + arm) for arm in (first, 0, np.cross(normal, first)))
    return f"{points} {_TEXTURE} {material} 0 0 0" if form == "brushDef" else f"{points} {material} {_TAILS[form]}"


def brush(planes, material="stone", form="quake"):
    """`material` may be a list, with one for each side."""
    materials = itertools.repeat(material) if isinstance(material, str) else material
    sides = "\n".join(side(*plane, each, form) for plane, each in zip(planes, materials, strict=False))
    return f"{{\n{form}\n{{\n{sides}\n}}\n}}" if form.startswith("brush") else f"{{\n{sides}\n}}"


def box(low, high, material="stone", form="quake"):
    return brush(box_planes(low, high), material, form)


def patch(points, cuts=None, material="stone"):
    counts = [*np.shape(points)[:2], *(cuts or ()), 0, 0, 0]
    rows = "\n".join(f"( {' '.join(group([*point, 0, 0]) for point in row)} )" for row in points)
    return f'{{\npatchDef{3 if cuts else 2}\n{{\n"{material}"\n{group(counts)}\n(\n{rows}\n)\n}}\n}}'


def entity(classname, *primitives, **keys):
    pairs = [f'"{key}" "{value}"' for key, value in {"classname": classname, **keys}.items()]
    return "\n".join(["{", *pairs, *primitives, "}\n"])


FLOOR = box((-1024, -1024, -16), (1024, 1024, 0))
SLAB = box((0, -40, 0), (8, 40, 96))
SWITCH = box((-300, -16, 0), (-268, 16, 64))
GATE = entity("func_door", SLAB, targetname="gate", angle=-1, wait=-1, speed=400)


def walker(world, x, y=0, speed=0.0):
    place = ep.Transform(metres(x, y, 0) + np.array([0, 0.9, 0]))
    return world.spawn(place, ep.Collider(ep.Capsule(0.3, 1.8)), ep.Character(walk_velocity=(speed, 0, 0)), name="me")


def opens(world, name, x=-284):
    walker(world, x)
    world.step(30)
    return world[name].mover.progress > 0


def travel(world, name, steps):
    """In the map's units and axes."""
    start = world[name].transform.position
    world.step(steps)
    x, y, z = (world[name].transform.position - start) / INCH
    return np.array([x, -z, y])


def level(*entities, world=(FLOOR,), doom=False):
    return "Version 2\n" * doom + entity("worldspawn", *world) + "".join(entities)


def box_faces(low, high):
    """The corners of each, counter-clockwise from outside."""
    corners = np.array(list(itertools.product(*zip(low, high, strict=True))), float)
    return corners[[[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]]]


def collision_model(boxes, polygons=(), name="worldMap"):
    """`boxes` are each a low corner, a high one and contents. `polygons` are further faces."""
    faces = [*(face for low, high, _ in boxes for face in box_faces(low, high)), *map(np.array, polygons)]
    vertices, edges, lines = [], ["( 0 0 ) 0 0"], []
    for face in faces:
        numbers = []
        for k in range(len(face)):
            ends, sign = (len(vertices) + k, len(vertices) + (k + 1) % len(face)), (-1) ** k
            numbers.append(sign * len(edges))
            edges.append(f"{group(ends[::sign])} 0 2")
        vertices += map(group, face)
        normal = np.cross(face[1] - face[0], face[2] - face[0])
        normal = normal / np.linalg.norm(normal)
        bounds = f"{group(face.min(axis=0))} {group(face.max(axis=0))}"
        lines.append(f'{len(face)} {group(numbers)} {group(normal)} {normal @ face[0]:.9g} {bounds} "textures/stone"')
    brushes = [
        "\n".join(["6 {", *(f"{group(normal)} {offset}" for normal, offset in box_planes(low, high))])
        + f"\n}} {group(low)} {group(high)} {contents}"
        for low, high, contents in boxes
    ]
    return "\n".join(
        [
            f'collisionModel "{name}" {{',
            *[f"vertices {{ /* numVertices = */ {len(vertices)}", *vertices, "}"],
            *[f"edges {{ {len(edges)}", *edges, "}"],
            *["nodes {", "( -1 0 )", "}"],
            *["polygons /* polygonMemory = */ 64 {", *lines, "}"],
            *["brushes {", *brushes, "}"],
            "}\n",
        ]
    )


CM_HEADING = 'CM "1.00"\n\n0\n\n'
