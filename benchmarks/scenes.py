"""The benchmark scenes, as scene documents. Each returns (scene, untimed steps, timed steps)."""

import numpy as np


def box(x, y, z):
    return {"type": "box", "size": [x, y, z]}


def static(shape, position):
    return {"transform": {"position": list(position)}, "collider": {"shape": shape}}


def dynamic(shape, position, **collider):
    return {
        "transform": {"position": [float(v) for v in position]},
        "rigid_body": {},
        "collider": {"shape": shape, **collider},
    }


def document(entities, **settings):
    return {"version": 1, "settings": settings, "entities": entities}


def rock(points, radius, seed):
    cloud = np.random.default_rng(seed).normal(size=(points, 3))
    return {"type": "hull", "points": (radius * cloud / np.linalg.norm(cloud, axis=1)[:, None]).round(4).tolist()}


def grid_mesh(cells, spacing, height):
    """A square mesh centred on the origin, facing up, with y = height(x, z)."""
    line = (np.arange(cells + 1) - cells / 2) * spacing
    x, z = (a.ravel() for a in np.meshgrid(line, line, indexing="ij"))
    corner = (np.arange(cells)[:, None] * (cells + 1) + np.arange(cells)).ravel()[:, None]
    triangles = np.concatenate([np.add(corner, [0, 1, cells + 1]), np.add(corner, [1, cells + 2, cells + 1])])
    return {"type": "mesh", "vertices": np.c_[x, height(x, z), z].tolist(), "triangles": triangles.tolist()}


def pen(width):
    reach = width / 2 + 1
    walls = [static(box(2, 60, width + 4), (s * reach, 30, 0)) for s in (-1, 1)]
    walls += [static(box(width + 4, 60, 2), (0, 30, s * reach)) for s in (-1, 1)]
    return [static(box(width + 4, 2, width + 4), (0, -1, 0)), *walls]


def scatter(shapes, counts, spacing, lowest, seed):
    rng = np.random.default_rng(seed)
    centre = np.array([(counts[0] - 1) / 2, 0, (counts[2] - 1) / 2])
    return [
        dynamic(
            shapes[rng.integers(len(shapes))],
            (np.array(cell) - centre) * spacing + (0, lowest, 0) + rng.uniform(-0.1, 0.1, 3),
        )
        for cell in np.ndindex(*counts)
    ]


MIXED = [
    box(0.9, 0.9, 0.9),
    {"type": "sphere", "radius": 0.5},
    {"type": "capsule", "radius": 0.3, "height": 1.2},
    rock(16, 0.6, 1),
]


def pyramid(base=100):
    """5,050 cubes, one cube deep: the solver. Same geometry as Box3D's large_pyramid."""
    cubes = [
        dynamic(box(1, 1, 1), (j + 0.5 * (i + 1 - base), i + 0.5, 0), density=100)
        for i in range(base)
        for j in range(base - i)
    ]
    return document([static(box(800, 2, 800), (0, -1, 0)), *cubes], gravity=[0, -10, 0], sleep=False), 1, 100


def pile(side=16):
    """4,096 boxes, spheres, capsules and rocks falling into a pen: every stage."""
    return document(pen(1.5 * side + 2) + scatter(MIXED, (side, 16, side), 1.5, 1, 2), sleep=False), 1, 240


def terrain():
    """1,764 mixed bodies tumbling over 20,000 triangles: mesh contacts."""
    ground = static(grid_mesh(100, 1.0, lambda x, z: np.sin(x / 3) * np.cos(z / 3) + (x * x + z * z) / 500), (0, 0, 0))
    return document([ground, *scatter(MIXED, (21, 4, 21), 2.0, 5, 3)], sleep=False), 1, 240


def joint_grid(n=100):
    """10,000 spheres hanging on 19,800 ball joints, no contacts. Same geometry as Box3D's joint_grid."""
    ball = {"type": "sphere", "radius": 0.4}
    entities = [
        {"name": f"{k}_{i}", **(dynamic if i else static)(ball, (k, -i, 0))} for k in range(n) for i in range(n)
    ]
    for entity in entities:
        entity["collider"].update(layer=2, mask=1)
    entities += [
        {"joint": {"type": "ball", "a": f"{k - dk}_{i - di}", "b": f"{k}_{i}", "anchor": [k - dk / 2, di / 2 - i, 0]}}
        for k in range(n)
        for i in range(n)
        for dk, di in ((0, 1), (1, 0))
        if k >= dk and i >= di
    ]
    return document(entities, gravity=[0, -10, 0], sleep=False), 1, 60


def game():
    """100 mixed bodies: the fixed cost of a step."""
    return document(pen(9) + scatter(MIXED, (5, 4, 5), 1.5, 1, 4), sleep=False), 1, 600


def asleep():
    """10,000 cubes at rest, asleep: what an idle level costs."""
    cubes = [dynamic(box(1, 1, 1), (2 * i - 100, 0.5, 2 * j - 100)) for i in range(100) for j in range(100)]
    return document([static(box(400, 2, 400), (0, -1, 0)), *cubes]), 180, 200


def towers():
    """400 stacks of ten cubes: many small islands."""
    cubes = [dynamic(box(1, 1, 1), (3 * i - 30, k + 0.5, 3 * j - 30)) for i, k, j in np.ndindex(20, 10, 20)]
    return document([static(box(200, 2, 200), (0, -1, 0)), *cubes], sleep=False), 1, 120


def rubble():
    """2,304 cylinders and rocks of 32 points falling into a pen: the general narrow phase."""
    shapes = [{"type": "cylinder", "radius": 0.45, "height": 0.9}, rock(32, 0.6, 5), rock(32, 0.5, 6)]
    return document(pen(20) + scatter(shapes, (12, 16, 12), 1.5, 1, 7), sleep=False), 1, 240


def chains(count=200, links=50):
    """200 chains of 50 spheres on ball joints, swinging down from level."""
    entities = [
        {"name": f"{k}_{i}", **(dynamic if i else static)({"type": "sphere", "radius": 0.4}, (i, 0, 2 * k))}
        for k, i in np.ndindex(count, links + 1)
    ]
    for entity in entities:
        entity["collider"].update(layer=2, mask=1)
    entities += [
        {"joint": {"type": "ball", "a": f"{k}_{i}", "b": f"{k}_{i + 1}", "anchor": [i + 0.5, 0, 2 * k]}}
        for k, i in np.ndindex(count, links)
    ]
    return document(entities, sleep=False), 1, 180


def cars(side=15):
    """225 cars of 1,500 kg at full throttle, with four driven wheels each."""
    wheels = [{"position": [x, -0.18, z], "radius": 0.3, "drive": True} for z in (1.4, -1.4) for x in (0.9, -0.9)]
    parts = {"rigid_body": {"mass": 1500}, "vehicle": {"forward": [0, 0, 1], "throttle": 1, "wheels": wheels}}
    fleet = [dynamic(box(1.8, 0.4, 4), (5 * i, 0.9, 8 * j)) | parts for j, i in np.ndindex(side, side)]
    return document([static(box(1000, 2, 1000), (0, -1, 0)), *fleet]), 10, 240


def off_road():
    """The same cars over 80,000 triangles of bumps."""
    scene, untimed, timed = cars()
    scene["entities"][0] = static(grid_mesh(200, 1.0, lambda x, z: np.sin(x / 3) * np.cos(z / 3) / 4), (35, -0.2, 85))
    return scene, untimed, timed


SCENES = {scene.__name__: scene for scene in (pyramid, joint_grid, pile, terrain, game, asleep, towers, rubble, chains)}
SCENES |= {"cars": cars, "off_road": off_road}
