"""Reading and writing: scene files, snapshots, and levels and models from other programs."""
