"""The mutants of tools.timing, as a case: `completion` must reject whatever is wrong on the GPU."""

from sass2mlir.contracts.verdict import Outcome
from tools.hardware.manifest import Case
from tools.hardware.results import Result, at_least
from tools.timing.folder import read_records
from tools.timing.report import is_wrong, proved_mutants, tally_of_mutants
from tools.timing.run import run

STAGE = "mutants"
_SECONDS = 100
_COUNT = "{:,.0f}"


def judge_mutants(case: Case) -> Result:
    run(case.folder, [STAGE], _SECONDS)
    trials = read_records(case.folder, STAGE)
    rejected = sum(is_wrong(trial) and trial["verdict"] != Outcome.PROVED for trial in trials)
    rows = ((*kind, str(count)) for kind, count in tally_of_mutants(trials))
    return {
        "gpu": trials[0]["gpu"],
        "table": [("mutants", "changed", "completion", "count"), *rows],
        "figures": [
            at_least("mutants", len(trials), 300, _COUNT),
            at_least("mutants that are wrong on the GPU, and rejected", rejected, 100, _COUNT),
        ],
        "problems": list(proved_mutants(trials)),
    }
