"""What the driver says of a loaded kernel, and whether a cubin agrees with that."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from cuda.bindings import driver as cuda

from sass2mlir.binary import attributes
from sass2mlir.binary.attributes import Parameter
from sass2mlir.binary.function import RESERVED_SHARED, Function
from sass2mlir.binary.identify import architecture_number
from sass2mlir.binary.outline import Outline
from sass2mlir.binary.resources import kernel_resources
from sass2mlir.runtime.driver import DriverError, Handle, call


@dataclass(frozen=True, slots=True)
class Loaded:
    name: str
    module: int
    architecture: int
    registers: int
    shared: int
    local: int
    parameters: tuple[Parameter, ...]

    @staticmethod
    def of(function: Handle) -> "Loaded":
        def attribute(name: str) -> int:
            key = getattr(cuda.CUfunction_attribute, f"CU_FUNC_ATTRIBUTE_{name}")
            return int(call(cuda.cuFuncGetAttribute, key, function))

        return Loaded(
            name=call(cuda.cuFuncGetName, function).decode(),
            module=int(call(cuda.cuFuncGetModule, function)),
            architecture=attribute("BINARY_VERSION"),
            registers=attribute("NUM_REGS"),
            shared=attribute("SHARED_SIZE_BYTES"),
            local=attribute("LOCAL_SIZE_BYTES"),
            parameters=parameter_layout(function),
        )

    def differences(self, cubin: bytes) -> Iterator[str]:
        """In what this cubin's kernel of the same name is another."""
        own = next((each for each in kernel_resources(cubin) if each.name == self.name), None)
        if own is None:
            yield "name"
            return
        records = Outline(cubin).attributes(f".nv.info.{self.name}")
        agrees = {
            "architecture": architecture_number(cubin) == self.architecture,
            "registers": own.registers == self.registers,
            "shared memory": own.shared - self.shared in (0, RESERVED_SHARED),  # the driver leaves it out
            "local memory": self.local in (own.local, own.local + own.stack),
            "parameters": attributes.parameters(Function(self.name, True, b"", 0, records, (), (), b""))
            == self.parameters,
        }
        yield from (trait for trait, holds in agrees.items() if not holds)

    def neighbours(self) -> set[str]:
        """The kernels of its module, itself among them."""
        module = cuda.CUmodule(self.module)
        functions = call(cuda.cuModuleEnumerateFunctions, call(cuda.cuModuleGetFunctionCount, module), module)
        return {call(cuda.cuFuncGetName, function).decode() for function in functions}


def parameter_layout(function: Handle) -> tuple[Parameter, ...]:
    layout = []
    for index in itertools.count():
        status, offset, size = cuda.cuFuncGetParamInfo(function, index)
        if status == cuda.CUresult.CUDA_ERROR_INVALID_VALUE:  # past the last
            break
        if status != cuda.CUresult.CUDA_SUCCESS:
            raise DriverError(f"cuFuncGetParamInfo failed with {status.name}")
        layout.append(Parameter(offset, size))
    return tuple(layout)
