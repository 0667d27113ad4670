"""All that outlives a step: each component's array layout with its live handle, and the engine's own tables."""
