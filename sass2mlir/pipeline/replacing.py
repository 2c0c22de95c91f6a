"""The second half of a replacement's transaction: graft the new kernels in, and judge the finished file."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeAlias

from sass2mlir.binary.cubin import Cubin
from sass2mlir.binary.data import read_module_data
from sass2mlir.binary.grafting import graft
from sass2mlir.contracts.registry import CONTRACTS, READ_THE_INTENT, STANDALONE, judge
from sass2mlir.contracts.verdict import Edit, Outcome, Premises, Replacement, Subject, Verdict, combine
from sass2mlir.errors import BadInputError, RefusalError
from sass2mlir.ir.lift import lift
from sass2mlir.ir.lower import lower
from sass2mlir.ir.replacers import Substitute
from sass2mlir.ir.tiles.lower import lower_programs
from sass2mlir.kernel.load import decode_kernel
from sass2mlir.kernel.model import Kernel
from sass2mlir.kernel.numerics import Numerics
from sass2mlir.launch.model import Dimensions, Launch
from sass2mlir.launch.sidecar.mapping import map_launches
from sass2mlir.launch.sidecar.model import Sidecar
from sass2mlir.pipeline.findings import Refusal, findings_in, refusal_by
from sass2mlir.pipeline.proposing import decoded_source
from sass2mlir.pipeline.results import KernelReport, PassReport, Status, attempt
from sass2mlir.pipeline.spreading import Batch, Task, spread

if TYPE_CHECKING:
    from concurrent.futures import Executor

_Key: TypeAlias = tuple[int, int]  # of a kernel among the reports, and of a pass among its own


def settle(
    image: bytes, reports: Sequence[KernelReport], numerics: Numerics, executor: "Executor | None"
) -> tuple[list[KernelReport], bytes]:
    """The image has all the edits. A refused kernel must leave it again, and the rest is then judged anew."""
    steps = {(k, p): step for k, report in enumerate(reports) for p, step in enumerate(report.passes)}
    pending = {
        key: step for key, step in steps.items() if step.proposed and step.proposed.proposal.substitute
    }
    while True:
        finished, refused = _grafted(image, pending)
        groups: dict[str, dict[_Key, PassReport]] = {}
        for key, step in pending.items():
            if key not in refused:
                groups.setdefault(_substitute(step).kernel, {})[key] = step
        tasks = [Task(functools.partial(_judged, finished, numerics, *each), 0) for each in groups.items()]
        ((_, judged),) = spread([Batch(None, tasks, 0)], executor)
        steps |= refused | {key: step for group in judged for key, step in group.items()}
        pending = {key: step for key, step in pending.items() if not steps[key].refusal}
        if all(pending.keys() & group.keys() for group in groups.values()):
            break
    passes = [tuple(steps[k, p] for p in range(len(report.passes))) for k, report in enumerate(reports)]
    return [replace(report, passes=own) for report, own in zip(reports, passes, strict=True)], finished


def _substitute(step: PassReport) -> Substitute:
    assert step.proposed and step.proposed.proposal.substitute
    return step.proposed.proposal.substitute


def _grafted(image: bytes, pending: Mapping[_Key, PassReport]) -> tuple[bytes, dict[_Key, PassReport]]:
    """A kernel that is there by its name is not added. Whatever has the name is what will be judged."""
    present, refused = {function.name for function in Cubin.parse(image).functions}, {}
    for key, step in pending.items():
        if (substitute := _substitute(step)).kernel not in present:
            try:
                image = graft(image, substitute.image)
                present.add(substitute.kernel)
            except RefusalError as error:
                refused[key] = replace(step, status=Status.REFUSED, refusal=Refusal(error.reason))
    return image, refused


def _judged(
    image: bytes, numerics: Numerics, name: str, steps: Mapping[_Key, PassReport]
) -> dict[_Key, PassReport]:
    """All the bindings of one new kernel, which share what does not depend on the launch."""
    cubin = Cubin.parse(image)
    kernel = decode_kernel(next(function for function in cubin.functions if function.name == name))
    reports = {
        key: attempt(step.name, None, _judge, cubin, kernel, numerics, step) for key, step in steps.items()
    }
    return {
        key: replace(report, launch=steps[key].launch, proposed=steps[key].proposed)
        for key, report in reports.items()
    }


def _judge(cubin: Cubin, kernel: Kernel, numerics: Numerics, step: PassReport) -> PassReport:
    assert step.proposed and step.launch
    (source, proposal), substitute = step.proposed, _substitute(step)
    sidecar = Sidecar("", "", (), (substitute.binding,), "the binding")
    try:
        (mapped,) = map_launches(sidecar, [step.launch])
        ((launch, _),) = mapped.steps
        (lowered,) = lower_programs(proposal.account.program)
    except BadInputError as error:  # the pass's fault, or the launch's, but no reason to stop
        raise RefusalError(str(error)) from None
    replacement = Replacement(
        decoded_source(source),
        step.launch,
        cubin,
        substitute.binding,
        numerics,
        lowered.program,
        substitute.tiling,
    )
    premises = Premises(varied=sidecar.varied(kernel.name), data=read_module_data(cubin.data))
    verdicts = dict(_verdicts(Subject(kernel, premises=premises, replacement=replacement), launch))
    findings = findings_in(kernel, {name: verdicts[name] for name in CONTRACTS if name in verdicts})
    if refusal := refusal_by(findings) or _short_of_strict(verdicts):
        refusal = refusal._replace(reason=f"in the new kernel, {refusal.reason}")
        return PassReport(step.name, Status.REFUSED, findings=findings, refusal=refusal)
    return PassReport(step.name, Status.REWRITTEN, 1, findings)


def _verdicts(subject: Subject, launch: Launch) -> Iterator[tuple[str, Verdict]]:
    """The contracts that execute the kernel take long, and rest on the others."""
    yield from (standalone := subject.kernel.analysis(_Standalone(launch.block))).items()
    if all(verdict.outcome is Outcome.PROVED for verdict in standalone.values()):
        yield from judge(subject, (name for name in CONTRACTS if name not in STANDALONE), [launch]).items()


@dataclass(frozen=True)
class _Standalone:
    block: Dimensions

    def __call__(self, kernel: Kernel) -> dict[str, Verdict]:
        """With the proof that the kernel's MLIR is the data flow of its bytes."""
        verdicts = judge(Subject(kernel), STANDALONE, [self.block])
        lifted = judge(Subject(kernel, Edit(kernel, lower(lift(kernel)))), READ_THE_INTENT)
        return verdicts | {name: combine([verdict, verdicts[name]]) for name, verdict in lifted.items()}


def _short_of_strict(verdicts: Mapping[str, Verdict]) -> Refusal | None:
    """Only a proof for all blocks is STRICT, and `footprint` rests on `barriers` and `races`."""
    footprint = verdicts["footprint"]
    return None if footprint.coverage == "STRICT" else Refusal(f"footprint is not STRICT: {footprint.reason}")
