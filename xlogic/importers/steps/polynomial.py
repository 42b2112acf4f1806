"""PolynomialFeatures: each product of columns is a formula, multiplied in the library's own order."""

from functools import reduce
from operator import mul
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from xlogic.importers.columns import Columns
from xlogic.importers.defined import MOST_FORMULAS, column_of, symbols_for
from xlogic.importers.spec import step_refusal
from xlogic.importers.steps.alone import unnamed
from xlogic.importers.steps.arithmetic import require_same
from xlogic.importers.steps.trace import sklearn_step
from xlogic.importers.storage import as_array, stored, working_type
from xlogic.importers.symbols import NoFormula, symbol_of


@sklearn_step("PolynomialFeatures")
def _polynomial(step: Any, columns: Columns) -> Columns:
    if step.n_output_features_ > MOST_FORMULAS:
        raise step_refusal(step, f"it makes {step.n_output_features_:,} columns, and the limit is {MOST_FORMULAS:,}")
    dtype, is_sparse = working_type(columns), any(column.zeros for column in columns)
    columns = as_array([column.checked(False) for column in columns], dtype)
    symbols = np.array(symbols_for(columns), object)
    # A dense product starts from its last factor, and a sparse one from its first.
    factors = (symbols.repeat(powers)[:: 1 if is_sparse else -1] for powers in step.powers_)
    products = [reduce(mul, some) if len(some) else symbol_of(dtype.type(1)) for some in factors]

    def answers(probes: pd.DataFrame) -> Any:
        rows = probes.to_numpy(dtype)
        made = unnamed(step).transform((sparse.csr_matrix if is_sparse else np.asarray)(rows))
        return made.toarray() if is_sparse else made

    try:
        require_same([product.formula for product in products], columns, answers, lambda probes: probes.fillna(0))
    except NoFormula as error:
        raise step_refusal(step, f"it {error}") from None
    made = [stored(column_of(product, columns), is_sparse) for product in products]
    return made + [column.guard() for column in columns]
