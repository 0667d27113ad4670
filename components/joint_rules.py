"""Which fields each type of joint has, and which values go together."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ecs_physics.dynamics.joint_parts import AIMLESS, WIDEST_SWING, is_aimless, limits_can_hold
from ecs_physics.dynamics.joints import TYPES
from ecs_physics.validation.checks import BadValueError, is_resuming

_ONE_AXIS = ("hinge", "slider", "distance", "cone_twist")
_MESHING = ("gear", "rack", "coupler")
_TRANSMISSIONS = (*_MESHING, "pulley")
ONLY_FOR = {
    "limits": _ONE_AXIS,
    "motor": (*_ONE_AXIS, "ball", "six_dof"),
    "spring": (*_ONE_AXIS, "ball", "six_dof"),
    "friction": (*_ONE_AXIS, "ball"),
    "damping": ("hinge", "slider"),
    "swing_limit": ("cone_twist",),
    "length": ("distance", "pulley"),
    "axes": ("six_dof",),
    "axis_b": _MESHING,
    "ratio": _TRANSMISSIONS,
    "pulley_a": ("pulley",),
    "pulley_b": ("pulley",),
    "target": ("grab",),
    "max_force": ("grab",),
    "target_rotation": ("ball", "hinge", "cone_twist", "six_dof", "grab"),
}
_LACKED_BY = {kind: [name for name, types in ONLY_FOR.items() if kind not in types] for kind in TYPES}
_USUAL = {"ratio": 1.0, "max_force": None}  # where a value that is false counts as given
_LEAST_RATIO = 1e-6
_NO_PULLEY = "a pulley joint needs the world point that this body hangs from"


def _is_given(name: str, plain: Any) -> bool:
    return isinstance(plain, np.ndarray) or bool(plain != _USUAL[name] if name in _USUAL else plain)


def _check_drives(values: Mapping[str, Any]) -> None:
    kind, motor = values["type"], values.get("motor")
    if values.get("target_rotation") is None:
        for name in ("motor", "spring") if kind == "six_dof" else ("motor",) if kind == "ball" else ():
            if values.get(name):
                hint = "; use `axes`" if kind == "six_dof" else ""
                raise BadValueError(f"a {kind} joint has no {name} without a `target_rotation`{hint}", name)
        if is_aimless(motor):
            raise BadValueError(AIMLESS, "motor")


def _check_swings(axes: Mapping[str, Any]) -> None:
    """Stored worlds may have such limits, from before they were refused."""
    turns = [name for name in axes if name.startswith("r")]
    for name in turns if len(turns) > 1 and not is_resuming() else ():
        if name != "rx" and axes[name].limits is not None and not limits_can_hold(*axes[name].limits):
            cause = f"cannot hold beyond {WIDEST_SWING:g} rad while another turn is free; make this axis the joint's X"
            raise BadValueError(cause, "axes", name, "limits")


def check_together(values: Mapping[str, Any]) -> None:
    """Plain values."""
    for name in _LACKED_BY[values["type"]]:
        if name in values and _is_given(name, values[name]):
            hint = "; use `axes`" if values["type"] == "six_dof" else ""
            raise BadValueError(f"a {values['type']} joint has no {name}{hint}", name)
    limits = values.get("limits")
    if values["type"] == "distance" and limits is not None and np.any(np.asarray(limits)[..., 1] < 0):
        raise BadValueError("cannot end below 0, as a distance is never negative", "limits")
    if "ratio" in values:
        if np.any(np.abs(values["ratio"]) < _LEAST_RATIO):
            raise BadValueError(f"cannot be 0, or within {_LEAST_RATIO:g} of it", "ratio")
        if values["type"] == "pulley" and np.any(np.less(values["ratio"], 0)):
            raise BadValueError("must be above 0 for a pulley", "ratio")
    for name in ("pulley_a", "pulley_b") if values["type"] == "pulley" else ():
        if name in values and values[name] is None:
            raise BadValueError(_NO_PULLEY, name)
    _check_drives(values)
    _check_swings(values.get("axes", {}))


def check_ends(values: Mapping[str, Any]) -> None:
    """The stored values of a new joint."""
    kind, pairs = TYPES[values["type"]], np.broadcast(values.get("a", 0), values.get("b", 0))
    for index, (a, b) in enumerate(pairs):
        if a == b:
            raise BadValueError("cannot tie a body to itself" if a else "needs a body `a`", *(index,) * pairs.ndim)
        if kind == "grab" and b:
            raise BadValueError("a grab joint holds only one body, `a`", *(index,) * pairs.ndim)
        if kind in _TRANSMISSIONS and not (a and b):
            raise BadValueError(f"a {kind} joint needs both bodies, `a` and `b`", *(index,) * pairs.ndim)
    for name in ("pulley_a", "pulley_b") if kind == "pulley" else ():
        if name not in values:
            raise BadValueError(_NO_PULLEY, name)
