"""Joints as a kind of constraint."""
