"""Entities and their storage. It knows components only through `registry`."""
