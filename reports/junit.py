"""The results as JUnit XML: one test case for each cell."""

from xml.etree import ElementTree

from opconform.reports.results import Results
from opconform.reports.text import printable

_ELEMENTS = {
    "fail": "failure",
    "inconclusive": "failure",
    "error": "error",
    "not_run": "error",
    "unsupported": "skipped",
    "known": "skipped",
}


def render_junit(results: Results) -> str:
    tags = [_ELEMENTS.get(cell.status) for cell in results.cells]
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        root,
        "testsuite",
        name=printable(f"opconform {results.backend}"),
        tests=str(len(tags)),
        failures=str(tags.count("failure")),
        errors=str(tags.count("error")),
        skipped=str(tags.count("skipped")),
        time=f"{sum(cell.seconds for cell in results.cells):.3f}",
    )
    for cell, tag in zip(results.cells, tags, strict=True):
        case = ElementTree.SubElement(
            suite,
            "testcase",
            classname=printable(cell.family),
            name=printable(cell.name),
            time=f"{cell.seconds:.3f}",
        )
        if tag:
            text = printable(cell.text) or cell.status
            headline = text.partition("\n")[0]
            ElementTree.SubElement(case, tag, type=cell.verdict, message=headline).text = text
        if stale := [f"Stale: {entry.stale} ({entry.case})" for entry in cell.known if entry.stale]:
            ElementTree.SubElement(case, "system-out").text = printable("\n".join(stale))
    ElementTree.indent(root)
    return ElementTree.tostring(root, "unicode", xml_declaration=True)
