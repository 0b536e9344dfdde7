"""A report as JUnit XML: one test for each case, in one suite for each target."""

import re
from xml.etree.ElementTree import Element, SubElement, tostring

from regress_action.model.verdicts import FAILING, CaseVerdict, Report
from regress_action.report.words import Row

_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_NOT_JUDGED = ("skipped", "still-broken", "removed")


def render(report: Report) -> str:
    top = Element("testsuites", name="regress")
    suites: dict[str, Element] = {}
    for case in report.cases:
        if case.target not in suites:
            suites[case.target] = SubElement(top, "testsuite", name=case.target)
        test = SubElement(suites[case.target], "testcase", name=case.id, classname=case.target)
        if case.verdict in FAILING:
            failure = SubElement(test, "failure", type=case.verdict, message=_message(case))
            failure.text = f"{case.failure.command}\n{case.failure.excerpt}" if case.failure else ""
        elif case.verdict in _NOT_JUDGED:
            SubElement(test, "skipped", message=f"{case.verdict}: {_message(case) or case.skip_reason}")
    if report.missing:
        suite = SubElement(top, "testsuite", name="jobs")
        for job in report.missing:
            SubElement(SubElement(suite, "testcase", name=job, classname="jobs"), "error", message=job)
    for element in (top, *top):
        for name, tag in (
            ("tests", "testcase"),
            ("failures", "failure"),
            ("errors", "error"),
            ("skipped", "skipped"),
        ):
            element.set(name, str(sum(1 for _ in element.iter(tag))))
    return (
        '<?xml version="1.0" encoding="utf-8"?>\n'
        + _NOT_XML.sub("", tostring(top, encoding="unicode"))
        + "\n"
    )


def _message(case: CaseVerdict) -> str:
    if case.failure:
        return case.failure.message
    rows = (
        Row(case, metric).cells[2:] for metric in case.metrics if metric.gate and metric.verdict in FAILING
    )
    return "; ".join(f"{name}: {base} → {head} {change}".strip() for name, base, head, change in rows)
