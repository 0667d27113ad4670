"""Shapes, their mass properties, the BVH and collision detection. Nothing here knows an entity."""
