from ecs_physics.shipping.freezing import excludedimports, hiddenimports, hook

__all__ = ["excludedimports", "hiddenimports", "hook"]
