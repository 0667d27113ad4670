"""The public names of importers."""

__all__: list[str] = []
