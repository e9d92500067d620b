"""The links of a page: to its own sections, and to the files beside it."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

_HEADING = re.compile(r"<h2(?P<attributes>[^>]*)>(?P<title>.*?)</h2>")
_ID = re.compile(r'\bid="([^"]*)"')
_TAG = re.compile(r"<[^>]*>")

_CONTENTS = {
    "classes.tif": "the map",
    "change.tif": "the map of change",
    "confidence.tif": "the probability of each pixel's class",
    "probabilities.tif": "the probability of every class",
    "distance.tif": "each pixel's distance from its class",
    "features.tif": "what the classifier saw",
    "clear.tif": "the number of clear dates",
    "objects.gpkg": "the parcels with their classes",
    "map.png": "the map with its legend",
    "accuracy.json": "all accuracy figures",
    "error_matrix.csv": "the error matrix in sample counts",
    "area_matrix.csv": "the error matrix in shares of the area",
    "change.json": "all figures of change",
    "transitions.csv": "what became what",
    "summary.csv": "the figures and warnings of this page",
    "model.json": "the trained model",
    "run.json": "the record of the run",
}
_CONTENTS_BY_SUFFIX = {".tif": "the map", ".tiff": "the map", ".qml": "the map's style for QGIS"}


class File(NamedTuple):
    """A file beside a page, and a few words on what it holds."""

    name: str
    content: str


def files_beside(page: Path, to_come: Iterable[str] = ()) -> list[File]:
    """List the results in the temporary folder of a page, and those that are yet `to_come`."""
    names = {path.name for path in page.parent.iterdir() if path.is_file()} | set(to_come)
    files = []
    for name in sorted(names):
        content = _CONTENTS.get(name) or _CONTENTS_BY_SUFFIX.get(Path(name).suffix.lower())
        if content:  # sidecars are of no use on their own
            files.append(File(name, content))
    return files


def with_contents(body: str) -> str:
    """Give every `h2` of some HTML an id, and put a list of links to them before the first.

    Examples
    --------
    >>> print(with_contents("<h2>Map</h2><h2>Notes</h2>"))
    <nav class="contents" aria-label="Contents">
    <a href="#map">Map</a>
    <a href="#notes">Notes</a>
    </nav>
    <h2 id="map">Map</h2><h2 id="notes">Notes</h2>
    """
    taken, links = set(_ID.findall(body)), []

    def identified(heading: re.Match[str]) -> str:
        attributes, text = heading["attributes"], _TAG.sub("", heading["title"])
        if stated := _ID.search(attributes):
            name = stated[1]
        else:
            name = "-".join(re.findall(r"[a-z0-9]+", text.lower()))
            while name in taken:
                name += "-section"
            taken.add(name)
            attributes += f' id="{name}"'
        links.append(f'<a href="#{name}">{text}</a>\n')
        return f"<h2{attributes}>{heading['title']}</h2>"

    body = _HEADING.sub(identified, body)
    contents = f'<nav class="contents" aria-label="Contents">\n{"".join(links)}</nav>\n'
    return body.replace("<h2", f"{contents}<h2", 1)
