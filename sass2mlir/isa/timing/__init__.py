"""When an instruction reads, writes and finishes. Every question of latency is answered here.

units      the execution unit of an opcode, and the queues that it keeps in order
profile    an operation's registers, by port and by when they are touched
links      the dependencies of one operation on another
distances  the cycles that a link needs, from data/distances.txt
counters   what raises a scoreboard or a wgmma group, and what waits for one
slots      the operand reuse cache
gaps       the distances that an edit keeps because they are not modelled
measured   pipes, typical latencies and banks on an H100, which decide speed and never safety
"""
