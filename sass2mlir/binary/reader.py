"""Gather one text section and its metadata into a Function."""

from sass2mlir.binary.attributes import parse_attributes, words_of
from sass2mlir.binary.dwarf import ADDRESS_BYTES
from sass2mlir.binary.elf import ENTRY, REGISTER_COUNT_SHIFT, Elf, corrupt
from sass2mlir.binary.function import Frame, Function, LineSequence, Pointer, Relocation, Symbol
from sass2mlir.binary.survey import TEXT_PREFIX, FrameSite, LineSite, Site, Survey


def read_function(survey: Survey, section: int) -> Function:
    elf, places = survey.elf, survey.places[section]
    symbols = [elf.symbols[number] for number in places.symbols]
    info = places.attributes
    return Function(
        name=elf.names[section].removeprefix(TEXT_PREFIX),
        is_entry=any(symbol.other & ENTRY for symbol in symbols),
        text=elf.contents(section),
        register_count=_register_count(survey, section),
        attributes=() if info is None else parse_attributes(elf.contents(info), elf.names[info]),
        symbols=tuple(Symbol(symbol.name, symbol.value, symbol.size) for symbol in symbols),
        relocations=tuple(
            Relocation(offset, type, elf.symbols[symbol].name, addend)
            for table in places.relocation_tables
            for offset, type, symbol, addend in survey.relocations[table]
        ),
        constants=b"" if places.constants is None else elf.contents(places.constants),
        pointers=tuple(Pointer(elf.names[site.patched], survey.target_of(site)) for site in places.pointers),
        frames=tuple(_frame(survey, frame) for frame in places.frames),
        lines=tuple(_sequence(survey, line) for line in places.lines),
        obstacles=(*survey.obstacles[:1], *places.obstacles[:1]),
        section=section,
        shared_size=places.shared_size,
    )


def _register_count(survey: Survey, section: int) -> int:
    number = survey.places[section].register_count
    if number is not None:
        return words_of(survey.module_attributes[number].payload)[1]
    count = survey.elf.sections[section].info >> REGISTER_COUNT_SHIFT
    if not count:
        raise corrupt(f"{survey.elf.names[section]} has no register count")
    return count


def _frame(survey: Survey, frame: FrameSite) -> Frame:
    site, span = frame
    program = _bytes_after(survey.elf, site, 2 * ADDRESS_BYTES, span.end)
    size = survey.stored(site, skip=ADDRESS_BYTES)
    return Frame(survey.target_of(site), size, span.scale, program, span.preamble)


def _sequence(survey: Survey, line: LineSite) -> LineSequence:
    site, unit, end = line
    program = _bytes_after(survey.elf, site, ADDRESS_BYTES, end)
    return LineSequence(survey.elf.names[site.patched], survey.target_of(site), unit.format, program)


def _bytes_after(elf: Elf, site: Site, skip: int, end: int) -> bytes:
    base = elf.sections[site.patched].offset
    return elf.data[base + site.relocation.offset + skip : base + end]
