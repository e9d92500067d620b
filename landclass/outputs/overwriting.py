"""What may be overwritten.

An input never is. Any other file is replaced only if its content shows that landclass wrote it
as the same kind of output, or if the user forces it.
"""

import mmap
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from landclass._util.windows import require_possible_name
from landclass.errors import InputError
from landclass.outputs.in_use import require_closed

#: GDAL would read these with a new raster of the same name, so they go with the old one.
SIDECARS = ".aux.xml", ".ovr", ".msk"
RASTER_TAG = "LANDCLASS_RASTER"
RECTIFIED_TAG = "LANDCLASS_RECTIFIED"
#: Says which of a map's extra rasters a file is.
EXTRA_TAG = "LANDCLASS_EXTRA"

_HEAD_BYTES = 64 << 20  # a mosaic's tags can be long; a search ends at its first match
_TIFF = ".tif", ".tiff"
# GDAL's header of a Cloud-Optimized GeoTIFF that has not been edited since
_COG = rb"KNOWN_INCOMPATIBLE_EDITION=NO"


@dataclass(frozen=True)
class Kind:
    """A kind of output. The start of every such file matches all the patterns in `marks`."""

    name: str
    extensions: tuple[str, ...]
    marks: tuple[bytes, ...]

    def describes(self, path: Path) -> bool:
        """Tell whether landclass wrote the file at `path` as this kind of output."""
        if not self.marks:
            return False
        try:
            with (
                path.open("rb") as file,
                mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
            ):
                return all(re.compile(mark).search(content, 0, _HEAD_BYTES) for mark in self.marks)
        except OSError, ValueError:  # absent, unreadable or empty
            return False


# A config is there to be edited, so none counts as ours. A sample is judged by its table.
CONFIG = Kind("config", (".yaml", ".yml"), ())
SAMPLE = Kind("sample", (".gpkg",), ())
MODEL = Kind("model", (".json",), (rb'^\{\s*"format": \d+,\s*"landclass": ',))
MAP = Kind("map", _TIFF, (_COG, rb'name="LANDCLASS_LEGEND"', rb'"description">class<'))
STYLE = Kind("style", (".qml",), (rb'^<qgis version="3.28" styleCategories="Symbology">\s*<pipe>',))
CLASS_TABLE = Kind("class table", (".xml",), (rb"^<PAMDataset", rb"<Name>Count<", rb"<Name>Class<"))
RASTER = Kind("raster", _TIFF, (_COG, RASTER_TAG.encode()))
RECTIFIED = Kind("rectified raster", _TIFF, (_COG, RECTIFIED_TAG.encode()))
RESIDUALS = Kind("list of residuals", (".json",), (rb'"verified": ', rb'"leave_one_out": '))
ACCURACY = Kind("accuracy file", (".json",), (rb'^\{\s*"format": \d+,', rb'"validation": '))
MATRIX = Kind("error matrix", (".csv",), (rb"^map \(rows\) \\ reference \(columns\),",))
REPORT = Kind("report", (".html",), (rb'<meta name="generator" content="landclass">',))
EXTRAS = {
    "confidence": Kind("confidence raster", _TIFF, (_COG, rb'"description">confidence<')),
    "distance": Kind("distance raster", _TIFF, (_COG, rb'"description">distance<')),
    "probabilities": Kind("probability raster", _TIFF, (_COG, rb'"description">')),
    "features": Kind("feature raster", _TIFF, (_COG, rb'"LANDCLASS_EXTRA">features<')),
    "clear": Kind("count of clear dates", _TIFF, (_COG, rb'"LANDCLASS_EXTRA">clear<')),
}
# These bear no mark of their own: they are known by the file that was written with them.
PICTURE = Kind("picture", (".png",), (rb"^\x89PNG",))
ANY_COG = Kind("rectified raster", _TIFF, (_COG,))

ACCURACY_FILES = {"accuracy.json": ACCURACY, "error_matrix.csv": MATRIX, "area_matrix.csv": MATRIX}


def require_writable(outputs: Mapping[Path, Kind], inputs: Iterable[str], force: bool) -> None:
    """Refuse unless every output may be written. Call it before the work starts.

    Parameters
    ----------
    outputs : mapping
        The kind of each file that is to be written.
    inputs : iterable of str
        The files and folders that are read. Not even `force` overwrites one.
    force : bool
        Whether to replace files that landclass did not write.
    """
    inputs = list(inputs)
    for path in outputs:
        require_possible_name(path)  # first, since even looking at a device can fail
    require_not_inputs(outputs, inputs)
    for path, kind in outputs.items():
        require_extension(path, kind)
        if path.is_dir():
            raise InputError(f"{path}: is a folder. Give the name of a file.")
        require_closed([path])
        ours = kind.describes(path)
        if path.exists() and not ours:
            _require_outside_input_folders(path, inputs)
            _require_force(path, kind, force)
        if kind.extensions == _TIFF:
            sidecars = [path.with_name(path.name + end) for end in SIDECARS]
            require_not_inputs(sidecars, inputs)
            require_closed(sidecars)
            # Beside a raster of ours they are what a GIS has worked out from it.
            for sidecar in sidecars:
                if sidecar.exists() and not ours and not CLASS_TABLE.describes(sidecar):
                    _require_force(sidecar, CLASS_TABLE, force)


def require_extension(path: Path, kind: Kind) -> None:
    """Refuse a name that promises another format."""
    if path.suffix.lower() not in kind.extensions:
        wanted = kind.extensions[0]
        raise InputError(
            f"{path}: a {kind.name} is written as a {wanted} file. "
            f"End its name with {wanted}, as in {path.stem or 'output'}{wanted}."
        )


def require_not_inputs(outputs: Iterable[Path], inputs: Iterable[str]) -> None:
    """Refuse an output that is an input, also through a link or in other letter case."""
    sources = [source for source in inputs if os.path.exists(source)]
    places = {place_of(source) for source in sources}
    for output in outputs:
        linked = output.exists() and any(output.samefile(source) for source in sources)
        if linked or place_of(output) in places:
            raise InputError(
                f"{output}: is an input, and would be overwritten. Choose another output."
            )


def place_of(path: str | Path) -> Path:
    """Find where a path leads, with letter case ignored as Windows and macOS ignore it."""
    return Path(os.path.realpath(path).lower())


def _require_outside_input_folders(path: Path, inputs: Iterable[str]) -> None:
    for source in inputs:
        if os.path.isdir(source) and place_of(path).is_relative_to(place_of(source)):
            raise InputError(f"{path}: is an input, as part of {source}. Choose another output.")


def _require_force(path: Path, kind: Kind, force: bool) -> None:
    if force:
        return
    cause = f", and is no {kind.name} that landclass wrote" if kind.marks else ""
    raise InputError(
        f"{path}: exists already{cause}. Choose another output, or replace it with --force "
        "(in Python, force=True)."
    )
