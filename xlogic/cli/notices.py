"""`xlogic notice` and `xlogic notices`: the letter for one row, and for every declined row of a file."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from xlogic.cli.inputs import add_model_arguments, add_row_arguments, load, load_row
from xlogic.cli.options import ANY_FEATURES, COST, DECLINED, FEATURES, KEY, add_command, output_group
from xlogic.cli.outcomes import UNDECIDED
from xlogic.cli.queries import LIMITS, WEIGHTS, limits_of, options_of
from xlogic.errors import DataError

OPTIONS = "declined target reasons advice max_changes immutable protected cost weights margin"


def register(commands: Any) -> None:
    summary = "a letter with the decision, its principal reasons and advice"
    parser = add_command(commands, "notice MODEL DATA --row N", summary, _notice)
    add_row_arguments(parser)
    add = _add_options(parser).add_argument
    add("--out", dest="letter", type=Path, metavar="FILE", help="also save the letter alone: .txt or .html")
    add("--template", type=Path, metavar="FILE", help="your own Jinja template: .txt or .html")

    parser = add_command(commands, "notices MODEL DATA --out DIR", "a letter for every declined row", _notices)
    add_model_arguments(parser)
    parser.add_argument("--key", **KEY)
    parser.add_argument("--jobs", type=int, metavar="N", help="the number of workers (default: one for each core)")
    add = _add_options(parser).add_argument
    add("--out", type=Path, required=True, metavar="DIR", help="a new folder for the letters and their index")
    templates = "your own Jinja template, .txt or .html; give it twice for both"
    add("--template", dest="templates", action="append", type=Path, metavar="FILE", help=templates)
    add("--no-progress", dest="progress", action="store_false", default=None, help="show no progress bar")


def _add_options(parser: ArgumentParser) -> Any:
    """Returns the group of options for output."""
    add = parser.add_argument_group("the letter").add_argument
    add("--declined", **DECLINED)
    add("--target", metavar="CLASS", help="the class that advice leads to, if more than one is not declined")
    add("--reasons", type=int, metavar="N", help="give at most N principal reasons (default: 4)")
    add("--advice", type=int, metavar="N", help="give at most N pieces of advice (default: 3)")
    add("--max-changes", type=int, metavar="N", help="in each piece (default: 3)")
    fixed = "what a person cannot change, besides the schema's; advice needs one of the two, if only with no names"
    add("--immutable", **ANY_FEATURES, help=fixed)
    add("--protected", **FEATURES, help="advice changes none, and a letter with one as a reason is marked for review")
    add("--limits", **LIMITS)
    add("--cost", choices=COST["choices"], help="of advice, as for a counterfactual (default: quantile)")
    add("--weights", **WEIGHTS, help="what a feature's cost is multiplied by")
    add("--margin", type=float, metavar="M", help="each new number may be off by M times its range (default: 0.01)")
    add("--no-plausible-advice", action="store_true", help="also give advice that does not look like the data")
    return output_group(parser)


def _options(args: Namespace) -> dict[str, Any]:
    return options_of(args, OPTIONS.split()) | {"limits": limits_of(args), "plausible": not args.no_plausible_advice}


def _notice(args: Namespace) -> int:
    from xlogic.presentation.letters import Template, form_of

    template = Template(args.template, args.letter and form_of(args.letter))
    explainer, row = load_row(args)
    from xlogic.presentation.notices import contents, with_notes

    notice = explainer.notice(row, **_options(args))
    extras = row.astype(object).iloc[0], args.row if args.key else None
    letter = template.filled(contents(notice), *extras)
    # A page that is saved is of no use in a terminal as well.
    shown = notice.text if args.letter and template.form == "html" else letter
    printed = json.dumps(notice.to_dict() | {template.form: letter}) if args.json else with_notes(notice, shown)
    print(printed, file=args.stdout)
    if args.letter:
        notice.save(args.letter, args.template, *extras)
    return 0


def _notices(args: Namespace) -> int:
    from xlogic.audit.notices import INDEX, REVIEW, make_folder, require_empty, templates_from

    require_empty(args.out)
    explainer, data = load(args, keep_bad_rows=True)
    templates_from(args.templates or (), data.columns)
    make_folder(args.out)  # If it cannot be made, that shows before the rows are solved.
    options = _options(args)
    settings = {"level": options.pop("level"), "key": args.key, "progress": args.progress}
    audit = explainer.audit(data, args.jobs, queries="notice", notice=options, protected=(), **settings)
    counts = audit.save_notices(args.out, args.templates or ())
    lines = [
        f"Rows: {len(data):,}. Letters that are ready, in {args.out}: {counts['ready']:,}.",
        f"Letters to review first, in {args.out / REVIEW}: {counts[REVIEW]:,}.",
        f"Rows that failed, and may be owed a letter: {counts['failed']:,}.",
        f"{args.out / INDEX} lists them, with the causes.",
    ]
    print(json.dumps({"rows": len(data), **counts}) if args.json else "\n".join(lines), file=args.stdout)
    if counts["failed"] and not (counts["ready"] or counts[REVIEW]):
        problem = next(record["problem"] for record in audit.records() if "prediction" not in record)
        raise DataError(f"no letter could be written; the first row that failed: {problem}")
    return UNDECIDED if counts["failed"] else 0
