"""The arguments that name a model, its data and a row, and the objects that they stand for."""

import gc
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from xlogic.cli.options import KEY, PLUGIN, SEVERAL, TABLE, TRUST_PICKLE, tables_named
from xlogic.errors import XlogicError

if TYPE_CHECKING:
    import pandas as pd

    from xlogic.explainer import Explainer
    from xlogic.files.columns import Expected
    from xlogic.importers.source import Source
    from xlogic.surrogate.opaque import Opaque


def add_model_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", type=Path, help="a model file, such as skops, ONNX or PMML, or an MLflow folder")
    add("data", metavar="DATA", type=Path, help="a CSV, TSV, xlsx, Parquet or JSON Lines file of raw rows")

    add = parser.add_argument_group("the model and its domain").add_argument
    add("--schema", metavar="FILE", help="the EER schema, with any constraints")
    add("--table", **TABLE)
    add("--reference", type=Path, metavar="FILE", help="the rows that set the domain (default: DATA)")
    add("--threshold", type=float, metavar="T", help="the probability or prediction at which the second class begins")
    add(
        "--bands", **SEVERAL, metavar="NAME[=LEAST]", help="classes by least score, as in: decline refer=580 accept=660"
    )
    add("--decisions", metavar="COLUMN", help="the decisions really made; a row on which the model differs is refused")
    shares: Any = {"nargs": "?", "const": "0.95", "metavar": "SHARE|FILE"}
    add(
        "--plausible",
        **shares,
        help="only rows like the data: a region that holds SHARE of them (0.95), or a saved one",
    )
    add("--save-plausible", type=Path, metavar="FILE", help="also save that region, as JSON")
    kinds: Any = {"nargs": "?", "const": "boosted", "choices": ["boosted", "tree"]}
    add("--surrogate", **kinds, help="fit a surrogate to a MODEL that is not supported, and explain that")
    add("--save-surrogate", type=Path, metavar="FILE", help="also save the surrogate, as a skops file")
    add("--trust-pickle", **TRUST_PICKLE)
    add("--plugin", **PLUGIN)

    add = parser.add_argument_group("solving").add_argument
    add("--level", default="feature", help="feature (default), attribute, entity, or a level of the schema")
    engines = "auto (default), search, sat, smt, or a solver by name, as in sat:glucose4 or smt:cvc5"
    add("--engine", default="auto", help=engines)
    add("--time-limit", type=float, default=10.0, metavar="SECONDS", help="for each answer (default: 10)")


def add_row_arguments(parser: ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("--row", required=True, metavar="N", help="the row's number, from 0; with --key, its key")
    parser.add_argument("--key", **KEY)


def load(args: Namespace, keep_bad_rows: bool = False) -> tuple["Explainer", "pd.DataFrame"]:
    return load_with_reader(args, keep_bad_rows)[:2]


def load_with_reader(
    args: Namespace, keep_bad_rows: bool = False
) -> tuple["Explainer", "pd.DataFrame", Callable[[Path], "pd.DataFrame"]]:
    """The explainer, the data, and a function that reads further tables for the same model."""
    if args.save_surrogate and not args.surrogate:
        raise XlogicError("--save-surrogate needs --surrogate")
    if args.save_plausible and args.plausible is None:
        raise XlogicError("--save-plausible needs --plausible")
    bands = args.bands and bands_named(args.bands)
    with _lasting():
        from xlogic.cli.overwriting import require_safe_outputs
        from xlogic.files.expecting import expected_by
        from xlogic.files.models import load_model
        from xlogic.files.strays import read_with_strays
        from xlogic.files.tables import read_table
        from xlogic.schema import Schema

        require_safe_outputs(args)
        schema = args.schema and Schema.load(args.schema)
        source, build = _opened(load_model(args.model, args.trust_pickle), args.threshold, bands, args.surrogate)
    expected, unnamed = expected_by(source, schema), source.names is None
    expected += _expected_by_others(args, schema, {column.name for column in expected})
    besides = [] if args.decisions is None else [args.decisions]
    read = partial(read_table, expected=expected, by_position=unnamed, besides=besides)
    if keep_bad_rows:
        data, sound = read_with_strays(args.data, expected, unnamed, besides)
    else:
        data = sound = read(args.data)
    reference, made = read(args.reference) if args.reference else sound, None
    if args.table and schema:
        from xlogic.files.related import with_iso_dates

        dated = partial(with_iso_dates, schema=schema, spared=[column.name for column in expected if column.required])
        data, sound, reference = map(dated, (data, sound, reference))
    if args.decisions is not None:
        from xlogic.binding.decisions import decision_column

        made = decision_column(args.decisions, data)
        reference = reference if made in reference else reference.assign(**{str(made): None})
    further = {"decisions": made, "plausible": _plausible(args.plausible), "tables": tables_named(args.table)}
    explainer = build(reference, schema, args.engine, args.time_limit, **further)
    if args.reference and (tables := explainer.core.binding.tables):
        tables.check(sound)
    if args.save_plausible and explainer.plausible:
        explainer.plausible.save(args.save_plausible)
    if args.save_surrogate:
        import skops.io

        skops.io.dump(explainer.model, args.save_surrogate)
    return explainer, data, read


def _expected_by_others(args: Namespace, schema: Any, known: set[str]) -> list["Expected"]:
    """The further columns of the models that this one is to be compared with. The one that OTHER names is kept."""
    from xlogic.files.claims import read_claims
    from xlogic.files.expecting import expected_by
    from xlogic.files.models import load_model

    claims = read_claims(args.claims) if getattr(args, "claims", None) else ()
    models = [claim.arguments["other"].model for claim in claims if "other" in claim.arguments]
    if getattr(args, "other", None):
        args.other_model = load_model(args.other, args.trust_pickle)
        models.append(args.other_model)
    every = (column for source in filter(None, map(_named_source, models)) for column in expected_by(source, schema))
    return list({column.name: column for column in every if column.name not in known}.values())


def _named_source(model: Any) -> "Source | None":
    """Only its columns are wanted, so any threshold will do for a regressor. The comparison reports what is wrong."""
    from xlogic.importers.source import Source

    for threshold in None, 1.0, 0.5:
        with suppress(XlogicError):
            return source if (source := Source(model, threshold)).names else None
    return None


@contextmanager
def _lasting() -> Iterator[None]:
    """Keep the garbage collector away from what is loaded here, since all of it stays until the command ends."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _plausible(word: str | None) -> float | Path | None:
    """A share, which may be written as 0.95, 0,95 or 95%, or else the path of a saved region."""
    if word is None:
        return None
    try:
        return round(float(word.removesuffix("%").replace(",", ".")) / (100 if word.endswith("%") else 1), 12)
    except ValueError:
        return Path(word)


def bands_named(words: list[str]) -> dict[str, float | None]:
    bands: dict[str, float | None] = {}
    for word in words:
        name, least = word.rsplit("=", 1) if "=" in word else (word, None)
        if name in bands or not name:
            raise XlogicError(f"--bands needs a name of its own for each band, but was given {word!r}")
        try:
            bands[name] = None if least is None else float(least)
        except ValueError:
            raise XlogicError(f"--bands {word}: {least!r} is not a number; write a band as in refer=580") from None
    if len(bands) < 2 or list(bands.values()).count(None) != 1:
        raise XlogicError(
            "--bands takes the lowest band's name and then the others, as in: decline refer=580 accept=660"
        )
    return bands


def _opened(
    model: Any, threshold: float | None, bands: dict[str, float | None] | None, surrogate: str | None
) -> tuple["Source | Opaque", Callable[..., "Explainer"]]:
    if surrogate:
        from xlogic.surrogate.opaque import Opaque
        from xlogic.surrogate.surrogate import Surrogate

        return Opaque(model, threshold, bands), partial(
            Surrogate, model, threshold=threshold, bands=bands, kind=surrogate
        )
    from xlogic.explainer import Explainer
    from xlogic.importers.source import Source

    return (source := Source(model, threshold, bands)), partial(Explainer, source)


def load_row(args: Namespace) -> tuple["Explainer", "pd.DataFrame"]:
    explainer, data = load(args)
    from xlogic.files.tables import pick_row  # `load` imported it faster, with the garbage collector off.

    return explainer, data.iloc[[pick_row(data, args.row, args.key)]]
