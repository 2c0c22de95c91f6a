"""From a file and a plan to a new file and a report.

What to work on
    selection       the chosen kernels of a cubin or a container
    launches        what is known of each kernel's launches
    programs        cubins with their launches, ready to run; outcomes has what they leave
    registry        the passes by name, and the plan that a command line asks for

One kernel
    transaction     through the passes of a plan, each of which is one of these:
    editing         an edit of its MLIR
    drafting        a draft, which is proved against its source and then finished
    proposing       a replacement, which replacing then judges in the finished file

A whole file
    rewriting       `rewrite`, of a cubin or a container
    fused_files     its fusions, each of which fusing makes and judges
    timed_files     its timers, which come last
    checking        `check`; bound adds a sidecar's verdicts, and hosted those on launches from host code
    inventory       `list`, with spills
    listing         `disasm`
    candidates      for `tune`, from its recipes; variants has those of `retile`
    files           going through the kernels, and assembling the result
    spreading       work over any executor; workers makes the executors

From Python
    batch           `sass2mlir.rewrite` and `sass2mlir.check`
    binaries        `sass2mlir.load`
    images          one cubin in memory

Reports
    findings        verdicts and refusals with their instructions; sources adds the source lines
    results         what the passes have made of each kernel; check_results has what `check` found
    tables          as text, with names for the words
    documents       as JSON, and sarif as SARIF
    accounts        what they say of a replacement, and fusion_accounts of a fusion
    holdings        what they say of a container, and sites of the launches in its host code
"""
