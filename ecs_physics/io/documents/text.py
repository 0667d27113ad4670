"""JSON as people save and type it. What has one meaning is read; the rest gets its line, its column and a fix."""

import json
import re
from typing import Any

from ecs_physics.validation.checks import BadValueError

_STRING = r'"(?:[^"\\\n]++|\\.)*+"?'  # matched only to be skipped
_ODD_SPACE = r"[\xa0\u2000-\u200b\u202f\u3000\ufeff]"  # as pasted from a web page or typed with an input method
_FILLER = re.compile(rf"{_STRING}|((?://|#)[^\n]*|/\*.*?\*/|{_ODD_SPACE})|(/\*)", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"{_STRING}|(?<=[^\s\[{{,:])(\s*+,)(?=\s*+[\]}}])")
_ESCAPE = re.compile(r'\\(?:["\\]|u[0-9a-fA-F]{4})|(\\)')  # the group is a backslash that may mean itself
_VALID_STRING = re.compile(r'"(?:[^\\]++|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*+')
_CURLY = "\u2018\u2019\u201c\u201d\u201e"
# Each fix has a pattern for the text before the fault, and one for the text from there on.
_FIXES = [
    (r":\s*-?\d+,$", r"\d", "a comma cannot be a decimal mark: write 1.5, not 1,5"),
    (r"", rf"['{_CURLY}]", 'use straight double quotes (")'),
    (r"", r"```", "remove the Markdown code fence"),
    (r"", r"(True|False|None|TRUE|FALSE|NULL)\b", "write true, false or null, in small letters"),
    (r"[{,]\s*$", r"[^\W\d]\w*\s*:", "put the key in double quotes"),
    (r"", r"[\u2212\u2013]\d", "write a minus sign as a plain hyphen (-)"),
    (r"", r"[-+]?\.|\+\d", "write numbers as 0.5, 5 or 5.0, with no plus sign"),
    (r"\d *$", r"[/*°a-zA-Z_\d]", "write a plain number, with no unit, sum, leading zero or digit groups"),
]


def decode(content: bytes) -> str:
    """UTF-8, UTF-16 or UTF-32, with or without a byte-order mark, and with any line ending."""
    encoding = json.detect_encoding(content)
    try:
        text = content.decode(encoding).lstrip("\ufeff")
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(error.encoding, "replace").count("\n") + 1
        raise BadValueError(f"line {line} is not {error.encoding.upper()} text; save the file as UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def parse(text: str) -> Any:
    try:
        try:
            return _load(text)
        except json.JSONDecodeError:  # large files are written by programs, and need no second pass
            text = _strict(text)
        try:
            return _load(_with_backslashes(text, r"\\"))
        except json.JSONDecodeError:
            _load(_with_backslashes(text, "/"))  # fails too, and with the columns of the file
            raise
    except json.JSONDecodeError as error:
        raise BadValueError(_explained(error)) from None
    except BadValueError:
        raise
    except ValueError:
        raise BadValueError("it has a number with too many digits") from None


def _strict(text: str) -> str:
    """With spaces in place of comments and trailing commas, so that every line and column stays where it was."""

    def blank(match: re.Match[str]) -> str:
        if match.lastindex == 2:
            raise json.JSONDecodeError("this comment is never closed", text, match.start())
        return re.sub(r"[^\n]", " ", match[0]) if match.lastindex else match[0]

    return _TRAILING_COMMA.sub(blank, _FILLER.sub(blank, text))


def _with_backslashes(text: str, backslash: str) -> str:
    """In a string with an escape that JSON lacks, such as a Windows path, lone backslashes mean themselves."""

    def mend(string: re.Match[str]) -> str:
        if _VALID_STRING.fullmatch(string[0]):
            return string[0]
        return _ESCAPE.sub(lambda escape: backslash if escape[1] else escape[0], string[0])

    return re.sub(_STRING, mend, text) if "\\" in text else text


def _explained(error: json.JSONDecodeError) -> str:
    if not error.doc.strip():
        return "the file is empty"
    before = error.doc[max(error.pos - 80, 0) : error.pos]
    after = error.doc[error.pos : error.pos + 80]
    problem = re.sub("( starting)? at$", "", error.msg.lower())
    if not error.doc[error.pos :].strip():
        problem = "the file ends too early; a closing bracket is missing"
    fix = next((f"; {fix}" for left, right, fix in _FIXES if re.search(left, before) and re.match(right, after)), "")
    return f"not valid JSON: line {error.lineno}, column {error.colno}: {problem}{fix}"


def _load(text: str) -> Any:
    repeated: dict[int, tuple[str, object]] = {}  # by the identity of the object, which is kept alive

    def build(members: list[tuple[str, Any]]) -> dict[str, Any]:
        result = dict(members)
        if len(result) < len(members):
            seen = set()
            for key, _ in members:
                if key in seen:
                    repeated[id(result)] = key, result
                seen.add(key)
        return result

    document = json.loads(text, object_pairs_hook=build)
    if repeated:
        _refuse_repeats(document, repeated, ())
    return document


def _refuse_repeats(value: Any, repeated: dict[int, tuple[str, object]], path: tuple[str | int, ...]) -> None:
    if id(value) in repeated:
        raise BadValueError("this key is given twice", *path, repeated[id(value)][0])
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            _refuse_repeats(item, repeated, (*path, key))
