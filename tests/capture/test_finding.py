"""Finding a cubin where the driver's copy is out of reach."""

import base64
import ctypes
import mmap
import shutil
import sys
from types import SimpleNamespace

import pytest

from sass2mlir.binary.containers.container import open_container
from sass2mlir.runtime import capture
from sass2mlir.runtime.capturing.finding import libraries, process
from tests.capture.driver_cases import NUMBERS
from tests.capture.plain import TWIN, functions, launch, pointer, twin, upload
from tools.toolchain import compile_cubin, compile_host

NEIGHBOUR = "\n__global__ void neighbour() {}"


@pytest.fixture(autouse=True)
def forgetful(driver):
    driver.retains = False


@pytest.fixture
def library(tmp_path, monkeypatch):
    """Maps a file with this kernel, and gives its cubin. No other file is searched, which saves time."""
    held = []
    monkeypatch.setattr(
        libraries, "mapped_files", lambda: [p for p in process.mapped_files() if p.parent == tmp_path]
    )

    def library(source, name=None):
        path = shutil.copy(
            compile_host(source, "-c", "-Xfatbin=-compress-all"), tmp_path / (name or f"{len(held)}.o")
        )
        with open(path, "rb") as file:
            held.append(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        return open_container(path).hopper_cubins[0].read()

    return library


def captured(function):
    x = upload(NUMBERS)
    return capture(lambda stream: launch(function, stream, pointer(x), pointer(x))).kernels[0]


def loaded(cubin):
    return captured(functions(cubin)("twin"))


def test_the_only_cubin_that_fits_is_taken(library, tmp_path):
    cubins = library(TWIN.format(1)), library(TWIN.format(2) + NEIGHBOUR)
    for number, cubin in enumerate(cubins):
        kernel = loaded(cubin)
        assert (kernel.cubin, kernel.source) == (cubin, str(tmp_path / f"{number}.o"))
        assert "only cubin in the loaded libraries" in kernel.evidence


def test_different_code_that_fits_equally_is_not_found(library, tmp_path):
    cubin = library(TWIN.format(1))
    library(TWIN.format(1))
    assert loaded(cubin).cubin == cubin
    library(TWIN.format(2))
    kernel = loaded(cubin)
    assert kernel.cubin is kernel.source is None
    assert kernel.evidence.startswith("not found, because different cubins fit it equally well")


@pytest.mark.parametrize(
    ("signature", "body", "trait"),
    [
        ("float *x, int n", "x[threadIdx.x] += n;", "parameters"),
        (
            "float *x",
            "__shared__ float s[9]; s[threadIdx.x] = 1; __syncthreads(); *x = s[3];",
            "shared memory",
        ),
        ("float *x", "volatile float own[99]; own[threadIdx.x] = 1; *x = own[2];", "local memory"),
        ("float *x", "x[threadIdx.x] /= x[0];", "registers"),
    ],
)
def test_a_name_is_not_enough(library, signature, body, trait):
    library(TWIN.format(1))
    kernel = loaded(compile_cubin(f'extern "C" __global__ void twin({signature}) {{ {body} }}').read_bytes())
    assert kernel.cubin is None and trait in kernel.evidence


def test_a_kernel_compiled_from_ptx_is_not_taken_for_the_librarys(library, monkeypatch):
    monkeypatch.setenv("CUDA_FORCE_PTX_JIT", "1")
    assert loaded(library(TWIN.format(1))).cubin is None


def test_the_index_is_used_again_but_not_if_damaged_or_stale(library, tmp_path):
    cubin = library(TWIN.format(1), "own.o")

    def is_indexed():
        libraries._library.cache_clear()
        return libraries.libraries()[0].is_indexed

    assert not is_indexed() and loaded(cubin).cubin and is_indexed()
    (index,) = (tmp_path / "cache").rglob("*.json")
    for damaged in "[]", "{", index.read_text().replace('"version": 1', '"version": 2'):
        index.write_text(damaged)
        assert not is_indexed() and loaded(cubin).cubin
    (tmp_path / "own.o").unlink()
    cubin = library(TWIN.format(2) + NEIGHBOUR, "own.o")
    assert not is_indexed() and loaded(cubin).cubin == cubin


def test_a_launch_is_saved_without_its_cubin(library, tmp_path):
    function, x = functions(twin(1))("twin"), upload(NUMBERS)
    recorded = capture(lambda stream: launch(function, stream, pointer(x)))
    with pytest.warns(UserWarning, match="no loaded library has") as heard:
        (saved,) = recorded.save(tmp_path / "out")
    assert saved.cubin is None and saved.launch_file.exists() and heard[0].filename == __file__


def test_tritons_kernels_are_known_by_their_handles(library, tmp_path, monkeypatch):
    class Holder(SimpleNamespace):
        name = "twin"

    monkeypatch.setitem(sys.modules, "triton.compiler.compiler", SimpleNamespace(CompiledKernel=Holder))
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    entries = [tmp_path / "triton/0" / base64.b32encode(bytes([key])).decode().rstrip("=") for key in (1, 2)]
    for number, entry in enumerate(entries, start=1):
        entry.mkdir(parents=True)
        (entry / "twin.cubin").write_bytes(twin(number))
    first, second, lost, unheld = (functions(twin(number))("twin") for number in (1, 2, 3, 1))
    holders = [
        Holder(function=int(first), kernel=twin(1)),
        Holder(function=int(second), hash="02"),
        Holder(function=int(lost), hash="03"),
    ]
    for function, number in (first, 1), (second, 2):
        kernel = captured(function)
        assert (kernel.cubin, kernel.source) == (twin(number), str(entries[number - 1] / "twin.cubin"))
    assert captured(lost).cubin is captured(unheld).cubin is None
    del holders


def test_reading_a_bad_address_is_harmless():
    pages = mmap.mmap(-1, 2 * mmap.PAGESIZE, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    pages[:] = b"x" * len(pages)
    second = ctypes.addressof(ctypes.c_char.from_buffer(pages)) + mmap.PAGESIZE
    with process.OwnMemory() as memory:
        assert memory.read(second - 2, 4) == b"xxxx"
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(second), mmap.PAGESIZE, 0) == 0
        assert memory.read(second, 8) == memory.read(0, 8) == memory.read(2**64 - 1, 8) == b""
