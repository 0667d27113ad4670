"""Shapes, their mass, and whether two of them meet. Nothing here knows an entity."""
