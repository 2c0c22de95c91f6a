"""Results as JUnit XML, with a test case for each case."""

from collections import Counter
from collections.abc import Iterable, Sequence
from xml.etree import ElementTree

from sass2mlir.suite.model import Result, Status, legible


def junit_xml(suite: str, device: str, results: Sequence[Result]) -> bytes:
    counts = Counter(result.status for result in results)
    totals = {
        "name": suite,
        "tests": len(results),
        "failures": counts[Status.FAILED],
        "errors": 0,
        "skipped": counts[Status.SKIPPED],
        "time": f"{sum(result.seconds for result in results):.3f}",
    }
    root = _element(None, "testsuites", **totals)
    group = _element(root, "testsuite", **totals)
    _element(_element(group, "properties"), "property", name="device", value=device)
    for result in results:
        problems, notes, skipped = result.findings
        case = _element(
            group, "testcase", classname=suite, name=result.case.name, time=f"{result.seconds:.3f}"
        )
        if problems:
            failure = _element(case, "failure", type=problems[0].fault, message=problems[0].text)
            failure.text = _paragraph(f"{fault}: {text}" for fault, text in problems)
        elif skipped:
            _element(case, "skipped", message=skipped)
        if notes:
            _element(case, "system-out").text = _paragraph(notes)
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True)) + b"\n"


def _paragraph(texts: Iterable[str]) -> str:
    return "\n".join(legible(line) for text in texts for line in text.split("\n"))


def _element(parent: ElementTree.Element | None, tag: str, /, **attributes: object) -> ElementTree.Element:
    element = ElementTree.Element(tag, {key: legible(str(value)) for key, value in attributes.items()})
    if parent is not None:
        parent.append(element)
    return element
