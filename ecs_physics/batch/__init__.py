"""Runs one scene over many values and seeds, on any executor, into one table."""

from ecs_physics.batch.running import run_batch

__all__ = ["run_batch"]
