"""The command line. Results go to stdout and progress to stderr; bad input is one message and exit status 2."""

import argparse
import os
import sys
from collections.abc import Callable, Sequence

from ecs_physics import __version__
from ecs_physics.cli import batch, commands, convert
from ecs_physics.cli.arguments import number
from ecs_physics.cli.progress import printable, showing_compilation
from ecs_physics.cli.recording import SUFFIXES
from ecs_physics.render.viewer import LOOPBACK, PORT


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="ecs-physics", description="Simulate, watch and profile 3D physics scenes.")
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    choices = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(action: Callable[[argparse.Namespace], None], scene: bool = False) -> argparse.ArgumentParser:
        added = choices.add_parser(action.__name__, help=action.__doc__, description=action.__doc__, allow_abbrev=False)
        added.set_defaults(action=action)
        if scene:
            added.add_argument(
                "scene", metavar="SCENE", help="a scene, level or model file, or the name of a bundled scene"
            )
        return added

    run, profile = command(commands.run, scene=True), command(commands.profile, scene=True)
    for simulating in (run, profile):
        length = simulating.add_mutually_exclusive_group()
        length.add_argument(
            "--steps", type=number(int, 0, "a whole number"), metavar="N", help="fixed steps (default 600)"
        )
        length.add_argument("--seconds", type=number(float, 0, "a number"), metavar="S", help="simulated seconds")
        simulating.add_argument(
            "--threads", type=number(int, 1, "a whole number"), metavar="T", help="overrides the setting"
        )
        simulating.add_argument("--json", action="store_true", help="print the result as JSON")
    run.add_argument("--record", metavar="FILE", help=f"write every body's trajectory, as {SUFFIXES}")
    profile.add_argument("--trace", metavar="FILE", help="write a trace for Perfetto or chrome://tracing")
    profile.add_argument("--html", metavar="FILE", help="write a report that opens in a browser")
    profile.add_argument("--compare", metavar="FILE", help="compare with what an earlier `profile --json` printed")
    view = command(commands.view, scene=True)
    view.add_argument("--host", default=LOOPBACK, help="the address to listen on (default: this machine only)")
    view.add_argument(
        "--port", type=number(int, 0, "a whole number"), default=PORT, help=f"or the next free one (default {PORT})"
    )
    view.add_argument("--paused", action="store_true", help="wait at the first step")
    command(commands.check, scene=True)
    for action in (commands.schema, commands.scenes, commands.warmup):
        command(action)
    convert.register(command)
    batch.register(command)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        with showing_compilation():
            options.action(options)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        return _fail(f"{error.filename}: {os.strerror(error.errno)}" if error.filename and error.errno else str(error))
    except ValueError as error:
        return _fail(str(error))
    except MemoryError:
        return _fail("there is not enough memory for this")
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return 130
    return 0


def _fail(message: str) -> int:
    print(f"ecs-physics: error: {printable(message)}", file=sys.stderr)
    return 2
