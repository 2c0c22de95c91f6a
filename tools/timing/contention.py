"""Patterns in which instructions contend for banks, the reuse cache, the scheduler or a pipe."""

import itertools
from collections.abc import Iterator

from tools.timing.listing import lines_of


def _parities(count: int) -> list[str]:
    return [", ".join(letters) for letters in itertools.product("eo", repeat=count)]


def banks() -> Iterator[str]:
    for result in "EO":
        yield from (f"FFMA {result}, {sources}" for sources in _parities(3))
        yield from (f"{op} {result}, {sources}" for op in ("FMUL", "FADD") for sources in _parities(2))
    for op in ("IMAD", "IADD3", "HFMA2"):
        yield from (f"{op} E, {sources}" for sources in ("e, e, e", "e, e, o", "e, o, e"))
    for b, c in itertools.product(range(12, 16), range(16, 20)):
        yield f"FFMA E, R8, R{b}, R{c}"
    for b, c in itertools.product((12, 14), (16, 18)):
        yield f"DFMA E, R8, R{b}, R{c}"
    yield from ("DFMA E, e, e, 1", "DFMA E, R8, R8, R8", "DMUL E, e, e", "DADD E, e, e")
    for sources in (
        "R8, R8, R8",
        "R8, R8, o",
        "R8, o, R8",
        "o, R8, R8",
        "R8, R8, R10",
        "e, o, RZ",
        "e, RZ, RZ",
    ):
        yield f"FFMA E, {sources}"
    yield from ("FMUL E, R8, R8", "FADD E, R8, R8", "@!PT FFMA E, e, e, e", "@P0 FFMA E, e, e, e")
    for other in ("2", "UR16", "c[0x0][0x220]"):
        yield from (f"FFMA E, {a}, {other}, {b}" for a, b in ("eo", "ee"))
        yield from (f"FFMA E, {a}, {b}, {other}" for a, b in ("eo", "ee"))
        yield f"FMUL E, e, {other}"
    # Does an excess in one bank cancel against an excess in the other, and from how far?
    threes = [f"FFMA E, {sources}" for sources in _parities(3)]
    twos = [f"{op} O, {sources}" for op in ("FMUL", "FADD") for sources in _parities(2)]
    ones = ["FMUL O, e, 2", "FMUL O, o, 2", "FADD O, RZ, o", "NOP"]
    yield from map("; ".join, itertools.combinations(threes + twos + ones, 2))
    for run in (2, 3, 4, 8):
        for first, second in (("FFMA E, e, e, o", "FFMA O, o, o, e"), ("FMUL E, e, e", "FMUL O, o, o")):
            yield f"{run}* {first}; {run}* {second}"
        for heavy in ("FFMA E, e, e, e", "FFMA E, e, o, e", "FMUL E, e, e"):
            yield from (f"{heavy}; {run}* {light}" for light in ("FMUL O, e, o", "FMUL O, o, 2", "NOP"))
    yield from (f"FFMA E, {sources} /{stall}" for stall in (2, 3, 4) for sources in ("e, e, e", "e, e, o"))
    # Does a result that is forwarded spare the bank?
    for sources in ("e, o, {0}", "{0}, e, o", "e, e, {0}", "{0}, {0}, {0}"):
        yield "; ".join(f"FFMA R{n}, {sources.format(f'R{n}')}" for n in (22, 24, 26, 28))
        yield f"FFMA R24, {sources.format('R24')} /4"
    yield "; ".join(f"FMUL R{n}, R{n}, e" for n in (22, 24, 26, 28))


def reuse() -> Iterator[str]:
    for registers in ((8, 10, 12), (8, 10, 13), (8, 11, 12), (9, 10, 12)):
        for flags in itertools.product(("", ".reuse"), repeat=3):
            sources = ", ".join(f"R{number}{flag}" for number, flag in zip(registers, flags, strict=True))
            yield from (f"FFMA E, {sources}{stall}" for stall in ("", " /2"))
    keep, use = "FFMA E, R20.reuse, e, e", "FFMA O, R20, e, e"
    between = lines_of("""
        NOP; NOP /1y; FMUL O, o, 2; FMUL O, e, 2; FMUL O, RZ, e; FMUL O, R21.reuse, o; FADD O, RZ, e
        IADD3 O, o, 0x1, RZ; IADD3 O, e, 0x1, RZ; MOV O, e; DMUL R28, e, 2; HMUL2 O, e, RZ; MUFU.EX2 R29, e
        LDS R29, [R6]; UMOV UR20, 0x1; 2* NOP; 4* NOP""")
    for middle in ("", *(f"{line}; " for line in between)):
        for first in (keep, keep.replace(".reuse", "")):
            yield f"{first}; {middle}{use}"
    for stall in (2, 3, 4, 8):
        for first in (keep, keep.replace(".reuse", "")):
            yield f"{first} /{stall}; {use}; 2* FFMA O, e, e, e"
    yield from _rows(f"""
        {keep}; FFMA O, e, R20, e
        {keep}; {use}; {use}
        {keep}; {keep}; {use}
        {keep}; IADD3 O, R20, e, e
        {keep}; {use} /1y
        FFMA E, e, R20.reuse, e; FADD O, e, R20
        FFMA E, e, e, R20.reuse; FADD O, e, R20
        FFMA E, e, e, R20.reuse; FFMA O, e, 2, R20
        FFMA E, e, R20.reuse, e; FFMA O, e, R20, 2
        FFMA E, e, e, R20.reuse; FFMA O, e, R20, 2
        FFMA E, R20.reuse, e, o; FFMA O, R21.reuse, e, o
        FFMA E, R20.reuse, e, o; FFMA O, R22.reuse, e, o
        FFMA E, R20.reuse, R22.reuse, e; FFMA O, R21.reuse, R23.reuse, o
        DFMA E, R20.reuse, e, e
        DFMA E, R20.reuse, e, e /2
        DFMA E, e, R20.reuse, e /2
        DFMA E, R20.reuse, R22.reuse, e /2
        DFMA E, R20.reuse, e, e; FMUL R23, e, 2
        DFMA E, R20.reuse, e, e; DFMA E, R20, e, e /2
        DFMA E, R20.reuse, e, e /2; DFMA E, R20, e, e /2y
    """)
    # An outer product's rows: the first of each reads three registers.
    for run in (2, 3, 4, 8, 16):
        for end in ("", " /1y"):
            yield f"{run - 1}* FFMA E, R20.reuse, e, o; FFMA E, R20, e, o{end}"
            row = "{0}* FFMA E, R{1}.reuse, e, o; FFMA E, R{1}, e, o{2}"
            yield f"{row.format(run - 1, 20, end)}; {row.format(run - 1, 21, end)}"


def _rows(listing: str) -> list[str]:
    """One pattern to a line."""
    return [line.strip() for line in listing.strip().splitlines()]


def yields() -> Iterator[str]:
    for line in ("FMUL E, e, o", "FFMA E, e, o, e", "IADD3 E, e, o, RZ", "DFMA E, e, e, e", "NOP"):
        yield from (f"{line} /{stall}{mark}" for stall in (1, 2, 3, 4) for mark in ("", "y"))
    for line in ("FMUL E, e, o", "FFMA E, R20.reuse, e, o"):
        for run, stall, mark in itertools.product((1, 3, 7, 15), (1, 2, 4), ("", "y")):
            yield f"{run}* {line}; {line.replace('.reuse', '')} /{stall}{mark}"
    for stall, mark in itertools.product((1, 2, 4), ("", "y")):
        yield f"FFMA E, e, o, e /{stall}{mark}; FFMA O, o, e, o /{stall}{mark}"
    yield from (f"FFMA E, R20.reuse, e, o /{stall}" for stall in (2, 3, 4))


def mixes() -> Iterator[str]:
    others = lines_of("""
        LOP3.LUT R23, e, o, RZ, 0x3c, !PT; LOP3.LUT R22, e, o, RZ, 0x3c, !PT; IMAD R23, e, o, RZ
        VIADD R23, e, 0x1; MUFU.EX2 R23, e; MUFU.EX2 R22, o; DMUL R22, e, 2; HMUL2 R23, e, o
        LDS R23, [0x400]; LDS.128 R20, [0x400]; STS [R6], o; ULDC UR20, c[0x0][0x220]""")
    for other, run in itertools.product(others, (2, 3, 4, 7, 8)):
        yield f"{other}; {run}* FMUL E, e, o"
    yield from (f"{other}; 8* FMUL E, e, 2" for other in others)


def tensor() -> Iterator[str]:
    def product(a: str = "", b: str = "") -> str:
        return f"HMMA.16816.F32 R32, R40{a}, R44{b}, R36"

    for a, b, stall in itertools.product(("", ".reuse"), ("", ".reuse"), (1, 6)):
        yield f"{product(a, b)} /{stall}"
    fillers = lines_of("""
        FFMA E, e, o, e; FFMA E, R20.reuse, e, o; FADD E, e, o; FMUL E, RZ, 2; FMNMX E, e, o, PT
        F2FP.F16.F32.PACK_AB E, e, o; IMAD E, e, o, RZ; NOP""")
    for filler, count, a in itertools.product(fillers, (1, 2, 3, 4, 5, 6, 8), ("", ".reuse")):
        yield f"{product(a)}; {count}* {filler}"
    for filler in ("MUFU.EX2 E, o", "LDSM.16.M88.4 R24, [R6]", "MUFU.EX2 R23, o; 3* FADD E, e, o"):
        yield f"{product()}; {filler}"
    # The same work in two long phases, which only other warps can overlap.
    for filler, stall, mark in itertools.product(("FADD E, e, o", "FMNMX E, e, o, PT"), (1, 6), ("", "y")):
        yield from (f"16* {product()} /{stall}{mark}; {count}* {filler}" for count in (16, 32, 64))
    for products, count in itertools.product((2, 4), (4, 8, 16)):
        yield f"{products}* {product()}; {count}* FADD E, e, o"
