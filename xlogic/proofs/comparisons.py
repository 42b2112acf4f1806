"""Claims about two models: that they agree, or that they differ throughout a box."""

from xlogic.model.network import Network
from xlogic.model.paired import Paired
from xlogic.problem.model_on_domain import ModelOnDomain
from xlogic.problem.two_models import NONE, TwoModels
from xlogic.proofs.bounds import WIDE
from xlogic.proofs.checker import Json
from xlogic.proofs.form import box_of
from xlogic.proofs.prover import Prover, Sought
from xlogic.proofs.refusal import refuse
from xlogic.proofs.rows import Claim, example_in
from xlogic.results.obligations import Agree, BoxImpliesClass
from xlogic.solvers import open_oracle


def agree(obligation: Agree, prover: Prover) -> Claim:
    model, _, point, but_for_ties, is_copy = obligation
    prover.require_checker("no formula states a comparison of two models; save a certificate instead")
    sought, paired = Sought("", model, model.space.open), _paired(model)
    row = prover.one(sought, model.any_class(), example_in(model, sought.box, prover) if point is None else point)
    claim = {"kind": "agree", "places": list(paired.places), "row": row, "refuted": point is not None, "proofs": None}
    if point is not None or is_copy:
        return model, claim

    if any(isinstance(member, Network) for member in paired.members):
        refuse("the checker cannot prove that a neural network agrees with another model")

    def differs(witness: Json) -> bool | None:
        first, second = paired.classes(model.point.read(witness)[None])[:, 0].tolist()
        return None if min(first, second) < 0 else first != second

    two, proofs = TwoModels(model), []
    for label in range(len(paired.places)):
        problem = two.differing(label, but_for_ties, differs)
        if but_for_ties and any(total.arguments for total in problem.sums):
            refuse("the checker cannot leave out the ties of an ensemble of whole models")
        each = zip(prover.none(sought, open_oracle(problem, WIDE)), two.cuts[label, but_for_ties], strict=True)
        proofs.append([proof | {"bonus": 0.0, "cuts": list(map(list, cuts))} for proof, cuts in each])
    return model, claim | {
        "matches": [None if tree == NONE else tree for tree in two.matches.tolist()],
        "proofs": proofs,
    }


def differ(obligation: BoxImpliesClass, prover: Prover) -> Claim:
    """A region of disagreement is a proof about each model by itself."""
    model, box, label, *_ = obligation
    sought, classes = Sought("", model, box), _paired(model).own_classes(label)
    proofs = [
        prover.none(sought, open_oracle(side.not_class(own))) for side, own in zip(model.sides, classes, strict=True)
    ]
    row = prover.one(sought, model.any_class(), example_in(model, box, prover))
    return model, {"kind": "differ", "box": box_of(model, box), "classes": list(classes), "row": row, "proofs": proofs}


def _paired(model: ModelOnDomain) -> Paired:
    assert isinstance(model.classifier, Paired)
    return model.classifier
