"""What the demonstration does and says, a paragraph at a time."""

import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import skops.io
import z3

from xlogic.demo.telco import SCHEMA, trained
from xlogic.errors import XlogicError
from xlogic.explainer import Explainer

SAMPLE = 20  # Customers in the audit.


def tour(folder: Path) -> Iterator[str]:
    model, train, test, accuracy = trained()
    folder.mkdir(parents=True, exist_ok=True)
    yield (
        f"Trained a Pipeline (imputer, one-hot, scaler, 100 trees of depth 6) on {len(train):,} customers of "
        f"IBM's Telco churn data.\nIts accuracy on the other {len(test):,} is {accuracy:.1%}."
    )
    customers = pd.concat([test, train], ignore_index=True)
    explainer = Explainer(model, customers, SCHEMA)
    number = model.predict(test).tolist().index("Yes")
    row = customers.iloc[number]
    yield f"== Customer {number}: will they churn? ==\n\n{row.to_string()}"

    by_feature, by_entity = explainer.explain(row), explainer.explain(row, level="entity")
    yield f"== By feature ==\n\n{by_feature}"

    formula = folder / "demo-reason.smt2"
    formula.write_text(explainer.encode(row, "smtlib", by_feature.abductive.features), encoding="utf-8")
    solver = z3.Solver()
    solver.from_file(str(formula))
    if (answer := solver.check()) != z3.unsat:
        raise XlogicError(f"z3 says {answer} of {formula}, so it disputes the reason")
    yield (
        f"== A second opinion ==\n\n{formula} asks for a row that has the reason's values and another class.\n"
        f"The SMT solver z3 {z3.get_version_string()} reads it and answers {answer}, so there is none."
    )

    by_feature.diagram(by_entity).save(picture := folder / "demo-diagram.svg")
    yield f"The explanation is drawn on the EER diagram in {picture}."

    model_file, data_file, schema_file = (
        folder / f"demo-{name}" for name in ("model.skops", "data.csv", "schema.yaml")
    )
    skops.io.dump(model, model_file)
    customers.to_csv(data_file, index=False)
    schema_file.write_bytes(SCHEMA.read_bytes())
    explain = ["xlogic", "explain", model_file, data_file, "--row", 0, "--schema", schema_file]
    everyone = ["xlogic", "audit", model_file, data_file, "--schema", schema_file, "--out", folder / "full-audit"]
    yield f"To explain another customer:\n  {shlex.join(map(str, explain))}"
    yield f"To audit all {len(customers):,}:\n  {shlex.join(map(str, everyone))}"

    yield f"== An audit of the first {SAMPLE} customers =="
    out = folder / "demo-audit"
    if (out / "manifest.json").exists():  # Like its other files, the demo's audit is made afresh.
        shutil.rmtree(out)
    audit = explainer.audit(customers[:SAMPLE], out=out)
    yield "\n".join(finding.headline for finding in audit.findings)
    yield f"Open the report in a browser: {out / 'report.html'}"
