"""What `barriers`, `races`, `footprint` and `alias` share: executions of one cluster, with unknown data.

The method is that of WEFT (Sharma, Bauer and Aiken, PLDI 2015). One execution gives each barrier operation
its generation or phase, and with that an order of events. If that order itself forces every operation into
its generation, then all interleavings have it, and two accesses race just if it leaves them unordered.
docs/contracts/concurrency.md has the model and its limits.
"""
