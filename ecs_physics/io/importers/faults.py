"""Gives an error its place in the user's file."""

import contextlib
from collections.abc import Callable, Iterator

from ecs_physics.validation.checks import BadValueError, InputError


def at_line(line: int, cause: str) -> BadValueError:
    return BadValueError(cause, f"line {line}").rooted()


@contextlib.contextmanager
def blaming(placed: Callable[[str], InputError]) -> Iterator[None]:
    """What the engine refuses within the block gets a place by `placed`, unless it has one in the file already."""
    try:
        yield
    except InputError as error:
        raise error if error._whole else placed(str(error)) from None
