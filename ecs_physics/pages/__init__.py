"""Web pages that hold all they need: markup, style, script and data in one file."""

import html
import json
from collections.abc import Sequence
from pathlib import Path
from string import Template
from typing import Any

from ecs_physics.kernel.files import encodable


def _read(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def script(name: str) -> str:
    return _read(f"{name}.js")


def page(name: str, title: str, data: Any, scripts: Sequence[str]) -> str:
    """The scripts find `data` as a constant. It may hold any text, and they must only ever show that as text."""
    return Template(_read("page.html")).substitute(
        title=html.escape(encodable(title)),
        body=_read(f"{name}.html"),
        data=json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"),
        script="\n".join(map(script, scripts)),
    )
