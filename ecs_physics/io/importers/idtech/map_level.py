"""Turns a parsed .map or .cm file into entities."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from ecs_physics.components.collider import Collider
from ecs_physics.components.rigid_body import RigidBody
from ecs_physics.geometry.shapes.descriptions import Mesh, Shape
from ecs_physics.io.importers.building import Entry, Level
from ecs_physics.io.importers.contents import CLIPS, LAYERS, SOLID, TRIGGER, WATER, Contents, combined
from ecs_physics.io.importers.faults import at_line, blaming
from ecs_physics.io.importers.idtech.brushes import corners_of
from ecs_physics.io.importers.idtech.clip_models import ClipModels, Hulls, Piece, components_of
from ecs_physics.io.importers.idtech.cm_file import loose_polygons, parse_cm
from ecs_physics.io.importers.idtech.games import GAMES, QUAKE_2, game_of
from ecs_physics.io.importers.idtech.map_file import parse_map
from ecs_physics.io.importers.idtech.map_links import Placed, link
from ecs_physics.io.importers.idtech.map_modes import exported, is_present, starts_parked
from ecs_physics.io.importers.idtech.map_movers import MOVERS, Body, needs_key
from ecs_physics.io.importers.idtech.map_triggers import RELAYS, TOUCHED, Triggers
from ecs_physics.io.importers.idtech.spawn_arguments import Arguments
from ecs_physics.io.importers.solids import hull_of, joined, mesh_of, pose_fields, split_matrix
from ecs_physics.io.importers.sources import read_file
from ecs_physics.validation.checks import InputError

_NOT_SOLID = ("illusionary", "portal", "func_aas_obstacle", "func_viscluster")
_PLAIN = ("func_static", "func_wall", "func_clipmodel", "func_water", "path_corner", "info_null", "trigger_always")
_LEFT_TO_THE_GAME = (
    *("killtarget", "pathtarget", "call", "requires", "synclock", "buddy", "gravity", "overridematerial"),
    *("bindtojoint", "bindtobody", "locked", "nopush", "noclient", "flashlight_trigger", "toggletriggerfirst"),
)
_FIRED_BY_DOORS = ("triggeropened", "triggerclosed", "triggerblocked")  # and any key that starts so
_MOST_IN_A_STATIC_COMPOUND = 32  # it has no tree of its own, and the world's finds single brushes sooner


def build_map(level: Level) -> None:
    parsed = parse_map(read_file(level.sources.path))
    game = GAMES[level.map.game] if level.map.game else game_of(parsed)
    everyone = exported(level, [Arguments(entity, game) for entity in parsed.entities])
    models, named = ClipModels(level, everyone), defaultdict(list)
    present = {each: index for index, each in enumerate(everyone) if is_present(level, each)}
    for each in present:
        named[each.given_name.lower()].append(each)
    given = {each: level.unique(each.given_name) for each in present if each.given_name}
    level.heading["layers"] = list(LAYERS)
    placed = []
    for arguments, index in present.items():
        usual = "worldspawn" if arguments.classname == "worldspawn" else f"{arguments.classname or 'entity'}_{index}"
        entry = level.add({"name": given.get(arguments) or level.unique(usual), "data": arguments.data()})
        with blaming(arguments.error):
            placed.append(_place(level, models, arguments, entry, named))
        _list_keys(level, arguments)
        if arguments.classname == "worldspawn" and "message" in arguments:
            level.heading["description"] = arguments.text("message")
    Triggers(level, placed, link(level, placed)).add_all()


def _list_keys(level: Level, arguments: Arguments) -> None:
    """Those that would change what moves or collides."""
    kind = arguments.classname
    for key, (spelled, value, _) in arguments.entity.keys.items():
        is_ramp = key in ("accel", "decel") and kind in MOVERS and (kind, arguments.game) != ("func_plat", QUAKE_2)
        is_curve = key.startswith("curve_") and kind != "func_splinemover"
        is_shot = key == "health" and (kind in MOVERS or kind in TOUCHED)
        is_left = key in _LEFT_TO_THE_GAME or key.startswith(_FIRED_BY_DOORS)
        if (is_left or is_ramp or is_curve or is_shot) and value.strip() not in ("", "0"):
            level.ignore("the entity keys", spelled)
    if needs_key(arguments) or (kind == "func_door_secret" and "targetname" not in arguments):
        level.ignore("what opens key doors and secret doors", f"line {arguments.entity.line}")


def _place(
    level: Level, models: ClipModels, arguments: Arguments, entry: Entry, named: Mapping[str, list[Arguments]]
) -> Placed:
    from scipy.spatial.transform import Rotation

    kind = arguments.classname
    is_built = bool(arguments.entity.brushes or arguments.entity.patches)
    is_solid = not kind.endswith(_NOT_SOLID) and ("solid" not in arguments or arguments.flag("solid"))
    if arguments.is_world:
        origin = np.zeros(3) if kind == "worldspawn" else arguments.vector("origin")
        entry["transform"] = pose_fields(position := level.matrix @ origin)
        _scatter(level, models.of_primitives(arguments, origin, level.matrix) if is_solid else (), position.tolist())
        return Placed(arguments, entry, [], np.eye(3), origin, origin, None)

    is_trigger = kind.startswith("trigger_") or kind == "func_killbox"
    is_loose = kind.startswith(("moveable_", "func_physbox"))
    slides = kind in ("func_door", "func_button") and "movedir" not in arguments
    keeps_angles = kind == "func_pendulum" or (kind, arguments.game) == ("func_rotating", QUAKE_2)
    is_turned = not slides and (arguments.is_doom or keeps_angles or not is_built)
    rotation, stretch = split_matrix(arguments.orientation(is_turned))
    forced = TRIGGER if is_trigger else WATER if kind == "func_water" else None
    pieces = models.default_of(arguments, level.matrix @ stretch, forced, is_loose) if is_solid or forced else []
    pivot = models.pivot_of(arguments)
    points = np.concatenate([piece.points() for piece in pieces] or [np.zeros((1, 3))])
    points = (points @ level.turn @ rotation.T / level.scale + pivot).round(6)
    bounds = points.min(axis=0), points.max(axis=0)
    body = Body(arguments, pivot, rotation, models.has_origin(arguments), *bounds, named, level)
    moves = MOVERS[kind](body) if kind in MOVERS else None
    shift = moves.shift if moves else np.zeros(3)
    if moves and moves.swing.any():  # its trigger must cover the doorway too
        swing = Rotation.from_rotvec(moves.swing, degrees=True).as_matrix().round(15)
        rotation, points = swing @ rotation, np.concatenate([points, (points - pivot) @ swing.T + pivot])
    if starts_parked(arguments):
        entry["enabled"] = False
        level.ignore("what makes these appear, which start parked", entry["name"])
    entry["transform"] = pose_fields(level.matrix @ (pivot + shift), level.turn @ rotation @ level.turn.T)

    extras = []
    is_scenery = not (moves or is_loose or forced or "bind" in arguments or "rotation" in entry["transform"])
    is_scenery &= "enabled" not in entry
    if is_scenery and len(pieces) > _MOST_IN_A_STATIC_COMPOUND:
        _scatter(level, pieces, entry["transform"]["position"])
    elif shapes := _grouped(pieces, is_loose):
        entry |= components_of(level, *shapes[0])
        for each in shapes[1:]:
            extra = {"name": level.unique(entry["name"]), "transform": entry["transform"]}
            extras.append(level.add(extra | components_of(level, *each)))
        if is_loose:
            _make_loose(level, arguments, entry)
    if not (moves or is_loose or kind in _PLAIN + TOUCHED + RELAYS or kind.endswith(_NOT_SOLID)):
        level.ignore("the behaviour of the classes", kind or "(none)")
    return Placed(arguments, entry, extras, rotation, points.min(axis=0) + shift, points.max(axis=0) + shift, moves)


def _scatter(level: Level, pieces: Iterable[Piece], origin: Sequence[float]) -> None:
    """Each becomes a static entity of its own."""
    for piece in pieces:
        position = [start + offset for start, offset in zip(origin, piece.position, strict=True)]
        level.add({"transform": {"position": position}} | components_of(level, piece.contents, piece.shape))


def _grouped(pieces: list[Piece], convex: bool) -> list[tuple[Contents, Shape]]:
    """As few shapes as can be, the solid one first."""
    groups, meshes = defaultdict(list), []
    for piece in pieces:
        if isinstance(piece.shape, Mesh) and not convex:
            meshes.append((piece.contents, piece.shape))
        else:
            hull = piece._replace(shape=hull_of(piece.points())) if isinstance(piece.shape, Mesh) else piece
            groups[piece.contents].append(hull.child())
    shapes = [(contents, joined(children)) for contents, children in groups.items()]
    return sorted([*shapes, *meshes], key=lambda shape: shape[0] != SOLID)


def _make_loose(level: Level, arguments: Arguments, entry: Entry) -> None:
    """DOOM's density is in kilograms for each cubic unit."""
    entry["rigid_body"] = (
        {"mass": RigidBody.mass.rule.check(mass, "mass")} if (mass := arguments.number("mass")) else {}
    )
    entry["collider"]["mask"] = ["solid", "moveable_clip"]
    for key, field, factor in (("density", "density", level.scale**-3), ("bouncyness", "restitution", 1.0)):
        if key in arguments:
            entry["collider"][field] = Collider._fields[field].rule.check(arguments.number(key) * factor, key)


def build_cm(level: Level) -> None:
    model, *others = parse_cm(read_file(level.sources.path))
    for other in others:
        level.ignore("models that only the .map can place", other.name)
    level.heading["layers"] = list(LAYERS)
    hulls = Hulls(level)
    corners = corners_of([brush for brush, _ in model.brushes])
    sheets = defaultdict(list)
    for (brush, contents), points in zip(model.brushes, corners, strict=True):
        _scatter(level, hulls.pieces(brush, points, contents, level.matrix) if contents else (), (0.0, 0.0, 0.0))
    for polygon in loose_polygons(model, corners):
        if (contents := combined([level.materials.of(polygon.material)])) == SOLID or contents & CLIPS:
            sheets[contents].append(polygon.triangles() @ level.matrix.T)
    try:
        _scatter(level, [Piece(key, mesh_of(np.concatenate(each))) for key, each in sheets.items()], (0.0, 0.0, 0.0))
    except InputError as error:
        raise at_line(model.line, f"the polygons of {model.name[:100]!r} make no mesh: {error.cause}") from None
