"""What a thread reads and writes, as expressions in its indices and the kernel's parameters.

symbols       the unknowns of those expressions
setting       what is known of the launches
graph         the entry routine's blocks, with dominance and loops
accesses      what each instruction is to memory
values        what one instruction makes of its registers
trace         one symbolic run, which stands for every thread
induction     the values that a loop steps
prover        the questions that go to z3
addresses     where two accesses lie relative to each other
phases        what other threads may run between two instructions
interference  what stands in the way of reusing, dropping or moving an access
chain         consecutive launches, as far as a domain fixes them
geometry      which threads of one launch make the cells that those of the next read
seams         whether a kernel can be followed by another in the same thread
fusibility    all that a chain needs if one thread is to run it
"""
