"""Writes the reference's pages, as Markdown, from the docstrings of the public names."""

import ast
import dataclasses
import enum
import functools
import inspect
import itertools
import re
import sys
import textwrap
import typing
from collections.abc import Iterator
from typing import Any, NamedTuple

import ecs_physics as ep
from ecs_physics import jitted
from ecs_physics.validation.values import ValidatedValue


class Topic(NamedTuple):
    title: str
    guides: str
    modules: str  # a name goes to the topic that has the longest start of its module's name


TOPICS = {
    "world": Topic("World", "world determinism", "world ecs precompile queries.bodies queries.events"),
    "components": Topic("Components", "world areas characters components", "components ecs.component ecs.declaring"),
    "shapes": Topic("Shapes", "collision terrain surfaces", "geometry"),
    "joints": Topic(
        "Joints", "joints", "components.joint dynamics.joint io.scene.ragdolls io.scene.skeletons queries.puppets"
    ),
    "teams": Topic("Teams and movers", "teams", "components.team components.mover dynamics.motions"),
    "vehicles": Topic("Vehicles", "vehicles", "components.vehicle components.wheel dynamics.wheel"),
    "soft-bodies": Topic("Soft bodies", "soft-bodies", "components.soft dynamics.soft"),
    "queries": Topic("Queries", "queries columns", "queries jitted"),
    "systems": Topic("Systems", "systems stages esper profiling", "schedule integrations"),
    "files": Topic("Files and batches", "scenes import batch shipping", "io batch shipping"),
    "drawing": Topic("Drawing", "rendering viewer", "render"),
}
PUBLIC = {name: getattr(ep, name) for name in ep.__all__} | {
    f"jitted.{name}": getattr(jitted, name).py_func for name in jitted.__all__
}
# Besides components and values, users make these. The engine makes the rest, so their constructors are private.
CONSTRUCTED = (ep.World, ep.PhysicsProcessor, ep.Puppet, ep.Recording, ep.Viewer, ep.PendingContact, tuple)
OPERATIONS = {
    "__getitem__": "`x[key]`",
    "__setitem__": "`x[key] = value`",
    "__contains__": "`in`",
    "__len__": "`len(x)`",
    "__enter__": "`with`",
}
WIDTH = 80  # of a signature on one line


class Attribute(NamedTuple):
    """What only the source has of a variable."""

    type: str = ""
    doc: str = ""


@functools.cache
def _syntax(value: Any) -> Any:
    tree = ast.parse(textwrap.dedent(inspect.getsource(value)))
    return tree if inspect.ismodule(value) else tree.body[0]


def _type(node: ast.expr | None) -> str:
    """As it is written, so that an alias keeps its short name."""
    match node:
        case None:
            return ""
        case ast.Constant(str(text)):
            return text
        case ast.Subscript(ast.Name("Annotated"), ast.Tuple([first, *_])):
            return _type(first)
    return ast.unparse(node)


def _attributes(owner: Any) -> dict[str, Attribute]:
    """The variables of a class or a module, each with the string that follows it."""
    found = {}
    for statement, following in itertools.pairwise([*_syntax(owner).body, None]):
        is_text = isinstance(following, ast.Expr) and isinstance(following.value, ast.Constant)
        doc = inspect.cleandoc(following.value.value) if is_text else ""
        match statement:
            case ast.AnnAssign(ast.Name(name), annotation):
                found[name] = Attribute(_type(annotation), doc)
            case ast.Assign([ast.Name(name)], ast.Call(ast.Subscript(slice=annotation))):  # `Field[float](...)`
                found[name] = Attribute(_type(annotation), doc)
            case ast.Assign([ast.Name(name)]):
                found[name] = Attribute("", doc)
    return found


def _home(name: str) -> Any:
    """The module that defines it. A constant does not know, so that is the one that documents it."""
    value = PUBLIC[name]
    if callable(value):
        return sys.modules[value.__module__]
    ours = [module for key, module in list(sys.modules.items()) if key.startswith("ecs_physics.")]
    return next(each for each in ours if vars(each).get(name) is value and name in _attributes(each))


def _topic(name: str) -> str:
    module = _home(name).__name__.removeprefix("ecs_physics.")
    starts = {start: key for key, topic in TOPICS.items() for start in topic.modules.split()}
    if not (fitting := [start for start in starts if module.startswith(start)]):
        raise LookupError(f"{name} is from {module}, which no topic in {__file__} has")
    return starts[max(fitting, key=len)]


PLACES = {name: _topic(name) for name in PUBLIC}


def _link(name: str, folder: str = "") -> str:
    return f"[`{name}`]({folder}{PLACES[name]}.md#{name})"


def _prose(text: str | None) -> str:
    """With links to the classes that it names."""
    return re.sub(r"`([A-Z]\w+)`", lambda found: _link(found[1]) if found[1] in PUBLIC else found[0], text or "")


def _value(value: Any) -> str:
    if value is ep.ALL or value is ep.MATERIALS:
        return "ALL" if value is ep.ALL else "MATERIALS"
    if isinstance(value, float):
        return repr(float(f"{value:.6g}"))
    return value.__name__ if inspect.isclass(value) else repr(value).replace("'", '"')


def _written_types(function: Any) -> dict[str, str]:
    node = _syntax(inspect.unwrap(function))
    types = {each.arg: _type(each.annotation) for each in ast.walk(node.args) if isinstance(each, ast.arg)}
    return types | {"return": _type(node.returns)}


def _signature(name: str, called: Any, types: dict[str, str]) -> str:
    words, starred = [], False
    for each in inspect.signature(called).parameters.values():
        if each.name == "self":
            continue
        if each.kind is each.KEYWORD_ONLY and not starred:
            words.append("*")
        starred |= each.kind in (each.KEYWORD_ONLY, each.VAR_POSITIONAL)
        word = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind, "") + each.name
        word += f": {types[each.name]}" if types.get(each.name) else ""
        if each.default is not each.empty:
            word += (" = " if types.get(each.name) else "=") + _value(each.default)
        words.append(word)
    result = f" -> {types['return']}" if types.get("return", "None") not in ("None", "") else ""
    if len(line := f"{name}({', '.join(words)}){result}") > WIDTH:
        lines = [f"    {words[0]},"]
        for word in words[1:]:
            if types or len(lines[-1]) + len(word) > WIDTH:  # without types, several share a line
                lines.append(f"    {word},")
            else:
                lines[-1] += f" {word},"
        line = "\n".join([f"{name}(", *lines, f"){result}"])
    return f"```python\n{line}\n```"


def _function(name: str, function: Any) -> Iterator[str]:
    yield _signature(name, function, _written_types(function))
    yield _prose(inspect.getdoc(function))


def _bases(cls: type) -> list[type]:
    return [base for base in reversed(cls.__mro__) if base.__module__.startswith("ecs_physics")]


def _takes(schema: dict[str, Any]) -> str:
    """The words or the range that a rule allows, where those are short to say."""
    if "enum" in schema:
        return ", ".join(f"`{_value(word)}`" for word in schema["enum"])
    if "minimum" in schema:
        style = "," if schema["type"] == "integer" else "g"
        return f"{schema['minimum']:{style}} to {schema['maximum']:{style}}"
    choices = [each for each in schema.get("anyOf", ()) if each != {"type": "null"}]
    return _takes(choices[0]) if len(choices) == 1 else ""


def _field(cls: type, name: str, written: Attribute, member: Any) -> tuple[str, str, str, str]:
    """Its type, its default, what it takes and its meaning."""
    if isinstance(member, property):
        kind = _written_types(member.fget)["return"] if member.fget.__qualname__.count(".") == 1 else ""
        return kind, "" if member.fset else "read-only", "", inspect.getdoc(member)
    if isinstance(member, enum.Enum):
        return "", f"`{_value(member.value)}`", "", written.doc
    if hasattr(member, "rule") and hasattr(member, "default"):  # of a component, or a setting
        kind = written.type or _written_types(cls.__init__).get(name, "")
        default = "required" if name in getattr(cls, "_required", ()) else f"`{_value(member.default)}`"
        return kind, default, _takes(member.rule.schema), member.__doc__
    if _is_constructed(cls) and (parameter := inspect.signature(cls).parameters.get(name)):
        default = "required" if parameter.default is parameter.empty else f"`{_value(parameter.default)}`"
        rules = typing.get_args(parameter.annotation)[1:] if issubclass(cls, ValidatedValue) else ()
        return written.type, default, "".join(_takes(rule.schema) for rule in rules), written.doc
    is_ours = type(member).__module__.startswith("ecs_physics")
    return written.type, "", "", member.__doc__ if is_ours else written.doc


def _is_constructed(cls: type) -> bool:
    is_base = cls in (ep.Component, ep.Shape, ep.Motion)
    return issubclass(cls, (ep.Component, ValidatedValue, *CONSTRUCTED)) and not is_base


def _table(heads: list[str], rows: list[list[str]]) -> str:
    """Without the columns that are empty."""
    columns = [column for column in zip(heads, ["---"] * len(heads), *rows, strict=True) if any(column[2:])]
    return "\n".join(f"| {' | '.join(' '.join(cell.split()) for cell in row)} |" for row in zip(*columns, strict=True))


def _class(name: str, cls: type) -> Iterator[str]:
    bases = _bases(cls)
    written = {key: value for base in bases for key, value in _attributes(base).items()}
    members = {key: value for base in bases for key, value in vars(base).items()}
    if _is_constructed(cls):
        has_fields = dataclasses.is_dataclass(cls) or issubclass(cls, ep.Component | tuple)  # their table has the types
        yield _signature(name, cls, {} if has_fields else _written_types(cls.__init__))
    yield _prose(inspect.getdoc(cls))
    if parents := [_link(base.__name__) for base in bases[:-1] if base in PUBLIC.values()]:
        yield f"It is a {parents[-1]}."
    if operations := [text for key, text in OPERATIONS.items() if key in members]:
        yield f"It supports {', '.join(operations)}."

    names = [key for key in written | members if not key.startswith("_")]
    methods = [key for key in names if inspect.isfunction(getattr(members.get(key), "__func__", members.get(key)))]
    rows = []
    for key in names:
        if key not in methods:
            kind, default, takes, doc = _field(cls, key, written.get(key, Attribute()), members.get(key))
            rows.append([f"`{key}`{{#{name}.{key}}}", f"`{kind}`" if kind else "", default, takes, _prose(doc)])
    if rows:
        yield _table(["field", "type", "value" if issubclass(cls, enum.Enum) else "default", "takes", "meaning"], rows)
    for key in methods:
        yield f"### `{name}.{key}` {{#{name}.{key} data-toc-label={key}}}"
        yield from _function(key if inspect.isfunction(members[key]) else f"{name}.{key}", getattr(cls, key))


def _entry(name: str) -> Iterator[str]:
    value = PUBLIC[name]
    yield f"## `{name}` {{#{name}}}"
    if inspect.isclass(value):
        yield from _class(name, value)
    elif callable(value):
        yield from _function(name, value)
    else:
        yield _prose(_attributes(_home(name))[name].doc)
        if isinstance(value, int):
            yield f"It is `{value:#x}`."
        else:
            keys = {each: [f"`{key}`" for key in value if value[key] == each] for each in value.values()}
            yield _table(["value", "keys"], [[f"`{each}`", ", ".join(found)] for each, found in keys.items()])


def _names(key: str) -> list[str]:
    """Components come first, and so does a class that the topic is named for."""
    first = {name for name, value in PUBLIC.items() if inspect.isclass(value) and issubclass(value, ep.Component)}
    first.add(TOPICS[key].title.removesuffix("s"))
    return sorted((name for name in PUBLIC if PLACES[name] == key), key=lambda name: name not in first)


def page(key: str, titles: dict[str, str]) -> str:
    """`titles` has those of the manual's pages, by their files' stems."""
    topic = TOPICS[key]
    guides = ", ".join(f"[{titles[guide]}](../{guide}.md)" for guide in topic.guides.split())
    entries = (block for name in _names(key) for block in _entry(name) if block)
    return "\n\n".join([f"# {topic.title}", f"In the manual: {guides}.", *entries]) + "\n"


def index() -> str:
    rows = [
        [f"[{topic.title}](reference/{key}.md)", ", ".join(_link(name, "reference/") for name in _names(key))]
        for key, topic in TOPICS.items()
    ]
    return _table(["topic", "names"], rows)
