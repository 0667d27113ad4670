"""Writes tracks as a web page that plays them, with nothing to fetch."""

import base64
import zlib
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ecs_physics.geometry.shapes.descriptions import Plane, Shape, Sphere
from ecs_physics.pages import page
from ecs_physics.render.colours import GLASS, LIT
from ecs_physics.render.framing import Visits, frame, upright_axes
from ecs_physics.render.meshes import as_unit, render_mesh
from ecs_physics.render.soft_tracks import SoftTrack
from ecs_physics.render.tracks import FRAME, POSITION, SCALE, TRACK, Tracks
from ecs_physics.validation.checks import Array

_LARGEST = 2**29 - 2**24  # characters; browsers refuse longer strings


def _packed(values: ArrayLike, dtype: str = "<f4") -> str:
    """Column by column and byte by byte, since like bytes deflate far better side by side."""
    rows = np.ascontiguousarray(values, dtype).T.copy().reshape(-1, 1).view(np.uint8)
    return base64.b64encode(zlib.compress(rows.T.tobytes(), 3)).decode()


def _mesh(shape: Shape, plane_size: float) -> dict[str, Any]:
    mesh = render_mesh(shape, segments=32, plane_size=plane_size)
    return {
        "vertices": _packed(np.hstack([mesh.vertices, mesh.normals]).ravel()),
        "triangles": _packed(mesh.triangles.ravel(), "<u4"),
        "ball": isinstance(shape, Sphere),
        "plane": isinstance(shape, Plane),
    }


def _soft(track: SoftTrack, centre: Array) -> dict[str, Any]:
    """The page works out the normals."""
    return {name: getattr(track, name) for name in ("name", "colour", "first", "end", "frames")} | {
        "origin": (track.origin - centre).tolist(),
        "vertices": _packed(np.ravel(track.vertices)),
        "triangles": _packed(track.triangles.ravel(), "<u4"),
    }


def to_html(recorded: Tracks, title: str) -> bytes:
    keys, firsts = recorded.keys()
    moves = np.repeat(np.diff(firsts) > 1, np.diff(firsts))
    soft = recorded.soft.visits()
    bodies = np.concatenate([keys[moves, TRACK], soft.bodies + len(recorded.tracks)])
    centre, radius = frame(recorded.opening, Visits(bodies, np.vstack([keys[moves, POSITION], soft.places])))
    keys[:, POSITION] -= centre  # so that float32 is enough however far out the action is
    shapes: dict[Shape, int] = {}
    tracks = []
    for track, first, end in zip(recorded.tracks, firsts, firsts[1:], strict=False):
        shape, scale = as_unit(track.shape)
        fields = {"mesh": shapes.setdefault(shape, len(shapes)), "scale": scale, "keys": [first, end]}
        tracks.append({name: value for name, value in vars(track).items() if name != "shape"} | fields)
    plane_size = min(1e6, 2 * float(np.linalg.norm(centre)) + 200 * radius + 2 * abs(keys[:, POSITION]).max(initial=0))
    data = {
        "times": recorded.times,
        "axes": upright_axes(recorded.store).tolist(),
        "radius": radius,
        "lit": LIT,
        "glass": GLASS,
        "meshes": [_mesh(shape, plane_size) for shape in shapes],
        "tracks": tracks,
        "soft": [_soft(track, centre) for track in recorded.soft.tracks],
        "keys": _packed(keys[:, FRAME : SCALE.start]),
        "scales": _packed(keys[:, SCALE]) if (keys[:, SCALE] != 1.0).any() else None,
        "ropes": _packed((np.concatenate(recorded.ropes) - centre).ravel()),
        "firstRopes": np.cumsum([0, *map(len, recorded.ropes)]).tolist(),
    }
    if len(text := page("replay", title, data, scripts=("renderer", "replay"))) > _LARGEST:
        raise ValueError("the replay is too large for a browser to open; record fewer steps")
    return text.encode()
