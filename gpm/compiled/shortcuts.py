"""Changes to how Numba compiles gpm's functions, which save a third of the compiling time.

They touch no other package's functions, and rest on Numba's private classes.
"""

from types import SimpleNamespace
from typing import Any

from llvmlite import ir
from numba.core import codegen, compiler
from numba.core.datamodel import models
from numba.core.types.containers import NamedTuple
from numba.extending import register_model


class HelperCompiler(compiler.Compiler):
    """Leaves a function as LLVM code, to be optimised and assembled within the kernels that use it.

    Numba would do both for the function alone, and again for each caller on the way to a kernel.
    """

    def define_pipelines(self) -> Any:
        name = self.state.func_id.func_qualname
        self.state.library = _LinkOnlyLibrary(self.state.targetctx.codegen(), name)
        return super().define_pipelines()


class _LinkOnlyLibrary(codegen.JITCodeLibrary):
    def add_ir_module(self, ir_module: ir.Module) -> None:
        _keep_loops_rolled(ir_module)
        super().add_ir_module(ir_module)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    @property
    def codegen(self) -> Any:
        """There is no machine code to tell where the function's Python environment is."""
        return SimpleNamespace(set_env=lambda name, environment: None)


def _keep_loops_rolled(module: ir.Module) -> None:
    """Our loops are short, and unrolling one adds branches that the processor cannot foresee."""
    hint = module.add_metadata(["llvm.loop.unroll.runtime.disable"])
    for function in module.functions:
        earlier = set()
        for block in function.blocks:
            earlier.add(block)
            if earlier.intersection(block.terminator.operands):
                loop = module.add_metadata([f"{function.name} {block.name}"])
                loop.operands = loop, hint  # LLVM wants a loop's node to begin with itself.
                block.terminator.set_metadata("llvm.loop", loop)


class _WholeTuple(models.TupleModel):
    """A named tuple as one argument. Numba would write out seven for each array, at every call."""

    def get_argument_type(self) -> Any:
        return self.get_value_type()

    def as_argument(self, builder: Any, value: Any) -> Any:
        return value

    def from_argument(self, builder: Any, value: Any) -> Any:
        return value


@register_model(NamedTuple)
def _model_of(manager: Any, tuple_type: Any) -> Any:
    ours = tuple_type.instance_class.__module__.startswith("gpm.")
    return (_WholeTuple if ours else models.TupleModel)(manager, tuple_type)
