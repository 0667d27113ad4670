"""What a game asks of a world: rays, sweeps, overlaps, events and bulk arrays. Stages share its BVHs and filter."""
