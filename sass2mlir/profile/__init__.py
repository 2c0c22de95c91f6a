"""Where a kernel's work goes (docs/profile.md).

model      the result, as plain data
profiling  the entry points
building   one kernel's profile
layout     blocks, loops and source lines
counting   executed counts, from the emulator; `sampling` chooses its blocks
accesses   the addresses of a memory instruction; `transactions` turns them into wavefronts and sectors
costs      pipes and register banks, from the timing data
ncu        Nsight Compute's export; `matching` holds it against the code
totals     sums over instructions
text       the result for a person, with `tables` and `cells`; `document` is its JSON
"""
