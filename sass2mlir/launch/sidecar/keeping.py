"""The sidecar of a rewrite: an edit keeps every launch, and a replacement takes some of them over."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from sass2mlir.binary.cubin import Cubin
from sass2mlir.errors import BadInputError
from sass2mlir.launch.fit import kernels_of
from sass2mlir.launch.model import Blocks
from sass2mlir.launch.sidecar.model import Binding, Measure, OneOf, Same, Sidecar, Source, digest


def keeping(
    source: bytes, output: bytes, numerics: Iterable[str] = (), blocks: Blocks | None = None
) -> Sidecar:
    """`blocks` are those that each kernel's proofs relied on. None means any."""
    kernels = kernels_of(Cubin.parse(source))
    bindings = tuple(Binding((Source(name, each.parameters),)) for name, each in kernels.items())
    return carried(Sidecar(digest(source), digest(source), (), bindings), output, numerics, blocks or {})


def carried(sidecar: Sidecar, edited: bytes, numerics: Iterable[str], blocks: Blocks) -> Sidecar:
    """From the same source to an edit of the sidecar's output."""
    grants = tuple(sorted({*sidecar.numerics, *map(str, numerics)}))
    bindings = tuple(_narrowed(binding, blocks) for binding in sidecar.bindings)
    return Sidecar(sidecar.source, digest(edited), grants, bindings)


def replacing(sidecar: Sidecar, replacements: Sequence[Binding]) -> Sidecar:
    """Each stands before the binding that keeps its first kernel's launches, which becomes the fall-back.

    The longest come first. One that keeps its launch only narrows that binding.
    """

    def preceded(old: Binding) -> Iterator[Binding]:
        own = (new for new in replacements if old.launches is None and old.sources == new.sources[:1])
        kept = old
        for new in sorted(own, key=lambda new: -len(new.sources)):
            if new.launches:
                yield replace(new, domain=tuple(dict.fromkeys((*old.domain, *new.domain))))
            else:
                kept = replace(kept, domain=tuple(dict.fromkeys((*kept.domain, *new.domain))))
        yield kept

    return replace(sidecar, bindings=tuple(each for old in sidecar.bindings for each in preceded(old)))


def _narrowed(binding: Binding, blocks: Blocks) -> Binding:
    shapes = [new.block for new in binding.launches or ()] or list(map(Same, range(len(binding.sources))))
    domain = list(binding.domain)
    for kernel, block in zip(binding.kernels, shapes, strict=True):
        if not (proved := blocks.get(kernel)):
            continue
        if isinstance(block, Same):
            domain.append(OneOf(Measure.BLOCK, proved, block.launch))
        elif block not in proved:
            raise BadInputError(
                f"{kernel} is bound to the block {list(block)}, which its proof does not cover"
            )
    return replace(binding, domain=tuple(dict.fromkeys(domain)))
