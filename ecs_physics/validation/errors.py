"""The errors for bad input, and the wording of their messages."""

import difflib
import re
import reprlib
import unicodedata
from collections.abc import Iterable
from typing import Any, Self

import numpy as np

_LONGEST_WORD = 100  # that a message repeats
_TYPED_NUMBER = re.compile(r"[-+\u2212]?[\d., \xa0']*\d(?:[eE][-+]?\d+)?")


class InputError(Exception):
    """A cause, and the path that leads to it. Callers add to the path as the error travels outward."""

    def __init__(self, cause: str, *path: str | int) -> None:
        super().__init__(cause, *path)
        self.cause = cause
        self.path = path
        self.subject = ""
        self._whole = False

    def inside(self, *path: str | int, subject: str = "") -> Self:
        """`subject` names the Python class or call at the root of the path."""
        if not self._whole:
            self.path, self.subject = (*path, *self.path), subject
        return self

    def rooted(self) -> Self:
        """The path is complete, however the fault was reached."""
        self._whole = True
        return self

    def place(self, root: str) -> str:
        steps = (f"[{step}]" if isinstance(step, int) else f".{printable(step[:_LONGEST_WORD])}" for step in self.path)
        return (root + "".join(steps)).lstrip(".")

    def __str__(self) -> str:
        place = self.place(self.subject)
        return f"{place}: {self.cause}" if place else self.cause


class BadValueError(InputError, ValueError):
    pass


class BadTypeError(InputError, TypeError):
    pass


class UnknownNameError(InputError, KeyError):
    pass


def show(value: Any) -> str:
    if isinstance(value, int) and value.bit_length() > 128:
        return "a huge integer"
    return reprlib.repr(value.tolist() if isinstance(value, np.ndarray | np.generic) else value)


def printable(text: str) -> str:
    """With escapes for what a terminal would act on, such as control codes and changes of writing direction."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def suggestion(word: Any, known: Iterable[str]) -> str:
    """The tail of a message about an unknown word."""
    names, typed = list(known), str(word)[:_LONGEST_WORD]
    plain = unicodedata.normalize("NFKC", typed).casefold()
    if nearest := difflib.get_close_matches(typed, names, 1, 0.5) or difflib.get_close_matches(plain, names, 1, 0.5):
        return f"; did you mean {nearest[0]!r}?"
    return f"; known are {', '.join(map(repr, names))}" if 0 < len(names) <= 20 else ""


def number_hint(value: Any, count: int = 1) -> str:
    """The tail of a message about what should have been `count` numbers."""
    items = value[:_LONGEST_WORD] if isinstance(value, list | tuple) else [value]
    for item in items:
        if isinstance(item, str) and _TYPED_NUMBER.fullmatch(item[:_LONGEST_WORD].strip()):
            return "; write a number without quotes or digit groups, and with a point as its decimal mark: 1.5"
    if 1 < count < len(items) <= 2 * count and sum(type(item) is int for item in items) >= 2:
        return "; if a comma is meant as a decimal mark, write a point: 1.5"
    return ""
