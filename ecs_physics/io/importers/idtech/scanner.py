"""The tokens of .map and .cm files. Every error has the line."""

import functools
import json
import re
from typing import NoReturn

from ecs_physics.io.importers.faults import at_line
from ecs_physics.validation.checks import show

LARGEST = 1e9
_GAP = r"(?:[\s\x1a\ufeff]++|(?://|;)[^\n]*+|/\*(?s:.*?)\*/)*+"
_NUMBER = r"[-+]?+(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][-+]?+[0-9]++)?+"
# DOOM has no escapes, so a backslash may end a string. TrenchBroom writes \" within one.
_STRING = r'"(?:\\"(?![ \t]++")(?=[^"\n]*+")|[^"\n])*+"'
_TOKEN = re.compile(rf'{_GAP}({_STRING}|/\*|[^\s(){{}}"]++|\S|\Z)')
_RAW = re.compile(rf'{_GAP}({_STRING}|[^\s"(}}]\S*+|\}}\S++)')
_REST = re.compile(r'(?:[ \t]++[^\s(){}"/;]++)*+')
NUMBER = re.compile(_NUMBER)


@functools.cache
def _group(count: int, brackets: str) -> re.Pattern[str]:
    return re.compile(rf"{_GAP}\{brackets[0]}\s*+" + r"\s++".join([f"({_NUMBER})"] * count) + rf"\s*+\{brackets[1]}")


def _decoded(content: bytes) -> str:
    """Old editors write their system's code page."""
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError:
        text = content.decode("cp1252", "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n").encode(errors="replace").decode()


class Scanner:
    def __init__(self, content: bytes) -> None:
        self.text, self._end = _decoded(content), 0
        self._counted, self._line = 0, 1

    @property
    def line(self) -> int:
        """Of the last token taken."""
        self._line += self.text.count("\n", self._counted, self._end)
        self._counted = self._end
        return self._line

    def fail(self, wanted: str, found: str) -> NoReturn:
        unclosed = {"": "the file ends", '"': "a quote is not closed on its line", "/*": "a comment is never closed"}
        hint = "; write a decimal mark as a point" if re.fullmatch(r"-?\d+,\d+", found) else ""
        raise at_line(self.line, f"expected {wanted}, but {unclosed.get(found) or f'found {show(found)}'}{hint}")

    def _next(self) -> re.Match[str]:
        match = _TOKEN.match(self.text, self._end)
        assert match
        return match

    def peek(self) -> str:
        """Empty at the end of the file."""
        return self._next()[1]

    def take(self) -> str:
        if (match := self._next())[1]:
            self._end = match.end()
        return match[1]

    def accept(self, token: str) -> bool:
        if (match := self._next())[1] == token:
            self._end = match.end()
        return match[1] == token

    def expect(self, token: str) -> None:
        if (found := self.take()) != token:
            self.fail(repr(token), found)

    def string(self, wanted: str) -> str:
        found = self.take()
        if len(found) < 2 or found[0] != '"':
            self.fail(f"{wanted} in quotes", found)
        return found[1:-1].replace('\\"', '"')

    def name(self, wanted: str) -> str:
        """In quotes, or all up to the next space: Quake's materials may have brackets in their names."""
        if not (match := _RAW.match(self.text, self._end)):
            self.fail(wanted, self.take())
        self._end = match.end()
        return match[1].strip('"')

    def number(self) -> float:
        if not NUMBER.fullmatch(found := self.take()):
            self.fail("a number", found)
        if abs(float(found)) > LARGEST:
            self.fail(f"a number within {LARGEST:g}", found)
        return float(found)

    def integer(self, wanted: str, low: int, high: int) -> int:
        if not re.fullmatch(r"-?[0-9]{1,18}", found := self.take()) or not low <= int(found) <= high:
            self.fail(f"{wanted} from {low} to {high}", found)
        return int(found)

    def numbers(self, count: int, brackets: str = "()") -> list[float]:
        if match := _group(count, brackets).match(self.text, self._end):  # the usual case, kept quick
            numbers = list(map(float, match.groups()))
            if min(numbers) >= -LARGEST and max(numbers) <= LARGEST:
                self._end = match.end()
                return numbers
        self.expect(brackets[0])
        numbers = [self.number() for _ in range(count)]
        self.expect(brackets[1])
        return numbers

    def rest_of_line(self) -> list[str]:
        """The words up to the line's end, a comment, or the next round or curly bracket."""
        match = _REST.match(self.text, self._end)
        assert match
        self._end = match.end()
        return match[0].split()
