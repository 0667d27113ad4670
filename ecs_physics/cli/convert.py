"""The `convert` command."""

import json
import os
from argparse import Namespace
from pathlib import Path
from typing import Any

from ecs_physics import load_scene
from ecs_physics.cli.arguments import AddCommand
from ecs_physics.cli.progress import printable
from ecs_physics.geometry.shapes.descriptions import to_json
from ecs_physics.io.documents.errors import reading
from ecs_physics.io.documents.limits import MOST_BYTES
from ecs_physics.io.documents.text import decode, parse
from ecs_physics.io.importers import MATERIALS, import_level
from ecs_physics.io.importers.contents import Materials
from ecs_physics.io.importers.idtech.games import GAMES
from ecs_physics.io.importers.idtech.map_modes import MODES
from ecs_physics.io.importers.levels import is_level
from ecs_physics.io.importers.sources import read_file
from ecs_physics.io.scene.source import located
from ecs_physics.kernel.files import replacing


def register(command: AddCommand) -> None:
    """Add the command and its options."""
    parser = command(convert)
    parser.add_argument("file", metavar="FILE", help="a .map, .cm, .gltf, .glb or .urdf file, or a model")
    parser.add_argument("output", metavar="OUT.json", help="the scene file to write")
    parser.add_argument("--scale", type=float, metavar="M", help="metres for each unit (.map and .cm 0.0254, else 1)")
    parser.add_argument("--up", choices=("y", "z"), default="y", help="the scene's axis that points up (default y)")
    parser.add_argument(
        "--materials", metavar="FILE", help="a JSON object of patterns and contents, added to the usual"
    )
    parser.add_argument("--game", choices=tuple(GAMES), help="whose rules a .map follows (default: as the file tells)")
    parser.add_argument("--mode", choices=MODES, help="keep only the entities of a .map for this game mode")
    parser.add_argument("--base", choices=("fixed", "free"), help="of a URDF (default: fixed if it has no mass)")
    parser.add_argument("--motors", action="store_true", help="hold each joint of a URDF where it starts")
    parser.add_argument("--self-collision", action="store_true", help="let the links of a URDF collide")


def convert(options: Namespace) -> None:
    """import a level or a model, and write it as a scene file"""
    if is_level(Path(options.output)) or (options.materials and _is_same(options.materials, options.output)):
        raise ValueError(f"{options.output} would be overwritten with a scene; give the output a new name in .json")
    materials = _materials(options.materials) if options.materials else MATERIALS
    given = {key: getattr(options, key) for key in ("scale", "up", "game", "mode", "base", "motors", "self_collision")}
    document = import_level(located(options.file), materials=materials, **given)
    entities = len(load_scene(document))
    if len(content := _text(document).encode()) > MOST_BYTES:
        raise ValueError(f"a scene file may have at most {MOST_BYTES >> 20} MiB; load {options.file} directly")
    with replacing(options.output, binary=True) as file:
        file.write(content)
    print(f"{printable(options.output)}: {entities} entities, {len(document['shapes'])} shapes")


def _is_same(first: str, second: str) -> bool:
    return os.path.realpath(first) == os.path.realpath(second)


def _materials(file: str) -> dict[str, Any]:
    with reading(file):
        Materials(table := parse(decode(read_file(Path(file)))))
    return {pattern: MATERIALS[pattern] for pattern in MATERIALS if pattern not in table} | dict(table)


def _text(document: dict[str, Any]) -> str:
    """One shape or entity to a line."""
    shapes = ",\n".join(f'    "{name}": {json.dumps(to_json(shape))}' for name, shape in document["shapes"].items())
    entities = ",\n".join(f"    {json.dumps(entity)}" for entity in document["entities"])
    heading = [f'  "{key}": {json.dumps(document[key])},' for key in document if key not in ("shapes", "entities")]
    return "\n".join(["{", *heading, '  "shapes": {', shapes, "  },", '  "entities": [', entities, "  ]", "}\n"])
