"""`--print-ir-after-all` and `--dump-dir`."""

import hashlib
import re
from collections.abc import Iterator
from pathlib import Path

from sass2mlir.binary.function import Function
from sass2mlir.binary.publish import make_folder, write_atomically
from sass2mlir.diagnosis.histories import History, histories
from sass2mlir.errors import RefusalError
from sass2mlir.ir.printer import print_module
from sass2mlir.kernel.load import decode_kernel
from sass2mlir.pipeline.listing import kernel_text
from sass2mlir.pipeline.names import placed
from sass2mlir.pipeline.results import INPUT, Rewritten

_PLAIN_NAME = re.compile(r"\w{1,100}", re.ASCII)
_DUMP = re.compile(r"\d{2,}-[\w-]+(\.rejected)?\.(mlir|sass)")


def printed(result: Rewritten) -> Iterator[str]:
    for history in histories(result):
        accepted = None
        for after, code, is_rejected, _ in history.snapshots:
            moment = "at the input" if after == INPUT else f"after {after}"
            remark = ", which the contracts rejected" if is_rejected else ", unchanged" * (code == accepted)
            yield f"// ----- {placed(history.kernel, history.member)} {moment}{remark}\n"
            if code != accepted:
                yield _mlir(code) + "\n"
            accepted = accepted if is_rejected else code


def write(result: Rewritten, folder: Path) -> None:
    """A folder for each kernel. What an earlier run has dumped there goes, so that it cannot mislead."""
    for history in histories(result):
        make_folder(own := folder / _folder_name(history))
        for stale in (each for each in own.iterdir() if _DUMP.fullmatch(each.name) and each.is_file()):
            stale.unlink()
        for number, (after, code, is_rejected, _) in enumerate(history.snapshots):
            stem = f"{number:02}-{after}{'.rejected' * is_rejected}"
            write_atomically(own / f"{stem}.mlir", _mlir(code).encode())
            write_atomically(own / f"{stem}.sass", kernel_text(code, controls=True).encode())


def _mlir(code: Function) -> str:
    try:
        return "".join(print_module([decode_kernel(code)]))
    except RefusalError as refusal:
        return f"// It cannot be lifted: {refusal}\n"


def _folder_name(history: History) -> str:
    """A name from a binary may hold anything, and may occur in several members."""
    if history.member is None and _PLAIN_NAME.fullmatch(history.kernel):
        return history.kernel
    digest = hashlib.sha256(ascii(history[:2]).encode()).hexdigest()[:8]
    return f"{re.sub(r'[^A-Za-z0-9_]', '_', history.kernel)[:100]}-{digest}"
