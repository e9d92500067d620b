"""Self-contained HTML pages."""

import base64
from functools import cache
from pathlib import Path
from typing import Any

from landclass._util import wording
from landclass.errors import plural
from landclass.report.canvas import shortened


def _data_url(image: bytes) -> str:
    kind = "png" if image[1:4] == b"PNG" else "jpeg"
    return f"data:image/{kind};base64,{base64.b64encode(image).decode()}"


@cache
def _templates() -> Any:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    pages = Environment(
        loader=PackageLoader("landclass.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    shared = (
        wording.percent,
        wording.number,
        wording.small_percent,
        wording.between,
        wording.basis,
        wording.estimated_ground,
        wording.status,
        wording.unmapped,
        wording.unmapped_causes,
        wording.unmapped_summary,
        wording.fit_summary,
        wording.worst_points,
    )
    pages.filters |= {function.__name__: function for function in (*shared, plural, shortened)}
    pages.filters |= {"image": _data_url, "loss_title": lambda cause: wording.LOSSES[cause][0]}
    pages.globals["zip"] = zip
    return pages


def write_page(path: Path, template: str, **content: Any) -> None:
    path.write_text(_templates().get_template(template).render(**content), encoding="utf-8")
