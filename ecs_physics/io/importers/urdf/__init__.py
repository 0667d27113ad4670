"""Robots in URDF. `robot` reads and checks the file, and `level` makes entities of it."""
