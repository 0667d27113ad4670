"""The public names of batch."""

__all__: list[str] = []
