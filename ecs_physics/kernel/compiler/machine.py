"""From a kernel's LLVM IR, which suits any target, to object code for one.

There is no fast-math, and no loop vectoriser, which makes loops over rows slower.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import binding

from ecs_physics.kernel.targets import Target

Check = Callable[[list[str]], None]
"""Is given the names that a kernel needs from outside, and may refuse."""
PAUSE = "spin_loop_hint"
_PAUSES = {  # a declaration and a call
    "x86_64": ("declare void @llvm.x86.sse2.pause()", "call void @llvm.x86.sse2.pause()"),
    "aarch64": ("declare void @llvm.aarch64.isb(i32)", "call void @llvm.aarch64.isb(i32 15)"),
}
_PAUSES["arm64"] = _PAUSES["aarch64"]


def _define_pause(module: Any, architecture: str) -> None:
    declaration, call = _PAUSES.get(architecture, ("", ""))
    definition = binding.parse_assembly(f"{declaration}\ndefine linkonce_odr void @{PAUSE}() {{\n{call}\nret void\n}}")
    definition.triple, definition.data_layout = module.triple, module.data_layout
    module.link_in(definition)


def machine_code(module: Any, target: Target, check: Check | None = None) -> bytes:
    """It uses the module up."""
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    architecture = target.triple.partition("-")[0]
    relocation = "static" if architecture == "x86_64" else "pic" if architecture.startswith("ppc") else "default"
    machine = binding.Target.from_triple(target.triple).create_target_machine(  # as LLVM's JIT needs it
        cpu=target.tier.llvm_cpu, opt=3, reloc=relocation, codemodel="large", jit=True
    )
    module.triple, module.data_layout = target.triple, str(machine.target_data)
    _define_pause(module, architecture)
    tuning = binding.create_pipeline_tuning_options(speed_level=3)
    tuning.loop_vectorization = tuning.slp_vectorization = False
    builder = binding.create_pass_builder(machine, tuning)
    builder.getModulePassManager().run(module, builder)
    if check:
        check([each.name for each in (*module.functions, *module.global_variables) if each.is_declaration])
    return bytes(machine.emit_object(module))
