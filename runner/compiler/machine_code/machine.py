"""Describes a processor, and has LLVM turn IR into code for it."""

from collections.abc import Callable
from ctypes import CFUNCTYPE, c_double, c_int64, c_void_p
from dataclasses import dataclass
from functools import cache
from typing import Any

from llvmlite import binding as llvm
from llvmlite import ir

_C_TYPES: dict[str, Any] = {"void": None, "ptr": c_void_p, "i64": c_int64, "double": c_double}


@dataclass(frozen=True)
class Machine:
    """A processor, in LLVM's terms."""

    triple: str
    cpu: str
    features: str

    def _has(self, feature: str) -> bool:
        return f"+{feature}" in self.features.split(",")

    @property
    def width(self) -> int:
        """Floats in a vector register: AVX-512, AVX, or else SSE and NEON."""
        return 16 if self._has("avx512f") else 8 if self._has("avx") else 4

    @property
    def registers(self) -> int:
        """The number of vector registers."""
        return 32 if self.width == 16 or self.triple.startswith(("aarch64", "arm64")) else 16

    def _optimise(self, module: ir.Module) -> tuple[Any, Any]:
        """The module, optimised, and the LLVM target that can make code of it."""
        llvm.initialize_all_targets()
        llvm.initialize_all_asmprinters()
        target = llvm.Target.from_triple(self.triple).create_target_machine(
            cpu=self.cpu, features=self.features, opt=2, jit=True
        )
        module.triple, module.data_layout = self.triple, str(target.target_data)
        parsed = llvm.parse_assembly(str(module))
        parsed.verify()
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        passes.run(parsed, llvm.create_pass_builder(target, llvm.create_pipeline_tuning_options()))
        return parsed, target

    def assembly(self, module: ir.Module) -> str:
        parsed, target = self._optimise(module)
        return str(target.emit_assembly(parsed))

    def load(self, module: ir.Module, name: str) -> Callable[..., Any]:
        """Compile a module, and return its function `name` in a form that Python can call."""
        engine = llvm.create_mcjit_compiler(*self._optimise(module))
        engine.finalize_object()
        kind = module.get_global(name).function_type
        signature = CFUNCTYPE(*(_C_TYPES[str(t)] for t in (kind.return_type, *kind.args)))
        function: Any = signature(engine.get_function_address(name))
        function.engine = engine  # the code is freed with the engine
        return function  # type: ignore[no-any-return]


@cache
def host() -> Machine:
    """The processor that this program runs on."""
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot list them on some Arm systems; the CPU's name implies them
        features = ""
    return Machine(llvm.get_process_triple(), llvm.get_host_cpu_name(), features)
