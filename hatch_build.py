"""Puts precompiled kernels into the wheel if ECS_PHYSICS_PRECOMPILE asks for them. A plain build does nothing here."""

import os
import subprocess
import sys
import tempfile
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

IS_WANTED = bool(os.environ.get("ECS_PHYSICS_PRECOMPILE"))


class Precompile(BuildHookInterface[Any]):
    _folder: tempfile.TemporaryDirectory[str] | None = None

    def dependencies(self) -> list[str]:
        """The engine compiles itself, so the build needs all that the engine does."""
        return list(self.metadata.core.dependencies) if IS_WANTED else []

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if IS_WANTED and version != "editable":
            self._folder = tempfile.TemporaryDirectory()
            command = [sys.executable, "-m", "ecs_physics.shipping.archives", self._folder.name]
            if subprocess.run(command, cwd=self.root).returncode:
                sys.exit("the kernels could not be precompiled")
            build_data["force_include"][self._folder.name] = "ecs_physics/precompiled"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        if self._folder:
            self._folder.cleanup()
