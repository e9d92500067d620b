"""Self-contained HTML pages."""

import base64
from functools import cache
from pathlib import Path
from typing import Any

lazy from jinja2 import Environment, PackageLoader, StrictUndefined
lazy from markupsafe import Markup

from landclass._util import wording
from landclass.errors import plural
from landclass.outputs.staging import RECORD
from landclass.report import accuracy_tables
from landclass.report.navigation import files_beside, with_contents


def _data_url(image: bytes) -> str:
    kind = "jpeg"
    if image.startswith(b"\x89PNG"):
        kind = "png"
    elif image.startswith(b"<"):
        kind = "svg+xml"
    return f"data:image/{kind};base64,{base64.b64encode(image).decode()}"


@cache
def _templates() -> Any:
    pages = Environment(
        loader=PackageLoader("landclass.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    shared = (
        wording.percent,
        wording.percent_range,
        wording.coordinates,
        wording.number,
        wording.small_percent,
        wording.between,
        wording.basis,
        wording.estimated_ground,
        wording.unmapped,
        wording.unmapped_causes,
        wording.unmapped_summary,
        wording.fit_summary,
        wording.worst_points,
    )
    pages.filters |= {function.__name__: function for function in (*shared, plural)}
    pages.filters |= {"image": _data_url, "loss_title": lambda cause: wording.LOSSES[cause][0]}
    pages.filters["with_contents"] = lambda body: Markup(with_contents(str(body)))
    pages.globals |= {"zip": zip, "accuracy_tables": accuracy_tables}
    return pages


def write_page(path: Path, template: str, under_index: bool = False, **content: Any) -> None:
    """Write a page into a temporary folder, after the other results, to which it links.

    With `under_index`, it is part of a batch: it links to the index, and to its `run.json` to come.
    """
    files = files_beside(path, to_come=[RECORD] if under_index else [])
    content |= {"under_index": under_index, "files": files}
    path.write_text(_templates().get_template(template).render(content), encoding="utf-8")
