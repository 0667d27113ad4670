"""What reading a scene and importing a level share: text as people type it, limits, and the one error."""
