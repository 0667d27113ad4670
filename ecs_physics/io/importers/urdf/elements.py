"""XML elements that know their line, and which of their parts were read."""

import math
import re
from collections.abc import Iterator
from xml.parsers import expat

import numpy as np

from ecs_physics.io.documents.text import decode
from ecs_physics.io.importers.faults import at_line
from ecs_physics.io.importers.solids import Points
from ecs_physics.validation.checks import BadValueError, printable, show

_XACRO = "this is xacro, which must be expanded first: xacro FILE > robot.urdf"
_NUMBER = re.compile(r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf(?:inity)?)", re.ASCII | re.IGNORECASE)
_LARGEST = 1e18
_CODE_PAGE = re.compile(rb"""\s*<\?xml[^>]{0,99}?encoding\s*=\s*["'](?!utf)([\w-]+)""", re.IGNORECASE)
# The usual readers allow "--" in a comment, and a declaration that is not at the very start. XML does not.
_SKIPPED = re.compile(r"(<!\[CDATA\[.*?(?:\]\]>|\Z))|<!--.*?(?:-->|(\Z))|<\?xml\s[^<>]*\?>", re.DOTALL)


class Element:
    def __init__(self, tag: str, attributes: dict[str, str], line: int, parent: "Element | None") -> None:
        self.tag, self.line, self.parent = tag, line, parent
        self.attributes = attributes
        self.children: list[Element] = []
        self._read: set[str | Element] = {"name"}

    def __str__(self) -> str:
        name = f" name={show(self.attributes['name'])}" if "name" in self.attributes else ""
        return f"<{printable(self.tag[:100])}{name}>"

    def error(self, cause: str) -> BadValueError:
        """It names this element, and the link or joint that it is in."""
        top = self
        while top.parent and top.parent.parent:
            top = top.parent
        return at_line(self.line, f"{self}: {cause}" if top is self else f"{self} in {top}: {cause}")

    def all(self, tag: str) -> list["Element"]:
        found = [child for child in self.children if child.tag == tag]
        self._read.update(found)
        return found

    def maybe(self, tag: str) -> "Element | None":
        """The first, as in urdfdom. Any others stay unread."""
        found = next((child for child in self.children if child.tag == tag), None)
        self._read.add(found or "name")
        return found

    def one(self, tag: str) -> "Element":
        if found := self.maybe(tag):
            return found
        raise self.error(f"<{tag}> is missing")

    def optional(self, tag: str) -> "Element":
        """An empty one if there is none, so that its attributes have their defaults."""
        return self.maybe(tag) or Element(tag, {}, self.line, self)

    def text(self, key: str, default: str | None = None) -> str:
        self._read.add(key)
        if (value := self.attributes.get(key, default)) is None:
            raise self.error(f"{key!r} is missing")
        if "${" in value or "$(" in value:
            raise self.error(f"{key}={show(value)}: {_XACRO}")
        return value

    def numbers(self, key: str, count: int, default: str | None = None, endless: bool = False) -> Points:
        text = self.text(key, default)
        words = re.sub(r",\s", " ", text).split()
        if len(words) != count or not all(map(_NUMBER.fullmatch, words)):
            wanted = "a number" if count == 1 else f"{count} numbers with spaces between them"
            hint = "; write 1.5, not 1,5" if re.search(r"\d,\d", text) else ""
            raise self.error(f"{key!r} must be {wanted}, not {show(text)}{hint}")
        values = np.array([float(word) for word in words])
        if not endless and abs(values).max() > _LARGEST:
            raise self.error(f"{key!r} must be within ±{_LARGEST:g}, not {show(text)}")
        return values

    def number(self, key: str, default: str | None = None, least: float = -math.inf, endless: bool = False) -> float:
        if (value := float(self.numbers(key, 1, default, endless)[0])) < least:
            raise self.error(f"{key!r} must be at least {least:g}, not {value:g}")
        return value

    def pass_over(self) -> None:
        """Count all that is in it as read."""
        self.attributes, self.children = {}, []

    def unread(self) -> Iterator[tuple[str, int]]:
        """Each element and attribute at or below this one that nothing asked for, and its line."""
        for key in self.attributes:
            if key not in self._read and not key.startswith(("xmlns", "xsi:")):
                yield f"{key!r} of <{self.tag}>", self.line
        for child in self.children:
            yield from child.unread() if child in self._read else [(f"<{child.tag}> in <{self.tag}>", child.line)]


def _text_of(content: bytes) -> str:
    if declared := _CODE_PAGE.match(content):
        try:
            content = content.decode(declared[1].decode()).encode()
        except (LookupError, ValueError):
            raise at_line(1, f"it is not {show(declared[1].decode())} text; save the file as UTF-8") from None
    text = decode(content).rstrip("\0\x1a \t\n")

    def blank(found: re.Match[str]) -> str:
        if found[2] is not None:
            raise at_line(text.count("\n", 0, found.start()) + 1, "this comment is never closed")
        return found[1] or re.sub(r".", " ", found[0])

    return _SKIPPED.sub(blank, text)


def parse_xml(content: bytes) -> Element:
    """The root. Prefixes are plain parts of names, as Gazebo's blocks often use some that they never declare."""
    if not (text := _text_of(content)).strip():
        raise BadValueError("the file is empty")
    parser = expat.ParserCreate()
    roots: list[Element] = []
    inside: list[Element] = []

    def start(tag: str, attributes: dict[str, str]) -> None:
        element = Element(tag, attributes, parser.CurrentLineNumber, inside[-1] if inside else None)
        if tag.startswith("xacro:"):
            raise element.error(_XACRO)
        (inside[-1].children if inside else roots).append(element)
        inside.append(element)

    def refuse_entity(name: str, *_: object) -> None:
        raise at_line(parser.CurrentLineNumber, f"<!ENTITY {printable(name[:100])}>: entities are not expanded")

    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _: inside.pop()
    parser.EntityDeclHandler = refuse_entity
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        cause = expat.errors.messages[error.code].replace("no element found", "the file ends too early")
        within = f", in the {inside[-1]} of line {inside[-1].line}" if inside else ""
        raise at_line(error.lineno, f"bad XML at column {error.offset + 1}{within}: {cause}") from None
    return roots[0]
