"""The back end. Each stage takes an intent and gives another, and the contracts judge the result afresh.

allocation  registers for SSA values
scheduling  the order of instructions within a block
optimizer   those two together
controls    control codes from scratch
mending     control codes after a small edit
"""
