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
# An explanation may vary these, but a letter should not ask anyone to marry, or to have paid more.
NO_ADVICE = "Partner", "Dependents", "TotalCharges"


def tour(folder: Path) -> Iterator[str]:
    model, train, test, accuracy = trained()
    folder.mkdir(parents=True, exist_ok=True)
    yield f"Trained 100 trees on {len(train):,} customers of IBM's Telco churn data. Held-out accuracy: {accuracy:.1%}."
    customers = pd.concat([test, train], ignore_index=True)
    explainer = Explainer(model, customers, SCHEMA)
    number = (model.predict(test) == "Yes").nonzero()[0][1]  # The first has no advice that is plausible.
    row = customers.iloc[number]

    by_feature, by_entity = explainer.explain(row), explainer.explain(row, level="entity")
    yield f"== Will customer {number} leave? ==\n\n{by_feature}"
    formula = folder / "demo-reason.smt2"
    formula.write_text(explainer.encode(row, "smtlib", by_feature.abductive.features), encoding="utf-8")
    solver = z3.Solver()
    solver.from_file(str(formula))
    if (answer := solver.check()) != z3.unsat:
        raise XlogicError(f"z3 says {answer} of {formula}, so it disputes the reason")
    yield (
        f"Among the schema's entities, these suffice: {', '.join(by_entity.abductive.features or ())}.\n"
        f"Asked for a row with the reason's values and another class, the solver z3 answers {answer}: there is none."
    )

    notice = explainer.notice(row, immutable=NO_ADVICE)
    yield f"== Their letter, if that means no phone on credit ==\n\n{notice.text.rstrip()}"

    out = folder / "demo-audit"
    if (out / "manifest.json").exists():  # Like its other files, the demo's audit is made afresh.
        shutil.rmtree(out)
    audit = explainer.audit(customers[:SAMPLE], out=out)
    yield "\n".join([f"== An audit of {SAMPLE} customers ==", "", *(finding.headline for finding in audit.findings)])

    by_feature.diagram(by_entity).save(picture := folder / "demo-diagram.svg")
    notice.save(letter := folder / "demo-notice.html")
    skops.io.dump(model, model_file := folder / "demo-model.skops")
    customers.to_csv(data_file := folder / "demo-data.csv", index=False)
    shutil.copyfile(SCHEMA, schema_file := folder / "demo-schema.yaml")
    explain = ["xlogic", "explain", model_file, data_file, "--row", 0, "--schema", schema_file]
    yield (
        f"Open in a browser: {out / 'report.html'}, {letter}, {picture}\n"
        f"To explain another customer:\n  {shlex.join(map(str, explain))}"
    )
