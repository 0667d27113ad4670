"""Contacts as a kind of constraint."""
