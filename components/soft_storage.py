"""Where a world keeps its soft bodies' arrays and forms.

New runs go at the ends of the tables. Once as much has been let go as is in use, all is packed together again, so
spawning and despawning cost by the body, on average.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecs_physics.components.soft_particles import Reading, bound_soft_bodies, catch_up, find_bodies_near, read_particles
from ecs_physics.dynamics.body import DYNAMIC
from ecs_physics.dynamics.soft import graphs
from ecs_physics.dynamics.soft.baking import bake
from ecs_physics.dynamics.soft.meshes import SoftMesh
from ecs_physics.dynamics.soft.rows import LANES, SoftBodyRow
from ecs_physics.ecs.state import State
from ecs_physics.kernel.arrays import lengths
from ecs_physics.kernel.jit import Kernel
from ecs_physics.kernel.loading import load
from ecs_physics.kernel.maths import Pose, Quat, Vec3, length, place
from ecs_physics.kernel.runs import append, pack, rows_in
from ecs_physics.kernel.values import assemble
from ecs_physics.tuning import SOFT_MARGIN
from ecs_physics.validation.checks import Array

KERNELS: tuple[Kernel[...], ...] = (*graphs.KERNELS, catch_up, bound_soft_bodies, read_particles, find_bodies_near)
RAY_KERNELS: list[Kernel[...]] = []
"""The queries put theirs here, for a world to call once it has a soft body."""
_LEAST_WASTE = 1 << 14  # particles
_TABLES = {"vertices": ["vertices"], "indices": ["triangles", "edges"], "anchors": ["pinned", "attachments"]}
_BAKED = ("forms", "links", "hinges", "faces", "tethers", "shares", "patches", "elements", "corners")


def load_kernels() -> None:
    if not all(kernel.loaded for kernel in (*KERNELS, *RAY_KERNELS)):
        load([*KERNELS, *RAY_KERNELS])


class SoftStorage:
    def __init__(self, state: State) -> None:
        self._tables, self._bodies = state.soft, state.soft_bodies
        self._forms: dict[tuple[SoftMesh, tuple[int, ...]], int] = {}  # their rows
        self._waste = 0  # in particles
        load_kernels()
        self._tables.cast_ray = RAY_KERNELS[0].address

    def mesh_of(self, body: SoftBodyRow) -> SoftMesh:
        tables = self._tables
        indices = (rows_in(tables.indices, run) for run in (body.triangles, body.edges))
        return SoftMesh(rows_in(tables.vertices, body.vertices), *indices)

    def blocks_of(self, body: SoftBodyRow) -> NDArray[Any]:
        first = body.positions.first // LANES
        return self._tables.blocks.data[first : first + body.positions.count // LANES + 1]

    def place(self, body: SoftBodyRow, mesh: SoftMesh) -> None:
        """Give a body rows for a mesh, with its particles all zeros."""
        tables, blocks = self._tables, len(mesh.vertices) // LANES + 1
        append(tables.vertices, body.vertices, mesh.vertices)
        append(tables.indices, body.triangles, mesh.triangles.ravel())
        append(tables.indices, body.edges, mesh.edges.ravel())
        spare = tables.blocks.count == 0  # lanes never write row 0
        tables.blocks.extend(np.zeros(blocks + spare, tables.blocks.data.dtype))
        first = tables.particles.extend(np.zeros(((blocks + spare) * LANES, 4), np.float32))
        body.positions.first, body.positions.count = first + spare * LANES, len(mesh.vertices)

    def write_lanes(self, body: SoftBodyRow, name: str, vectors: Array) -> None:
        blocks = self.blocks_of(body)
        padded = np.zeros((len(blocks) * LANES, 3), np.float32)
        padded[: len(vectors)] = vectors
        blocks[name]["lanes"] = padded.reshape(-1, LANES, 3).transpose(0, 2, 1)

    def write_positions(self, body: SoftBodyRow, positions: Array) -> None:
        rows_in(self._tables.particles, body.positions)[:, :3] = positions
        self.write_lanes(body, "previous", positions)
        self.write_lanes(body, "rested", positions)

    def renew_form(self, body: SoftBodyRow) -> None:
        """For its anchors as they are now."""
        pins, attached = (
            rows_in(self._tables.anchors, run)["vertex"].tolist() for run in (body.pinned, body.attachments)
        )
        self.give_form(body, self.mesh_of(body), pins + attached)

    def give_form(self, body: SoftBodyRow, mesh: SoftMesh, held: list[int]) -> None:
        tables, key = self._tables, (mesh, tuple(sorted(held)))
        if key not in self._forms:
            baked, row = bake(*key), np.zeros(1, tables.forms.data.dtype)
            for name, rows in baked.tables.items():
                row[name] = getattr(tables, name).extend(rows), len(rows)
            for name, number in baked.numbers.items():
                row[name] = number
            self._forms[key] = tables.forms.extend(row)
        body.form = self._forms[key]
        body.first_box = tables.boxes.extend(np.zeros((tables.forms[body.form].patches.count, 6), np.float32))

    def let_go(self, body: SoftBodyRow) -> None:
        """Note that some of its runs, or its form, are no longer used."""
        self._waste += body.positions.count + LANES

    def tidy(self, state: State) -> None:
        """Call it only while every body has all its runs."""
        if self._waste > _LEAST_WASTE and 2 * self._waste > self._tables.particles.count:
            self._pack()
            self._keep_used_forms()
            self._waste = 0
            bound_soft_bodies(state)

    def _pack(self) -> None:
        tables, rows = self._tables, self._bodies.rows.used[1:]
        for table, names in _TABLES.items():
            runs = np.concatenate([rows[name] for name in names])
            firsts = pack(getattr(tables, table), runs["first"], runs["count"])
            for name, own in zip(names, np.split(firsts, len(names)), strict=True):
                rows[name]["first"] = own
        firsts, counts = rows["positions"]["first"] // LANES, rows["positions"]["count"] // LANES + 1
        pack(tables.blocks, firsts, counts, 1)
        rows["positions"]["first"] = pack(tables.particles, firsts * LANES, counts * LANES, LANES)

    def _keep_used_forms(self) -> None:
        tables, rows = self._tables, self._bodies.rows.used[1:]
        used, rows["form"] = np.unique(rows["form"], return_inverse=True)
        numbers = {old: new for new, old in enumerate(used.tolist())}
        self._forms = {key: numbers[old] for key, old in self._forms.items() if old in numbers}
        pack(tables.forms, used, np.ones_like(used))
        forms = tables.forms.used
        for name in _BAKED[1:]:
            forms[name]["first"] = pack(getattr(tables, name), forms[name]["first"], forms[name]["count"])
        counts = forms["patches"]["count"][rows["form"]]
        rows["first_box"] = pack(tables.boxes, np.zeros_like(counts), counts)

    def restore(self, state: State) -> None:
        """A snapshot has brought the meshes and the particles. Forms that the world has already are not baked again."""
        self._tables.boxes.count = 0
        for index in range(1, self._bodies.rows.count):
            self.renew_form(self._bodies.rows[index])
        rows = self._bodies.rows.used[1:]
        if len(self._forms) > 2 * len(np.unique(rows["form"])) + 8:
            self._keep_used_forms()
        self._waste = self._tables.particles.count - int(rows["positions"]["count"].sum()) - LANES * len(rows)
        bound_soft_bodies(state)


def storage_of(state: State) -> SoftStorage:
    kept = vars(state.soft)
    if "storage" not in kept:
        kept["storage"] = SoftStorage(state)
    return kept["storage"]  # type: ignore[no-any-return]


_readings: list[Reading] = []  # those that no thread is using


def read(state: State, slot: int, what: int, alpha: float = 1.0) -> Array:
    """A vector for each particle, in a new array."""
    found = np.empty((state.soft_bodies[slot].positions.count, 3))
    reading = _readings.pop() if _readings else Reading.allocate()
    reading.vectors.borrow(found)
    read_particles(state, slot, reading, what, alpha)
    _readings.append(reading)
    return found


def borne_by(state: State, slot: int) -> NDArray[Any]:
    """The slots of the dynamic bodies that it may hold up."""
    reading, near = Reading.allocate(), np.empty(state.entities.count + 1, np.int32)
    reading.slots.borrow(near)
    anchors = rows_in(state.soft.anchors, state.soft_bodies[slot].attachments)
    tied = anchors["slot"][state.entities.data["id"][anchors["slot"]] == anchors["body"]]
    slots = np.union1d(near[: find_bodies_near(state, slot, reading)], tied).astype(np.intp)
    alive = state.entities.data["components"][slots] != 0
    return np.compress(alive & (state.bodies.data["motion"][slots] == DYNAMIC), slots)


def overlapping(state: State, centre: Vec3, reach: float) -> NDArray[Any]:
    """The slots of the soft bodies that may come within `reach` metres of a point."""
    slots, rows = state.soft_bodies.holders, state.soft_bodies.rows.used[1:]
    poses, local = state.transforms.data[slots], state.soft.forms.data["centre"][rows["form"]]
    origins = place(Pose(Vec3(*poses["position"].T), assemble(Quat, iter(poses["rotation"].T))), Vec3(*local.T))
    sizes = lengths(np.maximum(-rows["box"][:, :3], rows["box"][:, 3:])) + rows["radius"] + SOFT_MARGIN
    return np.compress(length(origins - centre) <= sizes + reach, slots)
