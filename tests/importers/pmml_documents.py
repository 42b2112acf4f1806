"""Small PMML documents for tests: written by hand, or drawn at random."""

from itertools import count, product

import numpy as np
import pandas as pd

LEVELS = ["red", "green", "blue"]
CUTS = [-1, 0, 0.1, 1, 2.5]


def tag(_tag, *children, **attributes):
    written = "".join(f' {name}="{value}"' for name, value in attributes.items() if value is not None)
    return f"<{_tag}{written}>{''.join(children)}</{_tag}>"


def values(*levels, **attributes):
    return "".join(tag("Value", value=level, **attributes) for level in levels)


def field(name, kind="double", *children, optype=None):
    optype = optype or ("categorical" if kind in ("string", "boolean") else "continuous")
    return tag("DataField", *children, name=name, dataType=kind, optype=optype)


FIELDS = {"x": field("x"), "z": field("z", "float"), "c": field("c", "string", values(*LEVELS))}


def document(model, *derived, classes=("no", "yes"), version="4.4", **fields):
    target = field("y", "string", values(*classes)) if classes else field("y")
    dictionary = tag("DataDictionary", *(FIELDS | fields).values(), target)
    namespace = f"http://www.dmg.org/PMML-{version.replace('.', '_')}"
    parts = tag("Header"), dictionary, tag("TransformationDictionary", *derived), model
    return tag("PMML", *parts, version=version, xmlns=namespace)


def model(kind, *children, scores=False, active=("x", "z", "c"), treatments=None, target="y", **attributes):
    fields = [tag("MiningField", name=name, **(treatments or {}).get(name, {})) for name in active]
    schema = tag("MiningSchema", *fields, tag("MiningField", name=target, usageType="target") if target else "")
    return tag(kind, schema, *children, functionName="regression" if scores else "classification", **attributes)


def ask(name, operator, value=None):
    return tag("SimplePredicate", field=name, operator=operator, value=value)


def compound(operator, *parts):
    return tag("CompoundPredicate", *parts, booleanOperator=operator)


def node(predicate, score, *children, counts=None, **attributes):
    parts = [tag("ScoreDistribution", value=label, recordCount=n) for label, n in (counts or {}).items()]
    total = sum(counts.values()) if counts else None
    return tag("Node", predicate, *parts, *children, score=score, recordCount=total, **attributes)


def table(intercept=0, label=None, *others, **coefficients):
    terms = (tag("NumericPredictor", name=name, coefficient=one) for name, one in coefficients.items())
    return tag("RegressionTable", *terms, *others, intercept=intercept, targetCategory=label)


def ref(name, **attributes):
    return tag("FieldRef", field=name, **attributes)


def apply(function, *arguments, **attributes):
    parts = (one if isinstance(one, str) else tag("Constant", str(one), dataType="double") for one in arguments)
    return tag("Apply", *parts, function=function, **attributes)


def derived(name, expression, kind="double"):
    optype = "categorical" if kind == "string" else "continuous"
    return tag("DerivedField", expression, name=name, dataType=kind, optype=optype)


def segments(method, *models, predicates=(), weights=(), **attributes):
    parts = (
        tag("Segment", [*predicates, *["<True/>"] * len(models)][k], one, id=k, weight=weights[k] if weights else None)
        for k, one in enumerate(models)
    )
    return tag("Segmentation", *parts, multipleModelMethod=method, **attributes)


def output(name, feature="predictedValue", *expression, kind="double", **attributes):
    return tag("Output", tag("OutputField", *expression, name=name, feature=feature, dataType=kind, **attributes))


def interval(closure, left=None, right=None):
    return tag("Interval", closure=closure, leftMargin=left, rightMargin=right)


def mapping(rows, *names, **attributes):
    pairs = (tag("FieldColumnPair", field=name, column=name) for name in names)
    cells = (tag("row", *map(tag, (*names, "out"), map(str, row))) for row in rows)
    return tag("MapValues", *pairs, tag("InlineTable", *cells), outputColumn="out", dataType="double", **attributes)


def norm(*points, **attributes):
    return tag("NormContinuous", *(tag("LinearNorm", orig=a, norm=b) for a, b in points), field="x", **attributes)


X = ref("x")
BINS = [
    tag("DiscretizeBin", interval("closedOpen", -1, 0.1), binValue=2),
    tag("DiscretizeBin", interval("openClosed", 1), binValue=-1),
]
# Each transformation, and its values by the standard at x = -2, 0, 0.5, 3 and missing. Beside them c is "red".
NAN = np.nan
TRANSFORMATIONS = {
    "scaled": (apply("/", apply("-", X, 1), -4), [0.75, 0.25, 0.125, -0.5, NAN]),
    "replaced": (ref("x", mapMissingTo=7), [-2, 0, 0.5, 3, 7]),
    "interpolated": (norm((-1, 0), (1, 1), (2, 0)), [-0.5, 0.5, 0.75, -1, NAN]),
    "held": (norm((-1, 0), (1, 1), outliers="asExtremeValues", mapMissingTo=0.3), [0, 0.5, 0.75, 1, 0.3]),
    "binned": (tag("Discretize", *BINS, field="x", defaultValue=0.5, mapMissingTo=9), [0.5, 2, 0.5, -1, 9]),
    "logarithm": (apply("ln", X), [NAN, NAN, np.log(0.5), np.log(3), NAN]),
    "lenient": (apply("sqrt", X, invalidValueTreatment="asMissing", defaultValue=-1), [-1, 0, 0.5**0.5, 3**0.5, -1]),
    "square": (apply("*", X, X), [4, 0, 0.25, 9, NAN]),
    "cube": (apply("pow", X, 3), [-8, 0, 0.125, 27, NAN]),
    "inverse": (apply("/", 1, X), [-0.5, NAN, 2, 1 / 3, NAN]),
    "power": (apply("pow", 0.5, X), [4, 1, 0.5**0.5, 0.125, NAN]),
    "absolute": (apply("abs", apply("-", 0.5, X), mapMissingTo=1), [2.5, 0.5, 0, 2.5, 1]),
    "clipped": (apply("min", apply("max", X, -1), 1), [-1, 0, 0.5, 1, -1]),
    "branched": (apply("if", apply("lessThan", 0, X), apply("ln", X), X), [-2, 0, np.log(0.5), np.log(3), NAN]),
    "flagged": (apply("if", apply("isMissing", X), 1, 0), [0, 0, 0, 0, 1]),
    "rounded": (apply("floor", X), [-2, 0, 0, 3, NAN]),
    "dummy": (tag("NormDiscrete", field="c", value="red", mapMissingTo=0), [1] * 5),
    "mapped": (mapping([("red", 2), ("blue", -1)], "c", defaultValue=0.1), [2] * 5),
    "mapped pair": (mapping([("red", 0, 2), ("red", 3, 1)], "c", "x", defaultValue=0), [0, 2, 0, 1, NAN]),
}  # fmt: skip


def grid(gaps=True):
    """Rows on, just below and just above each cut, in double and in single precision."""
    cuts = np.array(CUTS, float)
    single = cuts.astype(np.float32)
    xs = [*cuts, *np.nextafter(cuts, 9), *np.nextafter(cuts, -9), -2, 0.5, 3]
    zs = [*cuts, *np.nextafter(single, np.float32(9)).tolist(), 0.1000000001, -2]
    extra = [np.nan] * gaps
    return pd.DataFrame(product(xs + extra, zs + extra, LEVELS + extra), columns=["x", "z", "c"])


class Drawn:
    """Random models over the fields x, z and c."""

    def __init__(self, seed, classes=("no", "yes")):
        self.random, self.classes, self.ids = np.random.default_rng(seed), classes, count()

    def pick(self, options):
        return options[self.random.integers(len(options))]

    def number(self):
        return round(self.random.normal(), 2)

    def predicate(self, depth=1):
        if depth and self.random.random() < 0.35:
            parts = [self.predicate(depth - 1) for _ in range(self.pick([2, 3]))]
            return compound(self.pick(["and", "or", "xor", "surrogate"]), *parts)
        if self.random.random() < 0.1:
            return ask(self.pick("xzc"), self.pick(["isMissing", "isNotMissing"]))
        if self.random.random() < 0.3:
            levels = tag("Array", " ".join(LEVELS[: self.pick([1, 2])]), type="string")
            return tag("SimpleSetPredicate", levels, field="c", booleanOperator=self.pick(["isIn", "isNotIn"]))
        operators = ["lessThan", "lessOrEqual", "greaterThan", "greaterOrEqual", "equal", "notEqual"]
        return ask(self.pick("xz"), self.pick(operators), self.pick(CUTS))

    def node(self, predicate, depth, scores, whole):
        own = next(self.ids)
        counts = None if scores else {label: int(self.random.integers(1, 1000)) for label in self.classes}
        predicates = [self.predicate() for _ in range(self.pick([1, 2]) if depth else 0)] + ["<True/>"] * (
            whole and depth > 0
        )
        children = [self.node(one, depth - 1, scores, whole) for one in predicates]
        score = self.number() if scores else max(counts, key=counts.get)
        return node(predicate, score, *children, counts=counts, id=own, defaultChild=own + 1 if children else None)

    def tree(self, *parts, strategy="defaultChild", last=True, whole=False, depth=2, scores=False, **attributes):
        ending = "returnLastPrediction" if last else None
        root = self.node("<True/>", depth, scores, whole)
        options = {"missingValueStrategy": strategy, "noTrueChildStrategy": ending} | attributes
        return model("TreeModel", *parts, root, scores=scores, **options)

    def ensemble(self, method, *parts, scores=False, gated=False, **attributes):
        trees = [self.tree(scores=scores, **attributes) for _ in range(4)]
        predicates = [self.predicate(0) for _ in range(3 * gated)]
        whole = segments(method, *trees, predicates=predicates, weights=[0.3, 1, 2, 0.75])
        return model("MiningModel", *parts, whole, scores=scores, **attributes)

    def boosted(self, **attributes):
        """As JPMML writes a booster."""
        names = self.classes[1:] if len(self.classes) == 2 else self.classes
        shift = tag("Targets", tag("Target", rescaleConstant=0.1))
        sums = [self.ensemble("sum", output(name), shift, scores=True, target=None, **attributes) for name in names]
        tables = [table(0, name, **{name: 1}) for name in names] + [table(0, self.classes[0])] * (len(names) == 1)
        method = "logit" if len(names) == 1 else "softmax"
        last = model("RegressionModel", *tables, active=names, normalizationMethod=method, **attributes)
        return model("MiningModel", segments("modelChain", *sums, last, missingPredictionTreatment="returnMissing"))

    def table(self, label):
        levels = (tag("CategoricalPredictor", name="c", value=one, coefficient=self.number()) for one in LEVELS[1:])
        return table(self.number(), label, *levels, x=self.number(), z=self.number())

    def regression(self, method):
        tables = [self.table(label) for label in self.classes[:0:-1]] + [table(0, self.classes[0])]
        return model("RegressionModel", *tables, normalizationMethod=method)

    def general_regression(self, **attributes):
        cells = {"px": [("x", 1)], "pc": [("c", "red")], "pz": [("z", 1)]}
        betas = (
            tag("PCell", parameterName=name, beta=self.number(), targetCategory=label)
            for label, name in product(self.classes[1:], ["p0", *cells])
        )
        parts = [
            tag("ParameterList", *(tag("Parameter", name=name) for name in ["p0", *cells])),
            tag("FactorList", tag("Predictor", name="c")),
            tag("CovariateList", tag("Predictor", name="x"), tag("Predictor", name="z")),
            tag(
                "PPMatrix",
                *(tag("PPCell", parameterName=p, predictorName=n, value=v) for p in cells for n, v in cells[p]),
            ),
            tag("ParamMatrix", *betas),
        ]
        return model("GeneralRegressionModel", *parts, targetReferenceCategory=self.classes[0], **attributes)

    def scorecard(self, *parts, formula=False):
        def characteristic():
            attributes = [tag("Attribute", self.predicate(), partialScore=self.pick(range(9))) for _ in range(2)]
            return tag("Characteristic", *attributes, tag("Attribute", "<True/>", partialScore=self.pick(range(9))))

        sloped = tag("Attribute", ask("x", "greaterThan", 1), tag("ComplexPartialScore", apply("*", X, 0.7)))
        extra = [tag("Characteristic", sloped, tag("Attribute", "<True/>", partialScore=0.3))] * formula
        card = tag("Characteristics", *(characteristic() for _ in range(3)), *extra)
        return model("Scorecard", *parts, card, scores=True, initialScore=-12, useReasonCodes="false")

    def rules(self, criterion, size=5, default=True):
        def rule():
            narrow = compound("and", self.predicate(), self.predicate(0))
            return tag("SimpleRule", narrow, score=self.pick(self.classes), weight=self.pick([0.3, 0.5, 1.1]))

        nested = tag("CompoundRule", self.predicate(), rule(), rule())
        rules = [tag("RuleSelectionMethod", criterion=criterion), nested, *(rule() for _ in range(size))]
        return model("RuleSetModel", tag("RuleSet", *rules, defaultScore=self.classes[-1] if default else None))

    def bayes(self, threshold):
        def counts(*options):
            parts = (tag("TargetValueCount", value=label, count=self.pick(options)) for label in self.classes)
            return tag("TargetValueCounts", *parts)

        normal = (
            tag(
                "TargetValueStat",
                tag("GaussianDistribution", mean=self.number(), variance=self.pick([0.5, 2])),
                value=k,
            )
            for k in self.classes
        )
        inputs = [
            tag("BayesInput", *(tag("PairCounts", counts(3, 7, 20), value=one) for one in LEVELS), fieldName="c"),
            tag("BayesInput", tag("TargetValueStats", *normal), fieldName="x"),
        ]
        parts = tag("BayesInputs", *inputs), tag("BayesOutput", counts(30, 41), fieldName="y")
        return model("NaiveBayesModel", *parts, threshold=threshold)

    def stacked(self):
        """A tree's probability beside a linear term."""
        first = self.tree(output("p", "probability", value=self.classes[0]))
        second = model("RegressionModel", table(-1, p=2, x=0.3), scores=True, active=("p", "x"), target=None)
        return model("MiningModel", segments("modelChain", first, second), scores=True, target=None)


STRATEGIES = ["none", "lastPrediction", "nullPrediction", "defaultChild", "weightedConfidence", "aggregateNodes"]
RESCALED = tag(
    "Targets", tag("Target", field="y", min=-3, max=4, rescaleFactor=-0.5, rescaleConstant=0.2, castInteger="round")
)
CLASSIFIERS = {
    **{f"tree, {one}": lambda drawn, one=one: drawn.tree(strategy=one) for one in STRATEGIES},
    "tree without a last prediction": lambda drawn: drawn.tree(strategy="none", last=False, depth=1),
    **{one: lambda drawn, one=one: drawn.ensemble(one) for one in ("majorityVote", "weightedMajorityVote")},
    **{one: lambda drawn, one=one: drawn.ensemble(one) for one in ("average", "weightedAverage")},
    "votes with predicates": lambda drawn: drawn.ensemble("majorityVote", gated=True),
    "first tree": lambda drawn: drawn.ensemble("selectFirst", gated=True),
    "first booster": lambda drawn: model(
        "MiningModel", segments("selectFirst", drawn.boosted(), drawn.boosted(), predicates=[drawn.predicate()])
    ),
    "booster": lambda drawn: drawn.boosted(),
    "booster in float": lambda drawn: drawn.boosted(**{"x-mathContext": "float"}),
    "softmax": lambda drawn: drawn.regression("softmax"),
    "multinomial": lambda drawn: drawn.general_regression(modelType="multinomialLogistic"),
    **{one: lambda drawn, one=one: drawn.rules(one) for one in ("firstHit", "weightedMax", "weightedSum")},
    "many rules": lambda drawn: drawn.rules("firstHit", 40),
    "rules without a default": lambda drawn: drawn.rules("firstHit", default=False),
    "naive Bayes": lambda drawn: drawn.bayes(0.05),
}
BINARY = {
    **{one: lambda drawn, one=one: drawn.regression(one) for one in ("none", "logit", "probit", "cloglog", "loglog")},
    "generalized linear": lambda drawn: drawn.general_regression(modelType="generalizedLinear", linkFunction="logit"),
}
SCORES = {
    **{
        f"{one} of scores": lambda drawn, one=one: drawn.ensemble(one, scores=True)
        for one in ("sum", "weightedAverage")
    },
    "sum with predicates": lambda drawn: drawn.ensemble("sum", scores=True, gated=True),
    "scorecard": lambda drawn: drawn.scorecard(),
    "rescaled scorecard": lambda drawn: drawn.scorecard(RESCALED),
    "scorecard with a formula": lambda drawn: drawn.scorecard(formula=True),
    "segmented scorecards": lambda drawn: model(
        "MiningModel",
        segments("selectFirst", drawn.scorecard(), drawn.scorecard(), predicates=[drawn.predicate()]),
        scores=True,
    ),
    "tree and linear term": lambda drawn: drawn.stacked(),
}
KINDS = CLASSIFIERS | BINARY | SCORES


def drawn(kind, seed):
    """Odd seeds have three classes, where the kind allows that."""
    classes = ("no", "yes", "maybe")[: 2 + (kind in CLASSIFIERS and seed % 2)]
    is_scored = kind in SCORES and kind != "tree and linear term"
    return document(KINDS[kind](Drawn(seed, classes)), classes=() if is_scored else classes)
