"""The text and the diagrams of results, made from their data."""

# ruff: noqa: F401
from xlogic.presentation import (  # Importing them registers their kinds of result.
    bounds,
    comparison,
    counted,
    explanations,
    groups,
    notices,
    overview,
)
from xlogic.presentation.diagrams import answer_diagram, captioned, summary_diagram
from xlogic.presentation.html import as_html
from xlogic.presentation.text import assumptions, by_entity, findings, lines, present, remarks, text, told
from xlogic.presentation.verdicts import claim
