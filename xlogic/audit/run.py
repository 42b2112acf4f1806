"""An audit from start to end: check what is asked, solve what the folder lacks, and write it up."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

import pandas as pd
from tqdm import tqdm

from xlogic.arrays import Ints
from xlogic.audit import plan as planning
from xlogic.audit.claims import RowFinder
from xlogic.audit.evidence import Evidence
from xlogic.audit.folder import (
    NOTICES,
    REGION,
    REPORT,
    RESULTS,
    SHEET,
    VERDICTS,
    Journal,
    claimed,
    records_in,
    replacing,
    write_manifest,
)
from xlogic.audit.manifest import manifest_of, mapping_in, now
from xlogic.audit.notices import remove_notices, templates_from, write_notices
from xlogic.audit.result import Audit
from xlogic.audit.solver import Outcome, Record, Solver
from xlogic.audit.tally import Tally
from xlogic.audit.workers import Crew
from xlogic.binding.binding import Binding
from xlogic.binding.layout import as_table
from xlogic.binding.plausible.saved import content_of, saved_form
from xlogic.binding.records import require_records
from xlogic.claims.groups import column_named
from xlogic.errors import DataError, QueryError, XlogicError
from xlogic.files.claims import read_claims
from xlogic.model.features import require_columns
from xlogic.processes import worker_count
from xlogic.queries.context import listed
from xlogic.render.values import as_json

FIRST_SECONDS = 1.0  # A job that is done by then is not worth starting workers for.


def audit(explainer: planning.Auditable, asked: SimpleNamespace) -> Audit:
    """`asked` holds the arguments of `Explainer.audit`, which documents them."""
    binding, rows, out, level, key = explainer.core.binding, asked.rows, asked.out, asked.level, asked.key
    table = as_table(rows, binding.layout.columns, binding.source)
    inputs, workers = _inputs(table, binding), worker_count(asked.n_jobs)
    if asked.certificates and out is None:
        raise QueryError("certificates need a folder to be saved in; give out")
    key_column = None if key is None else column_named(table, key, "key")
    protected_sets = planning.protected_sets(binding, asked.protected)
    protected = {name for names in protected_sets.values() for name in names}
    claims = read_claims(asked.claims) if asked.claims else ()
    queries = planning.chosen_queries(asked.queries)
    if asked.notice and "notice" not in queries:
        raise QueryError("options for notices are given, but notice is not among the queries; add it")
    plan = planning.Plan(
        queries,
        level,
        planning.chosen_levels(binding.mapping, level, asked.score_levels),
        explainer.core.seconds(asked.time_limit),
        planning.checked_request(binding, level, asked.counterfactual or {}, protected),
        protected_sets,
        tuple(planning.placed(claims, explainer, level, RowFinder(table, key))),
        bool(asked.certificates),
        planning.recorded_decisions(explainer.core, rows, table, asked.decisions),
        planning.checked_notice(binding, level, asked.notice or {}, protected) if "notice" in queries else None,
    )
    located = _with_locators(inputs, table, binding) if plan.over_records else inputs
    held = {*binding.layout.names} - binding.layout.unread | {*map(str, table.columns)}
    default = [name for name in plan.protected if name in held]
    groups = _group_columns(table, binding, default if asked.by is None else listed(asked.by))
    wanted, labels = manifest_of(explainer, plan, located), {"key": key_column, "by": list(groups)}
    labels |= {"sources": _sources(asked), "is_reference": _is_reference(inputs, binding)}
    mapping_in(wanted | labels, "the schema")  # An audit that could not be opened is refused before it is solved.
    scratch = TemporaryDirectory(prefix="xlogic-") if out is None else None
    folder = Path(scratch.name if scratch else out or "")

    with claimed(folder, wanted) as manifest:
        solver, results = Solver(explainer, plan), Journal(folder / RESULTS, "row", len(table))
        if region := explainer.core.binding.model.domain.region:
            with replacing(folder / REGION) as file:
                file.write(content_of(saved_form(region)))
        try:
            _judge_the_model(solver, Evidence(explainer.core, inputs, plan.time_limit), folder)
            _solve(Crew(solver, located), results, workers, asked)
            results.put_in_order(_labeller(table, key_column, groups, _broken_claims(folder)))
            ended = {"verdicts": wanted["verdicts"], "finished": manifest["finished"] or now()}
            write_manifest(folder, as_json(manifest | labels | ended))
            result = Audit(folder, table.copy(), scratch)
            if out is not None:
                result.to_csv(folder / SHEET)
                result.to_html(folder / REPORT)
            if out is not None and plan.notice:
                remove_notices(folder / NOTICES)
                write_notices(Tally(folder), folder / NOTICES, templates_from((), ()))
        except XlogicError as error:
            if out is None:
                raise
            raise XlogicError(f"{error}. What is solved is kept in {folder}: run the same again to go on") from error
    return result


def _inputs(table: pd.DataFrame, binding: Binding) -> pd.DataFrame:
    """The columns that the model reads, or that its formulas do."""
    if not len(table):
        raise DataError("there are no rows to audit")
    labels, layout = list(map(str, table.columns)), binding.layout
    read = [feature for feature in layout.features if not feature.unread]
    needed = [feature.name for feature in read]
    if not set(needed) <= set(labels):
        wanted = {column for feature in read for column in feature.dummies or [feature.name]}
        needed = [name for name in (*map(str, layout.columns), *layout.beside) if name in wanted]
    needed += [column.name for column in layout.derived if column.name in labels]  # Each row must obey its formulas.
    require_columns(needed, labels)
    return table.iloc[:, [labels.index(name) for name in needed]]


def _with_locators(inputs: pd.DataFrame, table: pd.DataFrame, binding: Binding) -> pd.DataFrame:
    """The same with the columns that lead to each row's records."""
    return inputs.assign(**{name: cells.array for name, cells in require_records(binding).locators(table).items()})


def _sources(asked: SimpleNamespace) -> dict[str, str]:
    if not isinstance(asked.sources, Mapping | None):
        raise QueryError('sources must be a dict of names, as in {"Model": "scorecard 3.1", "Rows": "march.csv"}')
    named = {str(what): str(name) for what, name in (asked.sources or {}).items()}
    return named | ({"Claims": Path(asked.claims).name} if asked.claims and "Claims" not in named else {})


def _is_reference(inputs: pd.DataFrame, binding: Binding) -> bool:
    """Whether the audited rows are the reference data, so that a position means the same row in both."""
    reference = binding.reference.table
    if len(reference) != len(inputs) or not set(inputs) <= set(reference):
        return False
    return bool(inputs.equals(reference[inputs.columns].set_axis(inputs.index)))


def _group_columns(table: pd.DataFrame, binding: Binding, names: list[str]) -> dict[str, pd.Series | None]:
    """None for a feature that the model reads, whose value each record holds already."""
    read = [name for name in binding.layout.names if name not in binding.layout.unread]
    known = [*read, *(label for label in table.columns if str(label) not in read)]
    names = [name for name in names if name != "prediction" or name in known]  # Every report groups by that.
    labels = [column_named(pd.DataFrame(columns=known), name, "by") for name in names]
    return {str(label): None if label in read else table[label] for label in labels}


def _broken_claims(folder: Path) -> dict[int, list[Record]]:
    """By row, the claims about the whole model that it refutes."""
    broken = defaultdict(list)
    for verdict in records_in(folder / VERDICTS, "position", None):
        for row in verdict.get("evidence", {}).get("rows", ()) if verdict["type"] == "claim" else ():
            broken[row].append({"number": verdict["number"], "id": verdict["id"]})
    return broken


def _labeller(
    table: pd.DataFrame, key: Any, groups: Mapping[str, pd.Series | None], broken: Mapping[int, list[Record]]
) -> Callable[[Record], Record]:
    """Keys and groups change no answer, so they are added last, and a finished audit can be given others."""
    keys = table.index if key is None else table[key].array
    has_keys = key is not None or not table.index.equals(pd.RangeIndex(len(table)))
    columns = {name: column.array for name, column in groups.items() if column is not None}

    def labelled(record: Record) -> Record:
        row = record["row"]
        own = {name: _label(column[row]) for name, column in columns.items()}
        breaks = {"breaks": broken[row]} if row in broken else {}
        return record | {"key": _label(keys[row]) if has_keys else None, "groups": own} | breaks

    return labelled


def _label(cell: Any) -> Any:
    return cell.strip() if isinstance(cell, str) else as_json(cell)


def _judge_the_model(solver: Solver, evidence: Evidence, folder: Path) -> None:
    questions = list(solver.plan.about_the_model())
    verdicts = Journal(folder / VERDICTS, "position", len(questions))
    for position in verdicts.pending.tolist():
        verdicts.add([solver.about_the_model(evidence, position, *questions[position])])
    verdicts.put_in_order()


def _solve(crew: Crew, results: Journal, workers: int, asked: SimpleNamespace) -> None:
    total, left = len(results.offsets), len(results.pending)
    if not left:
        return
    with ExitStack() as stack:
        hidden = None if asked.progress is None else not asked.progress
        bar = stack.enter_context(tqdm(total=total, initial=total - left, unit="row", smoothing=0.02, disable=hidden))

        def store(batches: Iterator[list[Outcome]]) -> None:
            with closing(batches):  # type: ignore[type-var]
                for outcomes in batches:
                    results.add(outcomes)
                    bar.update(len(outcomes))

        workers = min(workers, left)
        solving: Callable[[Ints], Iterator[list[Outcome]]] = crew.here
        if asked.scheduler is not None:
            solving = stack.enter_context(crew.cluster(asked.scheduler))
        elif workers > 1:
            solving = partial(crew.in_processes, workers=workers)
            if asked.n_jobs is None:
                store(crew.here(results.pending, FIRST_SECONDS))
        while len(pending := results.pending):
            store(solving(pending))
