"""The `convert` command."""

from ecs_physics.cli.arguments import AddCommand


def register(command: AddCommand) -> None:
    """Add the command and its options."""
