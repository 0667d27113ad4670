"""A small first-person game. Install the `game` extra, and run `python examples/game`."""

import logging

import pyglet
from rules import Game
from window import Window

import ecs_physics as ep

logging.basicConfig(level=logging.INFO, format="%(message)s")  # shows the progress of a first run's compiling
ep.warmup()  # so that the first shot does not wait for a kernel
window = Window(Game())
pyglet.clock.schedule_interval(window.update, 1 / 60)
pyglet.app.run()
