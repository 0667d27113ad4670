from ecs_physics.shipping.freezing import pre_safe_import_module

__all__ = ["pre_safe_import_module"]
