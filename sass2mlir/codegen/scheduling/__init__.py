"""The order of instructions within a block.

graph      what must stay in order
pressure   the registers that an order needs
issue      list scheduling, to hide latencies
planner    that, for every block, within a limit on registers
ports      what an order costs at the ports of the register file
annealing  small moves, swapped operands and banks that lower that cost
shuffling  a random legal order
"""
