"""Runs a step: stages as data, the compiled driver, users' systems and the profiler."""
