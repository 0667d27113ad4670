"""Prepares what a wheel or a frozen game carries. Nothing here runs on a player's machine."""

from pathlib import Path


def hook_folders() -> list[str]:
    """PyInstaller finds this by an entry point."""
    return [str(Path(__file__).with_name("hooks"))]
