"""Distances, penetration depths, contact patches, casts and rays between shapes. It knows no entities."""
