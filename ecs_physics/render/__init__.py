"""The public names of render."""

__all__: list[str] = []
