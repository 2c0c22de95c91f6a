"""Write a container again with some cubins replaced. The plan comes first, so refusals are known in time."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from sass2mlir.binary.containers import archive
from sass2mlir.binary.containers.container import Container, Format, open_container
from sass2mlir.binary.containers.member import Member, Packed
from sass2mlir.binary.containers.placement import Placer
from sass2mlir.binary.containers.references import Pointer, wrapper_pointers
from sass2mlir.binary.containers.search import Unit
from sass2mlir.binary.containers.splice import Piece, chunks, splice
from sass2mlir.binary.publish import write_atomically
from sass2mlir.errors import BadInputError, RefusalError


@dataclass(frozen=True, eq=False)
class Plan:
    container: Container
    refused: Mapping[str, str]  # the reason, by label; these members keep their bytes
    _pieces: list[Piece] = field(repr=False)
    _placers: Mapping[int, Placer] = field(repr=False)  # by the number of their unit

    def write(self, path: str | Path) -> None:
        """The file appears only once it has been read back and found to be what was planned."""
        if self.container.format is Format.CUBIN:
            write_atomically(path, chunks(self._pieces))
            return
        self.container.source.require_unchanged()
        mode = self.container.source.mode & 0o777 | 0o200
        write_atomically(path, chunks(self._pieces), mode=mode, verify=self._verify)

    def _verify(self, path: Path) -> None:
        try:
            fault = self._fault_of(open_container(path))
        except (BadInputError, RefusalError) as error:
            fault = str(error).replace(f"{path}: ", "")
        self.container.source.require_unchanged()
        if fault:
            raise BadInputError(f"{self.container.source.path} cannot be written back correctly: {fault}")

    def _fault_of(self, written: Container) -> str | None:
        original = self.container
        if [member.label for member in written.members] != [member.label for member in original.members]:
            return "the output has other members"
        payloads = {
            placer.unit.base + offset: packed
            for placer in self._placers.values()
            for offset, packed in placer.payloads.items()
        }
        for old, new in zip(original.members, written.members, strict=True):
            if not (_holds(new, payloads[old.offset]) if old.offset in payloads else _is_copy(new, old)):
                return f"{new.label} differs from what was meant"
        for number, placer in self._placers.items():
            unit = written.units[number]
            for index, pointers in placer.pointers.items():
                found = wrapper_pointers(unit, unit.elf, index) if unit.elf else []
                if _fatbin_numbers(unit, found) != _fatbin_numbers(placer.unit, pointers):
                    return "a wrapper points at another fatbin"
        return None


def plan_output(container: Container, replacements: Mapping[str, bytes | Packed]) -> Plan:
    """`replacements` has new cubins, or what `Member.pack` made of them, by the labels of sm_90 members."""
    members = {member.label: member for member in container.hopper_cubins}
    unit_numbers = {
        unit.base + offset: number for number, unit in enumerate(container.units) for offset in unit.offsets()
    }
    payloads: dict[int, dict[int, Packed]] = {}
    for label, new in replacements.items():
        member, number = members[label], unit_numbers[members[label].offset]
        packed = new if isinstance(new, Packed) else member.pack(new)
        payloads.setdefault(number, {})[member.offset - container.units[number].base] = packed
    labels = {member.offset: label for label, member in members.items()}
    try:
        placers = {number: Placer(container.units[number], payloads[number]) for number in sorted(payloads)}
        pieces = _pieces(container, list(placers.values()))
    except BadInputError as error:
        raise BadInputError(f"{container.source.path}: {error}") from None
    refused = {
        labels[each.unit.base + at]: why for each in placers.values() for at, why in each.refused.items()
    }
    return Plan(container, refused, pieces, placers)


def _pieces(container: Container, placers: list[Placer]) -> list[Piece]:
    contents = {
        placer.unit.base: splice(placer.unit.data, placer.edits) for placer in placers if placer.edits
    }
    if contents and container.format is Format.ARCHIVE:
        return splice(container.data, archive.replace_files(container.data, contents))
    return contents.get(0, [container.data])


def _holds(member: Member, packed: Packed) -> bool:
    data = member.read()  # a plain payload has no size of its own, so it comes with its padding
    return hashlib.sha256(data[: packed.size]).digest() == packed.digest and not any(data[packed.size :])


def _is_copy(new: Member, old: Member) -> bool:
    return (new.compression, new.size, new.stored()) == (old.compression, old.size, old.stored())


def _fatbin_numbers(unit: Unit, pointers: list[Pointer]) -> list[int]:
    numbers = {image.offset: number for number, image in enumerate(unit.images())}
    return [numbers[pointer.target] for pointer in pointers]
