"""Runs code in a fresh Python interpreter, which finds the modules that this one finds.

Unlike `multiprocessing`, it never imports the user's main script. The child's standard error is discarded.
"""

import os
import subprocess
import sys
from subprocess import DEVNULL, PIPE


def is_frozen() -> bool:
    return bool(getattr(sys, "frozen", False))


def has_interpreter() -> bool:
    """In a frozen program, `sys.executable` is the program itself."""
    return bool(sys.executable) and not is_frozen()


def _command(code: str, *arguments: str) -> list[str]:
    return [sys.executable, "-c", f"import sys; sys.path[:] = {list(map(str, sys.path))!a}\n{code}", *arguments]


def start(code: str, **variables: str) -> subprocess.Popen[str]:
    """With pipes to its standard input and output, and these variables added to its environment."""
    environment = os.environ | variables
    return subprocess.Popen(_command(code), stdin=PIPE, stdout=PIPE, stderr=DEVNULL, text=True, env=environment)


def run(code: str, *arguments: str, seconds: float) -> bool:
    """Whether it ended well. After `seconds` it is killed, and `TimeoutError` is raised."""
    try:
        done = subprocess.run(
            _command(code, *arguments), stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL, timeout=seconds
        )
    except subprocess.TimeoutExpired:
        raise TimeoutError from None
    return done.returncode == 0
