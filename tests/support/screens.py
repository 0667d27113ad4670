"""A virtual screen, for programs that open a window."""

import contextlib
import shutil
import subprocess
from ctypes.util import find_library

HAS_SCREEN = bool(shutil.which("Xvfb") and find_library("GL"))


@contextlib.contextmanager
def running(*command, **options):
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextlib.contextmanager
def virtual_screen():
    """Gives its `DISPLAY`."""
    with running("Xvfb", "-displayfd", "1", "-screen", "0", "960x600x24", "-nolisten", "tcp", "-noreset") as server:
        yield f":{server.stdout.readline().strip()}"
