"""Self-contained HTML pages."""

import base64
from functools import cache
from pathlib import Path
from typing import Any

from landclass.accuracy.assessment import Assessment, plain


def _data_url(image: bytes) -> str:
    kind = "png" if image[1:4] == b"PNG" else "jpeg"
    return f"data:image/{kind};base64,{base64.b64encode(image).decode()}"


@cache
def _templates() -> Any:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    pages = Environment(
        loader=PackageLoader("landclass.outputs"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["percent"] = lambda share: "–" if share is None else f"{share:.1%}"
    pages.filters["number"] = lambda value, digits=0: (
        "–" if value is None else f"{value:,.{digits}f}"
    )
    pages.filters["image"] = _data_url
    pages.globals["zip"] = zip
    return pages


def write_page(path: Path, template: str, **content: Any) -> None:
    path.write_text(_templates().get_template(template).render(**content), encoding="utf-8")


def write_report(
    path: Path, record: dict[str, Any], accuracy: Assessment | None, picture: bytes
) -> None:
    write_page(
        path,
        "report.html",
        run=plain(record),
        accuracy=accuracy and accuracy.to_dict(),
        picture=picture,
    )
