"""What to say when an optional dependency is missing."""


def install_hint(extra: str) -> str:
    """By path: on PyPI the project's name is not ours."""
    return f'in the clone of ecs-physics, run pip install ".[{extra}]"'
