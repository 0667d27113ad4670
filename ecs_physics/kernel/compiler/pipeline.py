"""A lean Numba pipeline.

Numba optimises every function to the end and makes machine code for it, and does so again in each caller. Here a
helper stays LLVM IR, and a kernel is optimised once, with all its helpers. The passes for Python features that
kernels do not use are left out. There is no allocation, no fast-math and no loop vectoriser, which makes loops
over rows slower.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from llvmlite import binding, ir
from numba.core import codegen, compiler, config, typed_passes, types, untyped_passes
from numba.core.compiler_lock import global_compiler_lock
from numba.core.compiler_machinery import PassManager
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

from ecs_physics.kernel import jit
from ecs_physics.kernel.compiler import calls  # noqa: F401 (it registers its instructions)
from ecs_physics.kernel.compiler.formulas import register_formula
from ecs_physics.kernel.compiler.memory import Reference
from ecs_physics.kernel.compiler.symbols import I64, Traced, convert
from ecs_physics.kernel.decorators import FORMULAS, HELPERS, INLINED
from ecs_physics.kernel.host import TIER, TRIPLE
from ecs_physics.kernel.tables import layout_of

PASSES = (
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
Check = Callable[[list[str]], None]
"""Is given the names that a kernel needs from outside, and may refuse."""
_registered: set[Callable[..., Any]] = set()


class _Unlinked(codegen.JITCodeLibrary):
    """Holds one function's IR, and knows the libraries of those that it calls."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def finalize(self) -> None:
        self._finalized = True

    def _get_module_for_linking(self) -> Any:
        """One of Numba's own functions calls it, and is finished at once, so it needs all its callees."""
        module = self._final_module.clone()
        for library in _libraries(self)[1:]:
            module.link_in(library._final_module, preserve=True)
        for function in module.functions:
            if not function.is_declaration and function.linkage == binding.Linkage.external:
                function.linkage = "linkonce_odr"
        return module


class _Pipeline(compiler.CompilerBase):
    def define_pipelines(self) -> list[PassManager]:
        passes = PassManager("kernel")
        for each in PASSES:
            passes.add_pass(each)
        passes.finalize()
        return [passes]


def compile_with(
    function: Callable[..., Any], kinds: tuple[types.Type, ...], pipeline: type, *, checked: bool = False
) -> Any:
    """With `checked`, a bad index and a division by zero raise, as in Python."""
    flags = compiler.Flags()
    flags.boundscheck = checked
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.nrt = False
    flags.error_model = "python" if checked else "numpy"
    flags.forceinline = function in INLINED
    typing, target = cpu_target.typing_context, cpu_target.target_context
    library = _Unlinked(target.codegen(), function.__qualname__)
    return compiler.compile_extra(typing, target, function, kinds, None, flags, {}, library, pipeline)


@functools.cache
def compile_function(function: Callable[..., Any], kinds: tuple[types.Type, ...]) -> Any:
    return compile_with(function, kinds, _Pipeline)


def _register_helper(function: Callable[..., Any]) -> None:
    class _Typing(AbstractTemplate):
        key = function

        def generic(self, arguments: tuple[types.Type, ...], keywords: Any) -> Any:
            # Without `unliteral`, each constant argument would compile the helper again.
            return compile_function(function, tuple(map(types.unliteral, arguments))).signature

    infer_global(function, types.Function(_Typing))

    @lower_builtin(function, types.VarArg(types.Any))
    def _call(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Sequence[ir.Value]) -> ir.Value:
        compiled = compile_function(function, signature.args)
        context.add_linking_libs([compiled.library])
        return context.call_internal(builder, compiled.fndesc, signature, arguments)


def _register_new_functions() -> None:
    for functions, register in ((FORMULAS, register_formula), (HELPERS, _register_helper)):
        for function in functions - _registered:
            _registered.add(function)
            register(function)


def _entry_point(compiled: Any, symbol: str) -> Any:
    """A module with a C function that calls `compiled` and returns its result as an integer."""
    context, signature = compiled.target_context, compiled.signature
    module = context.create_module(symbol)
    entry = ir.Function(module, ir.FunctionType(I64, [context.get_value_type(kind) for kind in signature.args]), symbol)
    builder = ir.IRBuilder(entry.append_basic_block())
    status, result = context.call_internal_no_propagate(builder, compiled.fndesc, signature, entry.args)
    result = I64(0) if signature.return_type == types.none else convert(builder, Traced(builder, result), I64)
    builder.ret(builder.select(status.is_error, I64(jit.FAILED), result))
    return binding.parse_assembly(str(module))


def _libraries(root: Any) -> list[Any]:
    found = [root]
    for library in found:
        if isinstance(library, _Unlinked):  # Numba's own libraries hold their callees already
            found += [callee for callee in dict.fromkeys(library._linking_libraries) if callee not in found]
    return found


@contextlib.contextmanager
def _jit_enabled() -> Iterator[None]:
    """A user may switch Numba off to debug their own code, but lanes exist only in compiled code."""
    before, config.DISABLE_JIT = config.DISABLE_JIT, 0
    try:
        yield
    finally:
        config.DISABLE_JIT = before


def _machine_code(module: Any, check: Check | None) -> bytes:
    host = cpu_target.target_context.codegen()
    options: dict[str, Any] = {}
    host._customize_tm_options(options)  # how Numba has code relocated on this system
    options |= {"cpu": TIER.llvm_cpu, "features": ""}
    machine = binding.Target.from_triple(TRIPLE).create_target_machine(opt=3, **options)
    tuning = binding.create_pipeline_tuning_options(speed_level=3)
    tuning.loop_vectorization = tuning.slp_vectorization = False
    builder = binding.create_pass_builder(machine, tuning)
    builder.getModulePassManager().run(module, builder)
    if check:
        check([each.name for each in (*module.functions, *module.global_variables) if each.is_declaration])
    return bytes(machine.emit_object(module))


def compile_kernel(
    function: Callable[..., Any], parameters: Sequence[type], symbol: str, check: Check | None = None
) -> bytes:
    """Object code that exports `symbol` and needs nothing from Python or Numba."""
    simple = {int: types.int64, float: types.float64}
    with global_compiler_lock, _jit_enabled():
        _register_new_functions()
        compiled = compile_function(
            function, tuple(simple.get(kind) or Reference(layout_of(kind)) for kind in parameters)
        )
        module = _entry_point(compiled, symbol)
        for library in _libraries(compiled.library):
            module.link_in(library._final_module, preserve=True)
        for member in (*module.functions, *module.global_variables):
            if not member.is_declaration and member.name != symbol:
                member.linkage = "internal"
        return _machine_code(module, check)
