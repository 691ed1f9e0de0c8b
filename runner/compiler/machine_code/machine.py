"""The processor that code is made for, and LLVM's JIT."""

import ctypes
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

from llvmlite import binding as llvm
from llvmlite import ir


@dataclass(frozen=True)
class Machine:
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
        return 32 if self.width == 16 or self.triple.startswith(("aarch64", "arm64")) else 16

    def lanes(self, batch: int) -> int:
        """Examples side by side: two registers of them, unless that pads the batch further."""
        return self.width * (2 - -(-batch // self.width) % 2)

    def optimise(self, module: ir.Module) -> tuple[Any, Any]:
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

    def load(self, module: ir.Module, name: str, result: Any = None) -> Callable[..., Any]:
        """A function of the module, callable from Python."""
        engine = llvm.create_mcjit_compiler(*self.optimise(module))
        engine.finalize_object()
        types = [
            ctypes.c_void_p
            if isinstance(kind, ir.PointerType)
            else ctypes.c_int64
            if isinstance(kind, ir.IntType)
            else ctypes.c_double
            for kind in module.get_global(name).function_type.args
        ]
        function: Any = ctypes.CFUNCTYPE(result, *types)(engine.get_function_address(name))
        function.engine = engine  # the code lives as long as the function
        return function  # type: ignore[no-any-return]


@cache
def host() -> Machine:
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot list them on some Arm systems; the CPU's name implies them
        features = ""
    return Machine(llvm.get_process_triple(), llvm.get_host_cpu_name(), features)
