"""The names by which users choose an engine, and with it a solver."""

from xlogic.arguments import require_choice
from xlogic.errors import require
from xlogic.solvers.options import Options

# Of python-sat's solvers, these take assumptions and a limit on conflicts, without which no time limit could be kept.
SAT_SOLVERS = ["cadical153", "cadical195", "glucose3", "glucose4", "glucose42"]
SAT_SOLVERS += ["maplechrono", "maplecm", "maplesat", "mergesat3", "minisat22"]
NAMES = "auto", "search", "sat", "smt", *(f"sat:{name}" for name in SAT_SOLVERS), "smt:z3", "smt:cvc5"


def options_for(name: str) -> Options:
    require_choice("engine", name, NAMES)
    engine, _, solver = name.partition(":")
    if solver == "cvc5":
        require("cvc5", "cvc5")
    return Options(race=True) if engine == "auto" else Options(engine, solver or None)
