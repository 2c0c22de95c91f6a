"""A grafted cubin, as NVIDIA's tools and pyelftools read it."""

import io
import re

import pytest
from elftools.elf.elffile import ELFFile

from sass2mlir.binary.cubin import Cubin
from sass2mlir.binary.grafting import graft
from sass2mlir.errors import RefusalError
from tools.toolchain import CUOBJDUMP, KERNELS, NVDISASM, compile_cubin, output_of

GUEST = """
extern "C" __global__ void NAME(float* x, int n) {
    __shared__ float tile[96];
    volatile float spilled[4];
    spilled[n & 3] = tile[threadIdx.x] = x[threadIdx.x];
    asm volatile("bar.sync 2; wgmma.fence.sync.aligned;");
    x[threadIdx.x] = tile[threadIdx.x ^ 1] / spilled[n >> 2];
}"""
BARE = 'extern "C" __global__ void bare(int* x) { *x = 1; }'
HOSTS = {
    "tables and calls": (KERNELS / "control_flow.cu",),
    "variables and lines": (KERNELS / "printf_table.cu", "-lineinfo"),
    "sm_90": (BARE, "-arch=sm_90"),
}
HOLDS_A_LIST = (".shstrtab", ".strtab", ".symtab", ".nv.info")


def guest(name="guest"):
    return compile_cubin(GUEST.replace("NAME", name))


@pytest.fixture(scope="module", params=[(abi, host) for abi in (7, 8) for host in HOSTS], ids=str)
def files(request, tmp_path_factory):
    abi, name = request.param
    host, output = compile_cubin(*HOSTS[name], abi=abi), tmp_path_factory.mktemp("grafted") / "out.cubin"
    output.write_bytes(graft(graft(host.read_bytes(), guest().read_bytes()), guest("second").read_bytes()))
    return host, output


def listings(path):
    """Labels are numbered through the whole file."""
    text = re.sub(r"\.L_x_\d+", "label", output_of(NVDISASM, "-c", path))
    parts = re.split(r"^//-+ \.text\.(\S+) -+$", text, flags=re.MULTILINE)[1:]
    return {
        name: re.findall(r"/\*\w{4}\*/.*", code) for name, code in zip(parts[::2], parts[1::2], strict=True)
    }


def usage(path):
    figures = re.findall(r"Function (\w+):\s+(REG.*)", output_of(CUOBJDUMP, "-res-usage", path))
    return dict(figures)


def test_nvidias_tools_find_the_kernels_of_both(files):
    host, output = files
    assert listings(output) == listings(host) | listings(guest()) | listings(guest("second"))
    assert usage(output) == usage(host) | usage(guest()) | usage(guest("second"))
    dump = output_of(CUOBJDUMP, "-elf", output)
    assert "sm=90a" in dump.strip().partition("\n")[0]
    assert re.search(r"function: second\(0x\w+\)\s+min stack size: 0x10", dump)


def test_the_hosts_sections_keep_their_places_and_bytes(files):
    before, after = (list(ELFFile(io.BytesIO(path.read_bytes())).iter_sections()) for path in files)
    for old, new in zip(before, after, strict=False):
        assert old.name == new.name
        if old.name in HOLDS_A_LIST:
            assert new.data().startswith(old.data())
        elif old.name != ".nv.compat":
            assert new.data() == old.data()
            assert dict(new.header) | {"sh_offset": 0} == dict(old.header) | {"sh_offset": 0}


def test_the_guest_is_loaded_with_its_parameters_and_barriers(files):
    image = files[1].read_bytes()
    elf = ELFFile(io.BytesIO(image))
    for name, flags in ((".text.second", 5), (".nv.constant0.second", 4)):
        section = elf.get_section_by_name(name)
        holders = [each for each in elf.iter_segments("PT_LOAD") if each.section_in_segment(section)]
        assert [each["p_flags"] for each in holders] == [flags]
    info = elf.get_section_by_name(".nv.info.second").data()
    bank = int.from_bytes(info.partition(b"\x04\x0a\x08\x00")[2][:4], "little")
    home = elf.get_section_by_name(".symtab").get_symbol(bank)["st_shndx"]
    assert elf.get_section(home).name == ".nv.constant0.second"
    in_flags, in_info = elf.get_section_by_name(".text.second")["sh_flags"] >> 20, b"\x02\x4c\x03\x00" in info
    assert (in_flags, in_info) == ((3, False) if Cubin.parse(image).abi == 7 else (0, True))


@pytest.mark.parametrize(
    ("host", "donor", "reason"),
    [
        ((BARE, "-rdc=true"), (BARE,), "relocatable"),
        ((BARE,), (BARE,), "has a symbol bare already"),
        ((BARE,), (KERNELS / "control_flow.cu",), "of one kernel"),
        ((BARE,), ("__device__ int n; __global__ void count() { ++n; }",), "needs its module's"),
    ],
)
def test_what_cannot_be_grafted_is_refused(host, donor, reason):
    with pytest.raises(RefusalError, match=reason):
        graft(compile_cubin(*host).read_bytes(), compile_cubin(*donor).read_bytes())
