"""Compiles a user's functions: with bounds checks, the line of each failure, and errors that users can read."""

import bisect
import functools
import operator
import re
from collections.abc import Sequence
from types import FunctionType, ModuleType
from typing import Any

from llvmlite import ir
from numba.core import cgutils, compiler, errors, interpreter, lowering, typed_passes, types, untyped_passes
from numba.core import ir as numba_ir
from numba.core.compiler_lock import global_compiler_lock
from numba.core.compiler_machinery import FunctionPass, PassManager, register_pass

from ecs_physics.kernel.compiler import pipeline
from ecs_physics.kernel.compiler.passes import PASSES_FOR_ANY_CODE
from ecs_physics.kernel.compiler.symbols import I32, I64
from ecs_physics.kernel.jit import Kernel
from ecs_physics.kernel.tables import at
from ecs_physics.kernel.targets import Target
from ecs_physics.schedule.compiled import primitives
from ecs_physics.schedule.compiled.building import source_line
from ecs_physics.schedule.compiled.capturing import ALLOCATES, LINES, Capture, NumberedError, Unusable, lines_of
from ecs_physics.schedule.compiled.compiler import comparisons  # noqa: F401 (it registers its operators)
from ecs_physics.schedule.compiled.compiler.arithmetic import CHECKED
from ecs_physics.schedule.compiled.compiler.deferring import COMPILING
from ecs_physics.schedule.compiled.compiler.functions import COMPILERS, compiled, invoke, make_callable, result_of
from ecs_physics.schedule.compiled.compiler.kinds import CALL, CLOSE, OPEN, intrinsic, mistake
from ecs_physics.schedule.compiled.compiler.members import assigning, falsehood, truth
from ecs_physics.schedule.compiled.compiler.variables import calling, check_assignments, copy_arrays
from ecs_physics.schedule.compiled.rows import Call, Draft
from ecs_physics.validation.checks import BadTypeError

_C_MATHS = re.compile(
    r"llvm\..*|mem(cpy|set|move|cmp)|(a?(sin|cos|tan)h?|atan2|hypot|exp(2|m1)?|log(2|10|1p)?|pow|cbrt|erfc?|fmod|"
    r"floor|ceil|trunc|round|rint|ldexp|copysign|nextafter|fabs|sqrt)f?"
)
_COMPILE_ERRORS = errors.NumbaError, errors.UnsupportedBytecodeError, NotImplementedError
_PLAIN_TYPES = {r"Literal\[(\w+)\]\(.*?\)": r"\1", r"\b(int|float)64\b": r"\1", "unicode_type": "str"}
_CAUSES = {
    "NRT": ALLOCATES,
    "encountered: raise": "an exception's message must be a plain string",
    "use of yield": "it cannot make a generator; write a loop",
}
_capturing: list[tuple[Capture, Sequence[Any]]] = []  # the system that is being compiled, and its arguments


class _Interpreter(interpreter.Interpreter):
    def _remove_unused_temporaries(self) -> None:
        """Numba's would also remove the one that `:=` goes on to use."""


@register_pass(mutates_CFG=True, analysis_only=False)
class _Translate(untyped_passes.TranslateByteCode):
    _name = "translate_with_temporaries"

    def run_pass(self, state: Any) -> bool:
        state.func_ir = _Interpreter(state.func_id).interpret(state.bc)
        return True


def _look_into_namespaces(function_ir: Any) -> None:
    """An attribute of one is a constant as a global is, and what cannot be used is refused on its own line."""
    function, known = function_ir.func_id.func, dict[str, Any]()
    for statement in (each for block in function_ir.blocks.values() for each in block.find_insts(numba_ir.Assign)):
        value, line = statement.value, statement.loc.line
        if isinstance(value, numba_ir.Expr) and value.op == "getattr" and value.value.name in known:
            if value.attr not in vars(namespace := known[value.value.name]):
                raise _refusal(function, line, f"{namespace.__name__.strip('<>')} has no {value.attr!r}")
            value = statement.value = numba_ir.Global(value.attr, vars(namespace)[value.attr], value.loc)
        if isinstance(value, numba_ir.Global | numba_ir.FreeVar):
            if isinstance(value.value, Unusable):
                raise _refusal(function, line, value.value.cause)
            if isinstance(value.value, ModuleType) and statement.target.is_temp:
                known[statement.target.name] = value.value


@register_pass(mutates_CFG=False, analysis_only=False)
class _UseOwnForms(FunctionPass):
    """Of assignments, tests of truth and some arithmetic."""

    _name = "use_own_forms"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        _look_into_namespaces(state.func_ir)
        check_assignments(state.func_ir.blocks)
        for block in state.func_ir.blocks.values():
            copy_arrays(block, COMPILING.arrays)
            block.body = [each for statement in block.body for each in self._rewritten(block.scope, statement)]
        state.typingctx.refresh()  # an assignment may be new to it
        return True

    @staticmethod
    def _rewritten(scope: Any, statement: Any) -> list[Any]:
        where, value = statement.loc, getattr(statement, "value", None)

        if isinstance(statement, numba_ir.SetAttr):
            return calling(scope, assigning(statement.attr), [statement.target, value], scope.make_temp(where), where)
        if isinstance(value, numba_ir.Expr) and value.op == "unary" and value.fn is operator.not_:
            return calling(scope, falsehood, [value.value], statement.target, where)
        if isinstance(value, numba_ir.Expr) and value.op in ("binop", "inplace_binop") and value.fn in CHECKED:
            return calling(scope, CHECKED[value.fn], [value.lhs, value.rhs], statement.target, where)
        if isinstance(value, numba_ir.Global) and any(value.value is each for each in CHECKED):
            statement.value = numba_ir.Global(value.name, CHECKED[value.value], where)
        if isinstance(value, numba_ir.Global) and value.value is bool:
            statement.value = numba_ir.Global("truth", truth, where)
        return [statement]


class _Lower(lowering.Lower):
    """Numba returns the status 1 for any exception. Here the innermost line of the user's makes it that line's site."""

    def return_exception(self, exc_class: Any, exc_args: Any = None, loc: Any = None) -> None:
        if exc_class in (known := _capturing[-1][0].exceptions):
            exc_class, exc_args = NumberedError, (known.index(exc_class), exc_args)
        super().return_exception(exc_class, exc_args, loc)

    def lower_inst(self, statement: Any) -> None:
        function = self.func_ir.func_id.func
        line = bisect.bisect_left(lines_of(function.__code__), statement.loc.line)
        site = COMPILING.site = 2 + _capturing[-1][0].functions.index(function) * LINES + line
        COMPILING.keywords = [name for name, _ in getattr(getattr(statement, "value", None), "_kws", {}).get("kws", ())]
        if isinstance(statement, numba_ir.Print):
            raise _refusal(function, statement.loc.line, "it cannot print; call the function from Python to try it out")
        first, count = self.builder.block, len(self.function.blocks)
        try:
            super().lower_inst(statement)
        except _COMPILE_ERRORS as error:
            raise _refusal(function, statement.loc.line, _cause(error)) from None
        for block in () if isinstance(statement, numba_ir.Return) else (first, *self.function.blocks[count:]):
            if isinstance(leaving := block.terminator, ir.Ret):
                builder = ir.IRBuilder(block)
                builder.position_before(leaving)
                status = leaving.return_value
                leaving.operands = [builder.select(builder.icmp_signed("==", status, I32(1)), I32(site), status)]


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.BaseNativeLowering):
    _name = "lowering_with_sites"
    lowering_class = _Lower


class _Pipeline(compiler.CompilerBase):
    def define_pipelines(self) -> list[PassManager]:
        passes = PassManager("system")
        own = {untyped_passes.TranslateByteCode: _Translate, typed_passes.NativeLowering: _Lowering}
        for each in PASSES_FOR_ANY_CODE:
            if each is untyped_passes.GenericRewrites:
                passes.add_pass(untyped_passes.InlineClosureLikes)
                passes.add_pass(_UseOwnForms)
            passes.add_pass(own.get(each, each))
        passes.finalize()
        return [passes]


def _cause(error: Exception) -> str:
    text = re.sub(r"\x1b\[\d+m", "", str(error))
    if marked := re.search(f"{OPEN}(.*?){CLOSE}", text, re.DOTALL):
        return marked[1]
    for sign, cause in _CAUSES.items():
        if sign in text:
            return cause
    for pattern, plain in _PLAIN_TYPES.items():
        text = re.sub(pattern, plain, text)
    if unknown := re.search(
        r"No implementation of function .*?(\w+)(?: at 0x\w+)?'?>\) found for signature:\s+>>> \w*(.*)", text
    ):
        return f"there is no compiled form of {unknown[1]}{unknown[2]}"
    lines = (line.strip() for line in text.splitlines())
    return next((line for line in lines if line and not line.startswith("Failed in ")), "it cannot be compiled")


def _refusal(function: FunctionType, line: int | None, cause: str) -> Exception:
    code, name = function.__code__, _capturing[-1][0].functions[0].__name__
    where = source_line(code, line if line in lines_of(code) else code.co_firstlineno)
    return BadTypeError(f"the system {name!r} cannot be compiled: {cause}\n  {where}")


_entered: list[FunctionType] = []


@functools.cache
def _compile_users(function: FunctionType, kinds: tuple[types.Type, ...]) -> Any:
    if function in _entered:
        raise mistake(f"{function.__name__} calls itself; write it as a loop")
    _entered.append(function)
    try:
        return pipeline.compile_with(function, kinds, _Pipeline, checked=True)
    except _COMPILE_ERRORS as error:
        raise _refusal(function, getattr(getattr(error, "loc", None), "line", None), _cause(error)) from None
    finally:
        _entered.pop()


def _note_failure(call: Call, status: int, exception: int) -> None:
    draft = at(call.draft, Draft)
    draft.failure, draft.exception = status, exception


def _type_attempt(*kinds: types.Type) -> Any:
    capture, arguments = _capturing[-1]
    compiled(capture.functions[0], [result_of(argument, *kinds) for argument in arguments])
    return types.none(*kinds)


@intrinsic(primitives.attempt, _type_attempt)
def _attempt(context: Any, builder: ir.IRBuilder, signature: Any, values: Sequence[ir.Value]) -> ir.Value:
    capture, arguments = _capturing[-1]
    callee = compiled(capture.functions[0], [result_of(argument, *signature.args) for argument in arguments])
    given = [invoke(context, builder, argument, signature.args, values) for argument in arguments]
    context.add_linking_libs([callee.library])
    status, _ = context.call_internal_no_propagate(builder, callee.fndesc, callee.signature, given)
    with cgutils.if_unlikely(builder, status.is_error):
        failure = [values[1], builder.sext(status.code, I64), builder.ptrtoint(status.excinfoptr, I64)]
        invoke(context, builder, _note_failure, [CALL, types.int64, types.int64], failure)
    return context.get_dummy_value()


def _check_symbols(needed: Sequence[str]) -> None:
    """A cached system is loaded without Numba, so it cannot call into that."""
    if foreign := [name for name in needed if not _C_MATHS.fullmatch(name)]:
        cause = ALLOCATES if foreign[0].startswith("NRT") else f"it uses {foreign[0]}, which only Python or Numba has"
        raise _refusal(_capturing[-1][0].functions[0], None, cause)


def compile_system(
    kernel: Kernel[...], targets: Sequence[Target], capture: Capture, arguments: Sequence[Any], classes: Sequence[type]
) -> list[bytes]:
    with global_compiler_lock:
        _capturing.append((capture, arguments))
        COMPILING.classes, COMPILING.shorthands = classes, capture.shorthands
        COMPILING.is_rule = capture.is_rule
        COMPILING.arrays = frozenset(spec.name for cls in classes for spec in getattr(cls, "_specs", ()) if spec.shape)
        try:
            for function in capture.functions:
                COMPILERS[function] = _compile_users
                make_callable(function)
            return pipeline.compile_kernel(kernel.function, kernel.parameters, targets, _check_symbols)
        except BadTypeError as refusal:
            raise refusal.with_traceback(None) from None  # fifty frames of Numba's would bury it
        finally:
            _capturing.pop()
