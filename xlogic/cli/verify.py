"""`xlogic verify`: a verdict on each claim in a file."""

import json
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from xlogic.cli.inputs import add_model_arguments, load
from xlogic.cli.options import KEY, add_command, output_group
from xlogic.cli.outcomes import FORMS, certify, exit_status
from xlogic.errors import Disagreement, QueryError, XlogicError

if TYPE_CHECKING:
    from xlogic.files.claims import Claim

PROOF_STARTS = (b'{"format":"xlogic certificate"', b"; Written by xlogic")


def register(commands: Any) -> None:
    parser = add_command(commands, "verify MODEL DATA CLAIMS", "whether each claim in a file holds", _verify)
    add_model_arguments(parser)
    add = parser.add_argument
    add("claims", metavar="CLAIMS", type=Path, help="a CSV, JSON or YAML file of claims, or a DMN table")
    add("--key", **KEY)
    add = output_group(parser).add_argument
    add("--certificates", type=Path, metavar="DIR", help="also save each verdict's certificate, as 1.json, 2.json, ...")
    add("--smtlib", type=Path, metavar="DIR", help="also save each claim for an SMT solver, as 1.smt2, 2.smt2, ...")
    add("--junit", type=Path, metavar="FILE", help="also save the verdicts as JUnit XML, for a CI server")


def _verify(args: Namespace) -> int:
    from xlogic import presentation
    from xlogic.cli.junit import recorded
    from xlogic.render.values import assumed, printable, shown

    def show(*lines: str) -> None:
        print(*map(printable, lines), "", sep="\n", file=args.stdout)

    counts: Counter[bool | None] = Counter()
    records = []
    assumptions: dict[str, None] = {}
    folders = {form: folder for form, folder in (("certificate", args.certificates), ("smtlib", args.smtlib)) if folder}
    for form, folder in folders.items():
        _require_only_proofs(folder, FORMS[form])
    for claim, row, verdict in recorded(_verdicts(args), args) if args.junit else _verdicts(args):
        is_judged = not isinstance(verdict, Disagreement)
        counts[verdict.holds if is_judged else None] += 1
        for form, folder in folders.items():
            folder.mkdir(parents=True, exist_ok=True)
            path = folder / f"{counts.total()}{FORMS[form]}"
            path.unlink(missing_ok=True)  # If this verdict has no proof, an earlier run's must not pass for it.
            if is_judged:
                certify(verdict, path, args.time_limit, form)
        if args.json:
            told = verdict.to_dict() if is_judged else {"holds": None, "problem": str(verdict)}
            records.append({"id": claim.name, "row": row, **told})
        elif is_judged:
            about = "" if row is None else f", row {row}, predicted {shown(verdict.prediction)}"
            show(f"Claim {claim.name}{about}", *presentation.told(verdict))
            assumptions |= dict.fromkeys(presentation.assumptions(verdict.subject))
        else:
            show(f"Claim {claim.name}, row {row}", f"Undecided: {verdict}.")
    for form, folder in folders.items():
        for path in _numbered(folder, FORMS[form]):
            if int(path.stem) > counts.total():  # An earlier run had more claims.
                path.unlink()
    totals = {"holds": counts[True], "refuted": counts[False], "undecided": counts[None]}
    if args.json:
        print(json.dumps({"verdicts": records, **totals}), file=args.stdout)
    else:
        print(*assumed(assumptions), "", sep="\n", file=args.stdout)
        print("Holds: {holds}. Refuted: {refuted}. Undecided: {undecided}.".format(**totals), file=args.stdout)
    return exit_status(counts)


def _numbered(folder: Path, suffix: str) -> list[Path]:
    return [path for path in folder.glob(f"*{suffix}") if path.stem.isdecimal()]


def _require_only_proofs(folder: Path, suffix: str) -> None:
    """Numbered files are replaced or removed, so each must be from an earlier run."""
    for path in _numbered(folder, suffix):
        if not path.is_file() or not path.read_bytes().startswith(PROOF_STARTS):
            raise XlogicError(f"{path} is not one of xlogic's proofs, but is named like one; give another folder")


def _verdicts(args: Namespace) -> Iterator[tuple["Claim", int | None, Any]]:
    from xlogic.audit.claims import RowFinder, verdict_on
    from xlogic.files.claims import read_claims

    claims = read_claims(args.claims)
    explainer, data = load(args)
    rows_of = RowFinder(data, args.key)
    for claim in claims:
        where = f"{args.claims}, claim {claim.name}"
        try:
            if not claim.rows:
                yield claim, None, verdict_on(claim, explainer, args.level)
            for row in rows_of(claim):
                where = f"{args.claims}, claim {claim.name}, row {row}"
                try:
                    yield claim, row, verdict_on(claim, explainer, args.level, data.iloc[[row]])
                except Disagreement as disagreement:
                    yield claim, row, disagreement
        except XlogicError as error:
            raise QueryError(f"{where}: {error}") from error
