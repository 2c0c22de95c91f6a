import random
from dataclasses import replace

import pytest

from sass2mlir.binary.cubin import read_cubin
from sass2mlir.errors import BadInputError
from sass2mlir.launch.sidecar.mapping import map_launches
from sass2mlir.passes.forward_loads.search import Search
from sass2mlir.traffic.setting import setting_for
from sass2mlir.traffic.symbols import pointer
from sass2mlir.traffic.trace import Trace
from tests.support.checked import kernels_of
from tests.support.traffic import count, kernel_in, rewritten
from tools.toolchain import KERNELS, compile_cubin
from tools.traffic.launches import reload_launch

LOADS, STORES = ("LDS", "LDG"), ("STS", "STG")
REMOVED = {  # loads and stores
    "own_cell": (1, 0),
    "only_own_cell": (1, 1),
    "peer_twice": (1, 0),
    "overwritten": (0, 1),
    "narrower": (2, 0),
    "wider": (1, 2),
    "in_a_loop": (1, 0),
    "global_across_a_barrier": (1, 0),
    "other_pointer": (1, 0),
}


def forwarded(kernel, launch=None, source="reloads.cu", **keywords):
    return rewritten(source, "forward-loads", kernel, (launch or reload_launch(kernel),), **keywords)


def removed(result, kernel):
    return tuple(count(result.source, kernel, *k) - count(result.output, kernel, *k) for k in (LOADS, STORES))


@pytest.mark.parametrize("kernel", kernels_of("reloads.cu"))
def test_just_the_needless_accesses_go(kernel):
    result = forwarded(kernel, assume_noalias=True)
    assert removed(result, kernel) == REMOVED.get(kernel, (0, 0))
    assert not result.differing([reload_launch(kernel)])
    assert bool(result.declined(kernel)) == kernel.startswith("kept_")


@pytest.mark.parametrize("promise", [(), ("--assume-noalias",)])
@pytest.mark.parametrize("launch", [(), ("--launch", KERNELS / "restrict_shared.json")])
def test_the_reload_that_a_false_restrict_would_lose_stays(sass2mlir, tmp_path, promise, launch):
    cubin, output = compile_cubin(KERNELS / "restrict_shared.cu", "-DPROMISE="), tmp_path / "out.cubin"
    result = sass2mlir("rewrite", cubin, "-o", output, "--passes", "forward-loads", *promise, *launch)
    assert result.status == 0 and "another thread may write those bytes in between" in result.out
    assert output.read_bytes() == cubin.read_bytes()


def test_a_proof_about_other_threads_is_bound_to_its_block():
    result = forwarded("own_cell")
    (alias,) = (each for each in result.steps("own_cell")[0]["contracts"] if each["contract"] == "alias")
    assert "no other thread writes" in alias["reason"]
    with pytest.raises(BadInputError, match="block is"):
        map_launches(result.sidecar, [reload_launch("own_cell", block=(32, 2, 1))])


def test_threads_that_share_an_x_share_a_cell():
    unsized = rewritten("reloads.cu", "forward-loads", "own_cell")
    assert removed(unsized, "own_cell") == (0, 0) and "give --launch" in min(unsized.declined("own_cell"))
    assert removed(forwarded("own_cell", reload_launch("own_cell", block=(32, 2, 1))), "own_cell") == (0, 0)


def test_a_promise_counts_only_if_it_is_made_and_no_launch_refutes_it():
    kernel, aliased = "other_pointer", reload_launch("other_pointer", "aac")
    assert removed(forwarded(kernel), kernel) == (0, 0)
    assert removed(forwarded(kernel, aliased, assume_noalias=True), kernel) == (0, 0)
    with pytest.raises(BadInputError, match="must not overlap"):
        map_launches(forwarded(kernel, assume_noalias=True).sidecar, [aliased])


@pytest.mark.parametrize("array", ["__shared__ int s[64]", "int* s = b"])
def test_a_store_before_an_exit_is_read_beyond_a_barrier_that_its_thread_never_came_to(array):
    source = f"""extern "C" __global__ void padded(int* a, int* b, int* c, int n) {{
        {array}; int t = threadIdx.x;
        if (t >= n) {{ s[t] = a[t % n]; return; }}
        s[t] = a[t]; __syncthreads(); c[t] = s[t ^ 1] * s[63 - t];
    }}"""
    kernel = kernel_in(read_cubin(compile_cubin(source)), "padded")
    setting = setting_for(kernel.function, ((64, 1, 1),), [reload_launch("padded")])
    trace = Trace(kernel, replace(setting, dead=frozenset([pointer(1)])))
    _, drops, _ = next(Search(trace).choices())
    assert not drops


def racefree_kernel(name, chance):
    """Between two barriers an array is either only read, or each cell is one thread's. So nothing races."""
    lines = ["int t = threadIdx.x, v = t + n; __shared__ volatile int s[64]; s[t] = v; __syncthreads();"]
    for _ in range(chance.randint(2, 4)):
        owners = {array: chance.choice(("t", "t", "t ^ 1", "63 - t", None)) for array in "sa"}
        body = []
        for array in chance.choices("sa", k=chance.randint(1, 4)):
            cell = f"{array}[{owners[array] or chance.choice(('t', 't ^ 1', '63 - t'))}]"
            guard = chance.choice(("", "", "", "if (t & 2) ", "if (v & 1) "))
            body.append(
                guard
                + (f"{cell} = v;" if owners[array] and chance.random() < 0.5 else f"v = v * 3 + {cell};")
            )
        loop = chance.choice(("", "", '_Pragma("unroll 1") for (int i = 0; i < n; i++)'))
        lines.append(f"{loop} {{ {' '.join(body)} __syncthreads(); }}")
    signature = f'extern "C" __global__ void {name}(int* a, int* b, int* c, int n)'
    return f"{signature} {{ {' '.join(lines)} c[t] = v; }}\n"


def wandering_kernel(name, chance):
    """Each thread has rows of its own, which it walks in loops that it may leave early."""

    def statements(depth):
        for _ in range(chance.randint(2, 4 - depth // 2)):
            index = chance.choice(("0", "0", "1", *(f"i{each}" for each in range(depth))))
            cell, counter = f"{chance.choice('rq')}[{index}]", f"i{depth}"
            test = chance.choice(("t & 2", "v & 1", "n > 3", *(f"i{each} == 1" for each in range(depth))))
            guard = chance.choice(("", "", f"if ({test}) "))
            if depth < 2 and chance.random() < 0.25:
                most = chance.choice(("3", "n - 2", "(t & 3)"))
                trips = f"for ({counter} = 0; {counter} < {most}; {counter}++)"
                yield f'_Pragma("unroll 1") {trips} {{ {" ".join(statements(depth + 1))} }}'
                yield chance.choice(("", f"if ({counter} > 1) "))
            elif depth and chance.random() < 0.2:
                yield f"if ({test}) {chance.choice(('break', 'continue', 'return'))};"
                continue
            yield guard + chance.choice((f"{cell} = v;", f"v = v * 3 + {cell};"))

    start = "__shared__ int s[256]; int t = threadIdx.x, v = t + n, i0, i1, *r = a + 4 * t;"
    start += " volatile int* q = s + 4 * t;"
    body = f"{start} q[0] = q[1] = q[2] = q[3] = t; {' '.join(statements(0))} c[t] = v + r[0] + q[0];"
    return f'extern "C" __global__ void {name}(int* a, int* b, int* c, int n) {{ {body} }}\n'


@pytest.mark.parametrize("generate", [racefree_kernel, wandering_kernel])
def test_random_kernels_keep_their_results(generate):
    chance, names = random.Random(0), [f"random{number:02}" for number in range(30)]
    source = "".join(generate(name, chance) for name in names)
    launches = tuple(map(reload_launch, names))
    result = rewritten(source, "forward-loads", None, launches, assume_noalias=True)
    assert not [each.kernel for each in launches if result.differing([each])]
    assert {each["status"] for each in result.report["kernels"]} == {"rewritten", "unchanged"}
    loads, stores = map(sum, zip(*(removed(result, name) for name in names), strict=True))
    assert loads >= 15 and stores >= 4
