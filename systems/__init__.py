"""The stages of a step. Read `pipeline` first."""
