"""Special functions inside ptxas's subnormal scaling, each with what flushing leaves. The result is in R8."""

TINY, UP = "1.175494350822287508e-38", "16777216"
HUGE = "8.50705917302346158658e+37"
BELOW = "FSETP.GEU.AND P0, PT, R2, -126, PT"
IS_TINY = f"FSETP.GEU.AND P0, PT, |R2|, {TINY}, PT"
IS_HUGE = f"FSETP.GT.AND P1, PT, |R2|, {HUGE}, PT"
HALVED = "@!P0 FMUL R2, R2, 0.5; MUFU.EX2 R8, R2"
ENLARGED = f"{IS_TINY}; @!P0 FMUL R2, R2, {UP}"
QUOTIENT = "MUFU.RCP R4, R2; FMUL R8, R4, R3"
SHRUNK = "@P1 FMUL R2, R2, 0.25; @P1 FMUL R3, R3, 0.25"
SET_BIT = "LOP3.LUT R9, R9, 0xfffffffd, RZ, 0xc0, !PT; @P0 LOP3.LUT R9, R9, 0x2, RZ, 0xfc, !PT"

WRAPPED = {
    "ex2": (f"{BELOW}; {HALVED}; @!P0 FMUL R8, R8, R8", "MUFU.EX2 R8, R2"),
    "lg2": (f"{ENLARGED}; MUFU.LG2 R8, R2; @!P0 FADD R8, R8, -24", "MUFU.LG2 R8, R2"),
    "rsq": (f"{ENLARGED}; MUFU.RSQ R8, R2; @!P0 FMUL R8, R8, 4096", "MUFU.RSQ R8, R2"),
    "sqrt": (f"{ENLARGED}; MUFU.SQRT R8, R2; @!P0 FMUL R8, R8, 0.000244140625", "MUFU.SQRT R8, R2"),
    "division": (f"{ENLARGED}; @!P0 FMUL R3, R3, {UP}; {QUOTIENT}", QUOTIENT),
    "full division": (
        f"{IS_TINY}; {IS_HUGE}; {SHRUNK}; @!P0 FMUL R2, R2, {UP}; @!P0 FMUL R3, R3, {UP}; {QUOTIENT}",
        f"{IS_HUGE}; {SHRUNK}; {QUOTIENT}",
    ),
    "reciprocal": (
        f"""{IS_TINY}; {IS_HUGE}; MOV R5, 0x4b800000; FSEL R5, R5, 1, !P0; FSEL R5, R5, 0.25, !P1
            FMUL R2, R2, R5; MUFU.RCP R4, R2; FMUL R8, R5, R4""",
        "MUFU.RCP R4, R2; MOV R8, R4",
    ),
    "selected": (
        """FMUL R5, R2, -0.5; FSETP.GEU.AND P0, PT, -R2, -126, PT; FSEL R5, R5, -R2, !P0
           MUFU.EX2 R8, R5; @!P0 FMUL R8, R8, R8; STS [R20], R2""",
        "MUFU.EX2 R8, -R2; STS [R20], R2",
    ),
    "selected, then overwritten": (
        f"""FMUL R5, |R2|, {UP}; {IS_TINY}; FSEL R5, R5, |R2|, !P0; IADD3 R2, R2, 0x1, RZ
            MUFU.LG2 R8, R5; @!P0 FADD R8, R8, -24; STS [R20], R2""",
        "FSEL R5, RZ, |R2|, !PT; IADD3 R2, R2, 0x1, RZ; MUFU.LG2 R8, R5; STS [R20], R2",
    ),
    "copied": (
        f"{BELOW}; MOV R3, R2; @!P0 FMUL R3, R2, 0.5; MUFU.EX2 R4, R3; MOV R8, R4; @!P0 FMUL R8, R8, R4",
        "MOV R3, R2; MUFU.EX2 R4, R3; MOV R8, R4",
    ),
    "parked whole": (
        f"{BELOW}; P2R R9, PR, RZ, 0x1; {HALVED}; ISETP.NE.AND P3, PT, R9, RZ, PT; @!P3 FMUL R8, R8, R8",
        "MUFU.EX2 R8, R2",
    ),
    "parked among others": (
        f"""{BELOW}; {SET_BIT}; {HALVED}; @P4 LOP3.LUT R9, R9, 0x4, RZ, 0xfc, !PT; P2R R9, PR, R9, 0x28
            LOP3.LUT P3, RZ, R9, 0x2, RZ, 0xc0, !PT; @!P3 FMUL R8, R8, R8""",
        "MUFU.EX2 R8, R2",
    ),
    "across blocks": (
        f"{BELOW}; {HALVED}; @P2 BRA `on; STS [R20], R21; on: @!P0 FMUL R8, R8, R8",
        "MUFU.EX2 R8, R2; @P2 BRA `on; STS [R20], R21; on:",
    ),
    "scaled input used again": (
        f"{BELOW}; {HALVED}; @!P0 FMUL R8, R8, R8; STS [R20], R2",
        f"{BELOW}; MUFU.EX2 R8, R2; @!P0 FMUL R2, R2, 0.5; STS [R20], R2",
    ),
}

# Changes to a wrapped function that make it another function: what is replaced, and by what.
SPOILED = [
    ("ex2", "-126", "-125"),
    ("ex2", "-126", "-127"),
    ("ex2", "PT, R2, -126", "PT, -R2, -126"),
    ("ex2", "PT, R2, -126", "PT, R3, -126"),
    ("ex2", "GEU", "GE"),
    ("ex2", "-126, PT", "-126, P2"),
    ("ex2", "0.5", "0.25"),
    ("ex2", "0.5", "-0.5"),
    ("ex2", "@!P0", "@P0"),
    ("ex2", "@!P0 FMUL R8", "@P0 FMUL R8"),
    ("ex2", "@!P0 FMUL R8", "@!P1 FMUL R8"),
    ("ex2", "@!P0 FMUL R2, R2, 0.5;", ""),
    ("ex2", "; @!P0 FMUL R8, R8, R8", ""),
    ("ex2", "R8, R8, R8", "R8, R8, -R8"),
    ("ex2", "FMUL R8", "FMUL.SAT R8"),
    ("lg2", "|R2|", "R2"),
    ("lg2", TINY, "2.3509887e-38"),
    ("lg2", UP, "8388608"),
    ("lg2", "-24", "-23"),
    ("rsq", "4096", "0.000244140625"),
    ("sqrt", "0.000244140625", "4096"),
    ("division", f"R3, {UP}", "R3, 8388608"),
    ("division", f"R2, {UP}", "R2, 8388608"),
    ("division", "@!P0 FMUL R3", "@P0 FMUL R3"),
    ("division", "|R2|", "|R3|"),
    ("division", "|R2|", "R2"),
    ("reciprocal", HUGE, "4.2535296e+37"),
    ("reciprocal", "0.25", "0.5"),
    ("reciprocal", "R5, 1,", "R5, 2,"),
    ("reciprocal", "0x4b800000", "0x4b000000"),
    ("reciprocal", "R8, R5, R4", "R8, R6, R4"),
    ("selected", "-0.5", "0.5"),
    ("selected", "-R2, !P0", "-R2, P0"),
    ("parked whole", "RZ, 0x1", "RZ, 0x3"),
    ("parked whole", "PR, RZ", "PR, R9"),
    ("parked whole", "ISETP.NE", "ISETP.EQ"),
    ("parked among others", "0xfffffffd", "0xfffffffe"),
    ("parked among others", "@P0 LOP3", "@!P0 LOP3"),
    ("parked among others", "R9, 0x4,", "R9, 0x6,"),
    ("parked among others", "0x28", "0x2a"),
    ("parked among others", "RZ, R9, 0x2", "RZ, R9, 0x6"),
]


def spoiled(name, old, new):
    wrapped, _ = WRAPPED[name]
    assert old in wrapped
    return wrapped.replace(old, new)
