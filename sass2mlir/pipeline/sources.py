"""Source lines for the instructions that a report names."""

from sass2mlir.pipeline.check_results import CheckReport
from sass2mlir.pipeline.findings import Place
from sass2mlir.pipeline.selection import Choice, Part


def with_sources(report: CheckReport, part: Part, choice: Choice) -> CheckReport:
    if not any(finding.places or finding.warnings for finding in report.findings):
        return report
    from sass2mlir.binary.sources import source_of

    cubin = part.cubin()

    def located(places: tuple[Place, ...]) -> tuple[Place, ...]:
        function = cubin.functions[choice.number]
        return tuple(place._replace(source=source_of(cubin.data, function, place.offset)) for place in places)

    findings = (
        finding._replace(
            places=located(finding.places),
            warnings=tuple(each._replace(places=located(each.places)) for each in finding.warnings),
        )
        for finding in report.findings
    )
    return report._replace(findings=tuple(findings))
