"""wgmma reads its operands in shared memory until its group is waited for."""

import functools

import numpy as np

from sass2mlir.contracts.concurrency.ledger import OUT_OF_PHASE
from sass2mlir.contracts.concurrency.order.accesses import Effect, Engine, runs
from sass2mlir.contracts.concurrency.running.addresses import touch
from sass2mlir.contracts.concurrency.running.formulas import leaders, unfollowed
from sass2mlir.contracts.concurrency.running.state import Act, Preparer, Run
from sass2mlir.contracts.concurrency.slices.plan import Plan
from sass2mlir.contracts.concurrency.slices.roles import PRODUCTS
from sass2mlir.launch.arrays import Array
from sass2mlir.machine.hopper.descriptors import Descriptor, chunk_addresses
from sass2mlir.machine.hopper.swizzles import CHUNK
from sass2mlir.machine.hopper.wgmma import WARPGROUP, Groups, Multiplication
from sass2mlir.machine.instructions.operands import require_whole_warps
from sass2mlir.machine.site import Site
from sass2mlir.machine.threads import WARP, Threads


def _multiply(site: Site, plan: Plan) -> Act:
    product, forget = Multiplication(site), unfollowed(site, plan)

    def multiply(run: Run, threads: Threads, _when: Array | None) -> None:
        require_whole_warps(threads)
        run.clocks.join(threads)
        issuers = leaders(threads)
        for count, (first, rows, is_transposed) in enumerate(reversed(product.shared_operands)):
            low, high = run.path.choose(site, run.bank.words(first, 2, issuers)).astype(np.uint64).T
            words = high << 32 | low
            for word in dict.fromkeys(words.tolist()):
                # B is the last operand. Of A, each warp reads only its own quarter.
                _read(run, issuers.where(words == word), Descriptor.of(word), rows, is_transposed, count > 0)
        forget(run, threads, None)
        if product.commits:
            run.machine.unit(Groups).commit(threads)

    return multiply


def _read(
    run: Run, issuers: Threads, operand: Descriptor, rows: int, is_transposed: bool, is_a: bool
) -> None:
    quarters = (issuers.ids % run.machine.block_threads // WARP % WARPGROUP).tolist()
    parts = [_runs(operand, rows, is_transposed, quarter if is_a else None) for quarter in quarters]
    starts, sizes = (np.concatenate(each) for each in zip(*parts, strict=True))
    owners = issuers.ids.repeat([len(each) for each, _ in parts])
    swizzle = 0 if operand.span == CHUNK else OUT_OF_PHASE if operand.first_line else operand.span
    touch(run, Effect.READ, Engine.PRODUCT, issuers, starts, sizes, owners=owners, swizzle=swizzle)


@functools.lru_cache(maxsize=1 << 12)
def _runs(operand: Descriptor, rows: int, is_transposed: bool, quarter: int | None) -> tuple[Array, Array]:
    chunks = chunk_addresses(operand, rows, is_transposed)
    if quarter is not None:
        chunks = np.split(chunks, WARPGROUP, axis=int(is_transposed))[quarter]
    starts, ends = runs(chunks, CHUNK)
    return starts, ends - starts


PREPARERS: dict[str, Preparer] = dict.fromkeys(PRODUCTS, _multiply)
