"""What the commands share in reading their arguments."""

import argparse
import math
from collections.abc import Callable
from typing import Protocol


class AddCommand(Protocol):
    """Adds a command that is named after its function, with the docstring as its help."""

    def __call__(
        self, action: Callable[[argparse.Namespace], None], scene: bool = False
    ) -> argparse.ArgumentParser: ...


def number(kind: Callable[[str], float], least: int, noun: str) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            value = kind(text)
        except ValueError:
            value = math.nan
        if not least <= value <= 1e15:
            raise argparse.ArgumentTypeError(f"must be {noun} from {least} to 1e15, not {text!r}")
        return value

    return parse
