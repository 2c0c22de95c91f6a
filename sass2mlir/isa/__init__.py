"""One sm_90 instruction: its tables, decoding, encoding, text and effects.

codec.decode(word) -> Operation                 never fails: a word outside the tables is opaque
codec.encode(operation, control) -> int         from the fields alone
codec.build(opcode, modifiers, operands, guard=ALWAYS, spare=0) -> Operation, or raises EncodingError
codec.rebuild(operation, *, opcode=, modifiers=, operands=, guard=) -> Operation     keeps `spare` or raises
codec.with_value(operation, value) -> Operation  sets the code position: its OFFSET, or else its INTEGER
codec.reuse_slots(operation) -> tuple[int | None, ...]   per operand, its bit in Control.reuse
codec.control_fault(operation, control) -> str | None    why that control code is illegal for the form
text.render(operation, control, offset) -> str  as nvdisasm prints it
text.spell(operation) -> str, text.parse(str) -> Operation   the lossless text: no reuse flags, every operand
"""
