"""`tune` on two small kernels, for the fake driver."""

import json

from sass2mlir.binary.cubin import read_cubin
from sass2mlir.tuning.folder import read_catalogue
from tools.toolchain import compile_cubin

SOURCE = """extern "C" {
__global__ void first(const float *x, float *y) { y[threadIdx.x] = x[threadIdx.x] * x[1] + x[2]; }
__global__ void second(const float *x, float *y) { y[threadIdx.x] = x[threadIdx.x] + x[3] + x[4] + x[5]; }
}"""


def launch(kernel, source, target):
    fills = {source: "uniform"} | ({} if source == target else {target: "poison"})
    arguments = [
        {"name": name, "buffer": "f32", "count": 33, "fill": fills[name]} for name in (source, target)
    ]
    return {"kernel": kernel, "args": arguments}


def double(x, y):
    y[:] = 2 * x


class Tuner:
    """Six candidates for each of two kernels, built beforehand so that a test can say how each behaves."""

    def __init__(self, sass2mlir, driver, launch_file, folder):
        self.sass2mlir, self.driver, self.launch_file = sass2mlir, driver, launch_file
        self.source = compile_cubin(SOURCE, "-fmad=false")
        self.folder, self.output, self.report = (folder / name for name in ("built", "out", "report"))
        self.launches = launch_file(launch("first", "x", "y"), launch("second", "y", "z"))
        self.special = {}
        self.behave(double)

    def behave(self, body, kernels=("first", "second")):
        for kernel in kernels:
            self.driver.define_all(kernel, "f4* f4*", lambda text: self.special.get(text, (body, 1.0)))

    def run(self, *options):
        return self.sass2mlir("tune", self.source, "--launch", self.launches, *options)

    def build(self, *options):
        assert self.run("--build-only", self.folder, "--candidates", 6, *options).status == 0
        return [entry.candidates for entry in read_catalogue(self.folder, self.source.read_bytes()).entries]

    def time(self, *options):
        result = self.run("--from", self.folder, "-o", self.output, "--report", self.report, *options)
        self.kernels = json.loads(self.report.read_text())["kernels"]
        self.statuses = [kernel["status"] for kernel in self.kernels]
        return result

    def texts(self, cubin):
        return {function.name: function.text for function in read_cubin(cubin).functions}
