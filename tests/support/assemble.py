"""Tiny kernels for tests, from lines of text.

    loop:   FADD R0, R0, R1         {stall=4 yields=0 write=0 read=1 wait=0,1 reuse=1 monitor=1}
            @P0 BRA `loop
            MOV R4, `back           # a return address
            CALL.REL.NOINC `callee
    back:   EXIT
    callee: RET.REL.NODEC R4 `start

Lines end at a newline or a semicolon. A backquoted label is a code position, and `start is offset 0. Control
codes are optional. `.word 0x...` is a raw word. A label whose name begins with `$` is also a symbol.
"""

import re
from dataclasses import replace

from sass2mlir.binary.attributes import SIZED, Id, pack_words
from sass2mlir.binary.function import Attribute, Function, Symbol
from sass2mlir.isa import codec, text
from sass2mlir.isa.control import Control
from sass2mlir.isa.operation import WORD_BYTES, Kind
from sass2mlir.kernel.load import decode_kernel

_LINE = re.compile(r"((?:[$\w]+:\s*)*)([^{]*?)\s*(?:\{(.*)\})?")
_LABEL = re.compile(r"`([$\w]+)")
_RELATIVE = ("BRA", "BRX", "BRXU", "BSSY", "CALL", "LEPC", "RET", "ULEPC", "WARPSYNC")
_FIELDS = {"write": "write_scoreboard", "read": "read_scoreboard"}


def assemble(source, *, tables=None, marks=None, **fields):
    """A Kernel. `fields` replace those of its Function, whose register count is otherwise 255.

    `tables` maps the label of each BRX to the labels of its jump table; the tables fill bank 2 in that order.
    `marks` maps the id of an attribute that lists offsets to the labels that it names.
    """
    lines, labels = _read(source)
    words = [_word(line, control, index, labels) for index, (line, control) in enumerate(lines)]
    listed = {id: [labels[name] for name in names] for id, names in (marks or {}).items()}
    constants = []
    for branch, entries in (tables or {}).items():
        offsets = [labels[name] for name in entries]
        listed.setdefault(Id.INDIRECT_BRANCH_TARGETS, []).extend([labels[branch], 0, len(offsets), *offsets])
        constants += offsets
    code = b"".join(word.to_bytes(WORD_BYTES, "little") for word in words)
    attributes = tuple(Attribute(SIZED, id, pack_words(payload)) for id, payload in listed.items())
    inner = (Symbol(name, offset, 0) for name, offset in labels.items() if name.startswith("$"))
    symbols = (Symbol("k", 0, len(code)), *inner)
    function = Function("k", True, code, 255, attributes, symbols, (), pack_words(constants))
    return decode_kernel(replace(function, **fields))


def _read(source):
    lines, labels = [], {"start": 0}
    for raw in re.split(r"[;\n]", re.sub(r"#.*", "", source)):
        names, line, control = _LINE.fullmatch(raw.strip()).groups()
        labels |= dict.fromkeys(re.findall(r"[$\w]+", names), len(lines) * WORD_BYTES)
        if line:
            lines.append((line, _control(control or "")))
    return lines, labels


def _control(settings):
    fields = {}
    for name, value in (setting.split("=") for setting in settings.split()):
        if name == "wait":
            fields[name] = sum(1 << int(board) for board in value.split(","))
        else:
            fields[_FIELDS.get(name, name)] = bool(int(value)) if name == "yields" else int(value, 0)
    return Control(**fields)


def _word(line, control, index, labels):
    if line.startswith(".word"):
        return int(line.split()[1], 0)
    operation = text.parse(_LABEL.sub("0x0", line))
    if label := _LABEL.search(line):
        relative = operation.opcode in _RELATIVE or any(o.kind is Kind.OFFSET for o in operation.operands)
        operation = codec.with_value(operation, labels[label[1]] - relative * (index + 1) * WORD_BYTES)
    return codec.encode(operation, control)
