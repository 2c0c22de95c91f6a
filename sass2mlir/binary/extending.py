"""Write an ELF file again with more sections. Each lies behind its like, and joins that one's segment."""

from sass2mlir.binary.elf import (
    ALLOCATED,
    EXECUTABLE,
    FILE_HEADER,
    SECTION_HEADER,
    SEGMENT_HEADER,
    TABLE_ALIGNMENT,
    WRITABLE,
    Elf,
    Section,
    Segment,
    has_bytes,
)

_ACCESS = WRITABLE | ALLOCATED | EXECUTABLE
_WRITABLE_SEGMENT = 0x2


class Extension:
    def __init__(self, elf: Elf) -> None:
        self._elf, self._names = elf, list(elf.names)
        self.header, self.sections = elf.header, list(elf.sections)
        self.contents = [elf.contents(index) for index in range(len(elf.sections))]
        self._order = sorted(range(1, len(elf.sections)), key=lambda index: elf.sections[index].offset)
        self._members = [[each for each in self._order if self._holds(part, each)] for part in elf.segments]

    def append(self, index: int, data: bytes) -> int:
        """Gives the place of the data in the section."""
        at = len(self.contents[index])
        self.contents[index] += data
        return at

    def add(self, name: str, section: Section, contents: bytes, beside: str) -> None:
        """It follows the last section whose name begins with `beside`, or else the last with its flags."""
        index = len(self.sections)
        named = [each for each in self._order if self._names[each].startswith(beside)]
        flagged = [each for each in self._order if (self.sections[each].flags ^ section.flags) & _ACCESS == 0]
        likes = named or flagged
        self._order.insert(self._order.index(likes[-1]) + 1 if likes else len(self._order), index)
        for members in self._members:
            if likes and likes[-1] in members:
                members.append(index)
        self._names.append(name)
        self.sections.append(section)
        self.contents.append(contents)

    def finish(self) -> bytes:
        image = bytearray(FILE_HEADER.size)
        for index in self._order:
            section, contents = self.sections[index], self.contents[index]
            is_stored = has_bytes(section, self._names[index])
            image += bytes(-len(image) % (section.alignment or 1))
            size = len(contents) if is_stored else section.size
            self.sections[index] = section._replace(offset=len(image), size=size)
            image += contents
        image += bytes(-len(image) % TABLE_ALIGNMENT)
        header = self.header._replace(sections_at=len(image), section_count=len(self.sections))
        image += b"".join(SECTION_HEADER.pack(*section) for section in self.sections)
        table_at = len(image)
        for segment, members in zip(self._elf.segments, self._members, strict=True):
            image += SEGMENT_HEADER.pack(*self._moved(segment, members, table_at))
        FILE_HEADER.pack_into(image, 0, *header._replace(segments_at=table_at if self._elf.segments else 0))
        return bytes(image)

    def _holds(self, segment: Segment, index: int) -> bool:
        """A section with no bytes lies where the next one does, so only its flags tell."""
        section, size = self._elf.sections[index], self._elf.file_size(index)
        is_inside = (
            segment.offset <= section.offset and section.offset + size <= segment.offset + segment.file_size
        )
        is_alike = bool(section.flags & WRITABLE) == bool(segment.flags & _WRITABLE_SEGMENT)
        return bool(section.flags & ALLOCATED) and is_inside and is_alike

    def _moved(self, segment: Segment, members: list[int], table_at: int) -> Segment:
        if not members:  # it holds the program headers, or nothing
            return segment._replace(offset=table_at)
        start = min(self.sections[index].offset for index in members)
        size = max(self.sections[index].offset + len(self.contents[index]) for index in members) - start
        added = (index for index in members if index >= len(self._elf.sections) and not self.contents[index])
        unstored = segment.memory_size - segment.file_size + sum(self.sections[index].size for index in added)
        return segment._replace(offset=start, file_size=size, memory_size=size + unstored)
