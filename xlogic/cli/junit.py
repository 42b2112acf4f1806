"""Verdicts as JUnit XML, which CI servers show as tests. A refuted claim is a failure, an undecided one an error."""

from argparse import Namespace
from collections.abc import Iterable, Iterator
from time import monotonic
from typing import Any
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from xlogic.cli.overwriting import require_safe_outputs
from xlogic.errors import Disagreement, XlogicError
from xlogic.files.claims import Claim
from xlogic.render.values import printable

Judged = tuple[Claim, int | None, Any]  # A claim, the row that it is about, and the verdict.
MARKS = {False: "failure", None: "error"}  # Undecided is not "skipped", which a CI server would let pass.


def recorded(verdicts: Iterable[Judged], args: Namespace) -> Iterator[Judged]:
    """Pass verdicts on, and then write them to `args.junit`. A run that stops early is written as an error.

    Until then the file is absent, so that an earlier run's cannot pass for this one's.
    """
    require_safe_outputs(args)
    args.junit.unlink(missing_ok=True)
    suite, start = Element("testsuite", name=printable(f"xlogic verify {args.model.name}")), monotonic()

    def add(name: str, holds: bool | None, text: str) -> None:
        names = {
            "classname": printable(args.claims.stem),
            "name": printable(name),
            "time": f"{monotonic() - start:.3f}",
        }
        lines, case = list(map(printable, text.splitlines())), SubElement(suite, "testcase", names)
        headline = next((line for line in lines if line and not line.startswith("Prediction:")), "")
        evidence = SubElement(case, "system-out") if holds else SubElement(case, MARKS[holds], message=headline)
        evidence.text = "\n".join(lines)

    try:
        for claim, row, verdict in verdicts:
            name = f"claim {claim.name}{'' if row is None else f', row {row}'}"
            add(name, None if isinstance(verdict, Disagreement) else verdict.holds, str(verdict))
            yield claim, row, verdict
            start = monotonic()
    except (XlogicError, OSError) as error:
        add("the run", None, str(error))
        _write(suite, args)
        raise
    _write(suite, args)


def _write(suite: Element, args: Namespace) -> None:
    counts = {f"{mark}s": len(suite.findall(f"testcase/{mark}")) for mark in MARKS.values()} | {"tests": len(suite)}
    suite.attrib |= {name: str(count) for name, count in counts.items()}
    suite.set("time", f"{sum(float(case.attrib['time']) for case in suite):.3f}")
    (root := Element("testsuites", suite.attrib)).append(suite)
    indent(root)
    ElementTree(root).write(args.junit, encoding="utf-8", xml_declaration=True)
