"""Write sass2mlir/isa/data/forms.json afresh. It takes about five minutes."""

import json
from pathlib import Path

from sass2mlir.isa.forms import FORMS_PATH, Record
from tools.corpus import cubins, libraries
from tools.learn.explore import explore, sweep
from tools.learn.fuzz import disagreements
from tools.learn.habits import adopt_habits, emitted_words
from tools.learn.probing import PLAIN_CONTROL, run_together
from tools.learn.widths import learn_widths
from tools.oracle import touched_by
from tools.toolchain import KERNELS, NVDISASM, compile_cubin, output_of


def with_widths(records: list[Record]) -> list[Record]:
    problems = run_together(
        map(learn_widths, records), lambda words: touched_by([w | PLAIN_CONTROL for w in words])
    )
    for problem in filter(None, problems):
        print(f"  left opaque: {problem}")
    return [record for record, problem in zip(records, problems, strict=True) if not problem]


def _format(record: Record) -> str:
    """A line for the form, and one for each operand and choice."""
    head = json.dumps({key: value for key, value in record.items() if key not in ("operands", "choices")})
    lists = (
        f' "{key}": [' + ",".join(f"\n  {json.dumps(item)}" for item in record[key]) + "]"
        for key in ("operands", "choices")
    )
    return ",\n".join((head.removesuffix("}"), *lists)) + "}"


def write_tables(records: list[Record]) -> None:
    oracle = json.dumps(f"nvdisasm {output_of(NVDISASM, '--version').split(', V')[1].split()[0]}")
    body = ",\n\n".join(map(_format, records))
    Path(FORMS_PATH).write_text(f'{{"learned_from": {oracle}, "forms": [\n\n{body}\n\n]}}\n')


def ptxas_output() -> list[Path]:
    ours = [compile_cubin(source, abi=abi) for source in sorted(KERNELS.glob("*.cu")) for abi in (7, 8)]
    ours += [compile_cubin(KERNELS / "control_flow.cu", option) for option in ("-G", "-rdc=true")]
    return [cubin for library in libraries("whole", "sample", "mined") for cubin in cubins(library)] + ours


def main() -> None:
    emitted = emitted_words(ptxas_output())
    records = explore([word for word, _ in emitted.most_common()] + sweep(), print)
    write_tables(with_widths(adopt_habits(records, emitted)))
    wrong = dict(disagreements(trials=100, seed=0))
    if wrong:
        raise SystemExit(
            "\n".join(["the text of these forms needs a rule in sass2mlir.isa:", *wrong.values()])
        )


if __name__ == "__main__":
    main()
