"""Soft bodies as data: their meshes, the forms that are baked from those, and their rows."""
