"""A lean Numba pipeline.

Numba optimises every function to the end and makes machine code for it, and does so again in each caller. Here a
helper stays LLVM IR, and a kernel is optimised once, with all its helpers. The passes for Python features that
kernels do not use are left out, and there is no allocation.
"""

import contextlib
import functools
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from llvmlite import binding, ir
from numba.core import cgutils, codegen, compiler, config, types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.compiler_machinery import PassManager
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

from ecs_physics.kernel import jit
from ecs_physics.kernel.compiler import calls  # noqa: F401 (it registers its instructions)
from ecs_physics.kernel.compiler.formulas import register_formula
from ecs_physics.kernel.compiler.machine import Check, machine_code
from ecs_physics.kernel.compiler.memory import Reference
from ecs_physics.kernel.compiler.passes import PASSES, Unchecked
from ecs_physics.kernel.compiler.symbols import I64, Traced, convert
from ecs_physics.kernel.decorators import FORMULAS, HELPERS, INLINED
from ecs_physics.kernel.tables import layout_of
from ecs_physics.kernel.targets import Target

_FAILURE = re.compile(r"ret i32 (?!0\b)")  # a function returns its status
_registered: set[Callable[..., Any]] = set()


class _Unlinked(codegen.JITCodeLibrary):
    """Holds one function's IR, and knows the libraries of those that it calls."""

    may_fail = False  # if not, its callers need not look at its status

    def add_ir_module(self, module: ir.Module) -> None:
        text = cgutils.normalize_ir_text(str(module))
        self.may_fail = self.may_fail or bool(_FAILURE.search(text))
        parsed = binding.parse_assembly(text)
        parsed.verify()
        parsed.data_layout = self._codegen._data_layout
        self._final_module.link_in(parsed)

    def add_linking_library(self, library: Any) -> None:
        if library is not rtsys.library:  # Numba adds its allocator to every function
            super().add_linking_library(library)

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
        passes = Unchecked("kernel")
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
        if compiled.library.may_fail:
            return context.call_internal(builder, compiled.fndesc, signature, arguments)
        return context.call_internal_no_propagate(builder, compiled.fndesc, signature, arguments)[1]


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


def _called_once(libraries: Sequence[Any]) -> set[str]:
    """LLVM inlines these functions unasked, but after optimising each at each level, which takes twice the time."""
    uses = Counter(callee for each in libraries if isinstance(each, _Unlinked) for callee in each._linking_libraries)
    once = [each for each in libraries if isinstance(each, _Unlinked) and uses[each] <= 1]
    return {function.name for each in once for function in each._final_module.functions if not function.is_declaration}


def compile_kernel(
    function: Callable[..., Any], parameters: Sequence[type], targets: Sequence[Target], check: Check | None = None
) -> list[bytes]:
    """For each target, object code that exports `jit.SYMBOL` and needs nothing from Python or Numba."""
    simple = {int: types.int64, float: types.float64}
    with global_compiler_lock, _jit_enabled():
        _register_new_functions()
        compiled = compile_function(
            function, tuple(simple.get(kind) or Reference(layout_of(kind)) for kind in parameters)
        )
        module, libraries = _entry_point(compiled, jit.SYMBOL), _libraries(compiled.library)
        for library in libraries:
            module.link_in(library._final_module, preserve=True)
        for member in (*module.functions, *module.global_variables):
            if not member.is_declaration and member.name != jit.SYMBOL:
                member.linkage = "internal"
        for name in _called_once(libraries):
            module.get_function(name).add_function_attribute("alwaysinline")
        copies = [module.clone() for _ in targets[1:]]
        return [machine_code(each, target, check) for each, target in zip((module, *copies), targets, strict=True)]
