"""The tables of a kernel's report."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from sass2mlir.pipeline.names import printable
from sass2mlir.profile.cells import Row, figure, reasons, share, spell_line
from sass2mlir.profile.costs import ISSUE
from sass2mlir.profile.model import Basis, Counts, Instruction, KernelProfile, Measured, Totals, Traffic

SAMPLES = "Samples of Nsight Compute"
_BAR = 20


def pipe_rows(totals: Totals) -> list[Row]:
    most = max(totals.pipes.values(), default=0)
    return [
        {
            "pipe": name,
            "cycles": figure(cycles),
            "of the bound": share(cycles, most),
            " ": "#" * round(_BAR * cycles / most),
        }
        for name, cycles in totals.pipes.items()
    ]


def top_of(title: str, rows: list[Row], top: int) -> tuple[str, list[Row]]:
    """The first rows, under a title that says if there are more."""
    return title + f" ({top} of {len(rows):,})" * (len(rows) > top), rows[:top]


class Tables:
    """Each gives all its rows, in the order in which they matter."""

    def __init__(self, profile: KernelProfile) -> None:
        self._profile = profile
        self._is_static = profile.basis is Basis.STATIC

    def rankings(self) -> dict[str, list[Row]]:
        """By title."""
        return {
            "Loops": self._loops(),
            "Blocks": self._blocks(),
            "Source lines": self._lines(),
            "Bank conflicts in shared memory": self._traffic("wavefronts", lambda counts: counts.wavefronts),
            "Scattered accesses to global memory": self._traffic("sectors", lambda counts: counts.sectors),
            "Register banks, in estimated cycles lost": self._banks(),
            SAMPLES: self._samples(),
        }

    def _loops(self) -> list[Row]:
        """The outermost ones by weight, each followed by its inner ones."""
        profile, nests = self._profile, list[tuple[int, list[Row]]]()
        for loop in (each for each in profile.loops if each.totals.counts.warps):
            blocks = [profile.blocks[number] for number in loop.blocks]
            header = profile.instructions[profile.blocks[loop.header].start]
            inside = [each for block in blocks for each in profile.instructions[block.start : block.end]]
            row = {"loop": "  " * (loop.depth - 1) + self._extent(inside), "trips": self._runs(header)}
            if loop.depth == 1:
                nests.append((loop.totals.counts.warps, []))
            nests[-1][1].append(row | self._totals(loop.totals) | {"line": _main_line(inside)})
        return [row for _, rows in sorted(nests, key=lambda nest: -nest[0]) for row in rows]

    def _blocks(self) -> list[Row]:
        """With no counts to go by, the deepest are likely the hottest."""
        ran = (block for block in self._profile.blocks if block.totals.counts.warps)
        rows = []
        for block in sorted(ran, key=lambda b: (-b.depth * self._is_static, -b.totals.counts.warps)):
            inside = self._profile.instructions[block.start : block.end]
            head = {
                "block": self._extent(inside),
                "depth": figure(block.depth),
                "runs": self._runs(inside[0]),
            }
            rows.append(head | self._totals(block.totals) | {"line": _main_line(inside)})
        return rows

    def _lines(self) -> list[Row]:
        ran = (line for line in self._profile.lines if line.totals.counts.warps)
        ordered = sorted(ran, key=lambda line: -line.totals.counts.warps)
        return [{"line": spell_line(line.source)} | self._totals(line.totals) for line in ordered]

    def _traffic(self, unit: str, of: Callable[[Counts], Traffic | None]) -> list[Row]:
        """The accesses that take more than the ideal, by our count or by Nsight Compute's."""
        rows = []
        for each in self._profile.instructions:
            ours, theirs = of(each.counts), of(self._beside(each.measured))
            if ours and (excess := max(ours.excess, theirs.excess if theirs else 0)) > 0:
                cells = {
                    "requests": figure(ours.requests),
                    unit: figure(ours.actual),
                    "ideal": figure(ours.ideal),
                    "a request": f"{ours.actual / max(ours.requests, 1):.1f}",
                    f"ncu {unit}": figure(theirs.actual if theirs else 0),
                }
                rows.append((excess, self._instruction(each, cells)))
        return _largest_first(rows)

    def _banks(self) -> list[Row]:
        return _largest_first(
            (
                each.bank_cycles,
                self._instruction(each, {"runs": self._runs(each), "cycles": figure(each.bank_cycles)}),
            )
            for each in self._profile.instructions
            if each.bank_cycles
        )

    def _samples(self) -> list[Row]:
        return _largest_first(
            (
                each.measured.samples,
                self._instruction(each, {"runs": self._runs(each)} | self._measured(each.measured)),
            )
            for each in self._profile.instructions
            if each.measured and each.measured.samples
        )

    def listing(self) -> list[Row]:
        def ratio(traffic: Traffic | None) -> str:
            return f"{traffic.actual:,}/{traffic.ideal:,}" if traffic else ""

        depths = {at: block.depth for block in self._profile.blocks for at in range(block.start, block.end)}
        return [
            self._instruction(
                each,
                {
                    "depth": figure(depths.get(at, 0)),
                    "runs": self._runs(each),
                    "lanes": self._lanes(each.counts),
                    "pipe": next((name for name in each.pipes if name != ISSUE), ""),
                    "banks": figure(each.bank_cycles),
                    "wavefronts": ratio(each.counts.wavefronts),
                    "sectors": ratio(each.counts.sectors),
                    "spills": figure(each.counts.warps * each.is_spill),
                }
                | self._measured(each.measured),
            )
            for at, each in enumerate(self._profile.instructions)
            if at in depths or (each.measured and each.measured.samples)
        ]

    def _totals(self, totals: Totals) -> Row:
        counts = totals.counts
        return {
            "size": figure(totals.instructions),
            "executed": "" if self._is_static else figure(counts.warps),
            "share": share(counts.warps, self._profile.totals.counts.warps),
            "lanes": self._lanes(counts),
            "bound": totals.bound or "",
            "cycles": figure(max(totals.pipes.values(), default=0)),
            "banks": figure(totals.bank_cycles),
            "conflicts": figure(counts.wavefronts.excess if counts.wavefronts else 0),
            "spills": figure(totals.spills),
        } | self._measured(totals.measured)

    def _measured(self, measured: Measured | None) -> Row:
        whole = self._profile.totals.measured
        return {
            "ncu executed": figure(self._beside(measured).warps),
            "samples": share(measured.samples, whole.samples) if measured and whole else "",
            "stalls": reasons(measured) if measured else "",
        }

    def _beside(self, measured: Measured | None) -> Counts:
        """Nsight Compute's counts, unless those are the only ones."""
        return (measured.counts if measured and self._profile.run else None) or Counts()

    def _instruction(self, each: Instruction, cells: Row) -> Row:
        return (
            {"offset": self._place(each)}
            | cells
            | {"instruction": each.text, "line": spell_line(each.source)}
        )

    def _runs(self, each: Instruction) -> str:
        return "" if self._is_static else figure(each.counts.warps)

    def _lanes(self, counts: Counts) -> str:
        return (
            f"{counts.lanes / counts.warps:.1f}"
            if counts.lanes and counts.warps and not self._is_static
            else ""
        )

    def _extent(self, inside: Sequence[Instruction]) -> str:
        return f"{self._place(inside[0])}-{inside[-1].offset:04x}"

    def _place(self, each: Instruction) -> str:
        return f"{printable(each.function)}+" * (each.function != self._profile.name) + f"{each.offset:04x}"


def _largest_first(rows: Iterable[tuple[int, Row]]) -> list[Row]:
    return [row for _, row in sorted(rows, key=lambda pair: -pair[0])]


def _main_line(instructions: Iterable[Instruction]) -> str:
    lines = Counter(each.source for each in instructions if each.source)
    return spell_line(lines.most_common(1)[0][0]) if lines else ""
