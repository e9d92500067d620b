"""An assessment as one line for a prompt, and as tables for a notebook."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

from landclass._util.wording import basis, number, percent
from landclass.errors import plural

_WIDEST_MATRIX = 30  # classes
_CELL_STYLE = "padding:0.2em 0.7em;text-align:right;white-space:nowrap"

type Figures = Mapping[str, Any]


def summary(accuracy: Figures) -> str:
    """Give the overall accuracy and what it was measured on, in one line."""
    if "estimates" in accuracy:
        sample = plural(accuracy["estimates"]["points"], "point")
    elif accuracy["unit"] == "point":
        sample = plural(accuracy["units"], "point")
    else:
        member = "point" if accuracy["unit"] == "cluster" else "pixel"
        units = plural(accuracy["units"], accuracy["unit"])
        sample = f"{plural(accuracy['pixels'], member)} in {units}"
    how = "tested" if accuracy["validation"] == "test" else "cross-validated"
    return f"{_headline(accuracy)}, {how} on {sample}"


def to_html(accuracy: Figures) -> str:
    """Lay out the headline, its basis, the error matrix, the figures by class and the notes."""
    parts = [
        f"<p><strong>{_text(_headline(accuracy).capitalize())}</strong></p>",
        f"<p>{_text(basis(accuracy))}</p>",
        _matrix(accuracy),
        _by_class(accuracy),
        *(f"<p>{_text(note)}</p>" for note in accuracy.get("notes", ())),
    ]
    # These classes keep a notebook from reading a name with dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _headline(accuracy: Figures) -> str:
    figures = accuracy.get("estimates", accuracy)
    if figures["overall"] is None:
        return "overall accuracy unknown"
    text = f"overall accuracy {percent(figures['overall'])}"
    if "estimates" in accuracy:
        text = f"area-weighted {text}"
    ends = figures.get("overall_interval")
    if ends:
        text += f" (95% interval {percent(ends[0])} to {percent(ends[1])})"
    return text


def _matrix(accuracy: Figures) -> str:
    names = [item["name"] for item in accuracy["classes"]]
    if len(names) > _WIDEST_MATRIX:
        return "<p>The error matrix is too wide to show. It is in <code>.matrix</code>.</p>"
    rows = list(zip(names, accuracy["matrix"]))
    if any(accuracy["unclassified"]):
        rows.append(("Unclassified", accuracy["unclassified"]))
    totals = [sum(column) for column in zip(*(counts for _, counts in rows))]
    rows.append(("Total", totals))
    cells = [[name, *map(number, counts), number(sum(counts))] for name, counts in rows]
    return _table("Error matrix, in sample counts", ["Map \\ reference", *names, "Total"], cells)


def _by_class(accuracy: Figures) -> str:
    estimates = accuracy.get("estimates", {})
    is_weighted = estimates.get("overall") is not None
    figures = estimates if is_weighted else accuracy
    columns = {
        "Class": [item["name"] for item in accuracy["classes"]],
        "User's, %": _with_intervals(figures, "users", scale=100),
        "Producer's, %": _with_intervals(figures, "producers", scale=100),
        "F1": [number(value, 3) for value in figures["f1"]],
    }
    if is_weighted:
        columns["Area, ha"] = _with_intervals(figures, "area_ha", scale=1)
    source = "area-weighted" if is_weighted else "from sample counts"
    caption = f"By class, {source}, with 95% intervals"
    return _table(caption, list(columns), list(zip(*columns.values())))


def _with_intervals(figures: Figures, key: str, scale: float) -> list[str]:
    # Older files have no intervals for the area-weighted figures.
    intervals = figures.get(f"{key}_interval") or [None] * len(figures[key])
    cells = []
    for value, ends in zip(figures[key], intervals):
        if value is None:
            cells.append(number(None))
        elif ends is None:
            cells.append(number(scale * value, 1))
        else:
            low, high = (number(scale * end, 1) for end in ends)
            cells.append(f"{number(scale * value, 1)} ({low} to {high})")
    return cells


def _table(caption: str, heading: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    head = "".join(_cell("th", text) for text in heading)
    body = ""
    for name, *values in rows:
        cells = "".join(_cell("td", text) for text in values)
        body += f"<tr>{_cell('th', name)}{cells}</tr>"
    return (
        '<table style="margin:1em 0">'
        f'<caption style="caption-side:top;text-align:left">{_text(caption)}</caption>'
        f"<thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
    )


def _cell(tag: str, text: str) -> str:
    return f'<{tag} style="{_CELL_STYLE}">{_text(text)}</{tag}>'


def _text(text: str) -> str:
    return escape(text, quote=False)
