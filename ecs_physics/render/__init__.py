"""Seeing a world: arrays for any renderer, recordings, and the viewer."""

from ecs_physics.render.batches import Instances, instances
from ecs_physics.render.lines import Lines, debug_lines
from ecs_physics.render.meshes import RenderMesh, render_mesh
from ecs_physics.render.recording import Recording
from ecs_physics.render.soft_surfaces import soft_meshes
from ecs_physics.render.viewer import Viewer, view

__all__ = [
    "Instances",
    "Lines",
    "Recording",
    "RenderMesh",
    "Viewer",
    "debug_lines",
    "instances",
    "render_mesh",
    "soft_meshes",
    "view",
]
