"""Shapes: as users describe them, and as rows baked for kernels, with their mass properties."""
