"""Numba's passes, without the work that only other Python code needs of them."""

from typing import Any

from numba.core import compiler_machinery, interpreter, ir, rewrites, transforms, typed_passes, untyped_passes
from numba.core.compiler_machinery import FunctionPass, PassManager, register_pass

from ecs_physics.kernel.compiler.inference import Inferer
from ecs_physics.kernel.compiler.lowering import Lower
from ecs_physics.kernel.compiler.ssa import to_ssa


class _Interpreter(interpreter.Interpreter):
    def post_process(self, peepholes: Any, function: ir.FunctionIR) -> ir.FunctionIR:
        """Of all that they rewrite, kernels have only the list by which Python unpacks `*items`."""
        has_list = any(any(block.find_exprs("build_list")) for block in function.blocks.values())
        return super().post_process(peepholes if has_list else (), function)


def _fix_constant_indices(function: ir.FunctionIR) -> None:
    """The type of a tuple's item depends on its index."""
    for block in function.blocks.values():
        for statement in block.find_insts(ir.Assign):
            if type(item := statement.value) is ir.Expr and item.op == "getitem":
                index, *others = function._definitions[item.index.name]
                if isinstance(index, ir.Const | ir.Global | ir.FreeVar) and not others:
                    statement.value = ir.Expr.static_getitem(item.value, index.value, item.index, item.loc)


@register_pass(mutates_CFG=True, analysis_only=False)
class _Translation(FunctionPass):
    _name = "translation_to_ssa"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        state.func_ir = function = _Interpreter(state.func_id).interpret(state.bc)
        function.blocks = transforms.canonicalize_cfg(function.blocks)
        if any(isinstance(block.terminator, ir.Raise) for block in function.blocks.values()):
            rewrites.rewrite_registry.apply("before-inference", state)
        _fix_constant_indices(function)
        function.blocks = to_ssa(function.blocks)
        return True


@register_pass(mutates_CFG=True, analysis_only=False)
class _TypeInference(typed_passes.NopythonTypeInference):
    _name = "remembering_type_inference"

    def run_pass(self, state: Any) -> bool:
        inferer = Inferer(state.typingctx, state.func_ir)
        with state.typingctx.callstack.register(state.targetctx.target, inferer, state.func_id, state.args):
            for index, (name, kind) in enumerate(zip(state.func_ir.arg_names, state.args, strict=True)):
                inferer.seed_argument(name, index, kind)
            inferer.build_constraint()
            inferer.propagate()
            state.typemap, state.return_type, state.calltypes = inferer.unify()
        return True


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.BaseNativeLowering):
    _name = "lean_lowering"
    lowering_class = Lower


class Unchecked(PassManager):
    """Numba's times each pass, announces it, and then works out the life of every variable again."""

    def _runPass(self, index: int, step: compiler_machinery.CompilerPass, state: Any) -> None:  # noqa: N802
        step.run_pass(state)


PASSES_FOR_ANY_CODE = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    untyped_passes.GenericRewrites,
    untyped_passes.ReconstructSSA,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
    typed_passes.IRLegalization,
    typed_passes.AnnotateTypes,
    typed_passes.NativeLowering,
    typed_passes.NoPythonBackend,
)
PASSES = _Translation, untyped_passes.FixupArgs, _TypeInference, _Lowering, typed_passes.NoPythonBackend
