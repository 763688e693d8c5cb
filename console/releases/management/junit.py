"""Evaluations as JUnit XML."""

import re
from collections.abc import Iterable, Mapping
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from console.models import Evaluation
from console.queries.redaction import redactor
from console.releases.queries import reports

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def as_junit(faults_by_run: Mapping[Evaluation, list[str]]) -> bytes:
    """Return one suite per set: its cases, then its verdict, which determines the exit status."""
    redact, root = redactor(), Element("testsuites")

    def clean(text: str) -> str:
        return _NOT_IN_XML.sub("\ufffd", redact(text))

    for run, faults in faults_by_run.items():
        attempts = [pair.candidate for pair in reports.pairs(run)]
        tests: Iterable[tuple[str, float, list[str]]] = [
            *((f"{attempt.number}. {attempt.name}", attempt.seconds, attempt.faults) for attempt in attempts),
            ("verdict", 0, faults),
        ]
        suite = SubElement(root, "testsuite", name=clean(f"{run.candidate}: {run.set.name}"))
        for name, seconds, failures in tests:
            attributes = {"classname": clean(f"{run.set.agent}.{run.set.name}"), "name": clean(name)}
            test = SubElement(suite, "testcase", attributes, time=f"{seconds:.3f}")
            if failures:
                SubElement(test, "failure", message=clean(failures[0])).text = clean("\n".join(failures))
        suite.set("time", f"{sum(attempt.seconds for attempt in attempts):.3f}")
    for group in (root, *root):
        counts = {"tests": ".//testcase", "failures": ".//failure", "errors": ".//error"}
        group.attrib |= {name: str(len(group.findall(path))) for name, path in counts.items()}
    indent(root)
    return tostring(root, encoding="utf-8", xml_declaration=True)
