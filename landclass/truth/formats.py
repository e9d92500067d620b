"""Truth files of any kind, one or many, as a GeoDataFrame that is indexed by feature id."""

import glob
import os
from typing import Any

import numpy as np
import shapely
lazy import pandas

from landclass._util.paths import is_local
from landclass.errors import InputError, concerning, listing, redact
from landclass.grid import parse_crs
from landclass.legend import label_key
from landclass.truth.rasters import read_labels
from landclass.truth.vectors import read_sheet, read_vectors
lazy from landclass._util.delimited import read_text
lazy from landclass.truth.tables import crs_beside, read_table

_RASTERS = ".tif", ".tiff", ".gtif", ".img", ".vrt", ".jp2", ".png", ".asc", ".dat", ".bsq"
#: The endings of files that a pattern matches, but that only go with another file.
_SIDECARS = (
    *(".dbf", ".shx", ".prj", ".cpg", ".qix", ".sbn", ".sbx", ".qpj", ".qmd", ".qml", ".csvt"),
    *(".shp.xml", ".aux.xml", ".xsd", ".gfs", ".mid", ".lock", "-wal", "-shm", "-journal"),
)
_PIECES = 200  # into which an outline is cut, so that it can bend in another system


def is_raster(source: Any) -> bool:
    """Tell by its extension whether a truth source is a label raster."""
    return isinstance(source, str) and source.lower().endswith(_RASTERS)


def files_named(source: Any) -> list[str]:
    """List the files that a path, a pattern or a list of them names, each once.

    A pattern that matches nothing stands for itself.
    """
    files = []
    for entry in source if isinstance(source, list | tuple) else [source]:
        path = os.fspath(entry)
        files += _matches(path) or [path]
    return list(dict.fromkeys(files))


def _matches(pattern: str) -> list[str]:
    if not is_local(pattern) or os.path.exists(pattern):
        return []
    folder = os.path.dirname(pattern)  # one that exists is no pattern, whatever its brackets
    while folder != os.path.dirname(folder) and not os.path.isdir(folder):
        folder = os.path.dirname(folder)
    found = glob.glob(glob.escape(folder) + pattern[len(folder) :], recursive=True)
    return sorted(
        path
        for path in found
        if not path.lower().endswith(_SIDECARS)
        and not os.path.basename(path).startswith("~$")  # Excel's mark of an open file
    )


def read_frame(
    source: Any, layer: str | None = None, encoding: str | None = None, crs: str | None = None
) -> Any:
    """Read a truth source as a GeoDataFrame that is indexed by feature id.

    Parameters
    ----------
    source
        A vector file, a table, a label raster, a pattern or list of files, or a GeoDataFrame,
        which is returned as it is.
    layer
        The layer or sheet to read, if a file has several.
    encoding
        That of a shapefile or a text table.
    crs
        Of several files, the system of those that state none or, if all do, of all.
    """
    if not isinstance(source, str | os.PathLike | list | tuple):
        if not hasattr(source, "geometry"):
            raise InputError(
                f"a {type(source).__name__} has no geometry. Give a file or a GeoDataFrame."
            )
        return source
    files = files_named(source)
    if not isinstance(source, list | tuple) and files == [os.fspath(source)]:
        return _read_file(files[0], layer, encoding)
    frames = {}
    for file in files:
        with concerning(file):
            if is_raster(file):
                raise InputError(
                    "is a label raster, which must be the only path. Join tiles with gdalbuildvrt."
                )
            frames[file] = _read_file(file, layer, encoding)
    return _joined(frames, crs)


def _read_file(path: str, layer: str | None, encoding: str | None) -> Any:
    if is_local(path) and not os.path.exists(path):
        raise InputError("no such file. Check the path.")
    if is_raster(path):
        return read_labels(path)
    if path.lower().endswith((".csv", ".tsv", ".txt")):
        remedy = " Or, for truth, zones or parcels, state 'encoding' (--encoding), such as cp1252."
        frame = read_table(read_text(path, encoding, remedy))
        if frame.crs is None and (beside := crs_beside(path)):
            frame = frame.set_crs(beside)
        return frame
    if path.lower().endswith((".xlsx", ".xlsm", ".ods")):
        return read_sheet(path, layer)
    if path.lower().endswith(".xls"):
        raise InputError("is in Excel's old format. Save it as .xlsx.")
    return read_vectors(path, layer, encoding)


def states_crs(frame: Any) -> bool:
    """Tell whether a GeoDataFrame has a coordinate system. A GeoPackage's may be "undefined"."""
    return frame.crs is not None and not frame.crs.name.lower().startswith("undefined")


def _joined(frames: dict[str, Any], crs: str | None) -> Any:
    """Join files in one coordinate system, with each row's file in the field `file`."""
    frames = {file: frame for file, frame in frames.items() if len(frame)} or frames
    names_differ = len(set(map(os.path.basename, frames))) == len(frames)
    spellings: dict[str, str] = {}
    parts, fields, undecoded = [], {}, []
    for file, frame in zip(frames, _in_one_system(frames, crs)):
        name = redact(os.path.basename(file)) if names_differ else redact(file)
        respelt = {own: spellings.setdefault(label_key(own), own) for own in frame.columns}
        undecoded += [respelt[own] for own in frames[file].attrs.get("undecoded", ())]
        if len(set(respelt.values())) == len(respelt):
            frame = frame.rename(columns=respelt)
        if "file" not in map(label_key, frame.columns):
            frame[spellings.setdefault("file", "file")] = os.path.splitext(os.path.basename(file))[
                0
            ]
        frame.index = [f"{name} {row}" for row in frame.index]
        frame.attrs = {}
        fields[name] = list(frame.columns)
        parts.append(frame)
    whole = pandas.concat(parts)
    are_tables = all(frame.attrs.get("is_table") for frame in frames.values())
    whole.attrs = {"fields": fields, "undecoded": undecoded, "is_table": are_tables}
    return whole


def _in_one_system(frames: dict[str, Any], crs: str | None) -> list[Any]:
    unplaced = [file for file, frame in frames.items() if not states_crs(frame)]
    if len(unplaced) == len(frames) or (crs is not None and not unplaced):
        return [frame.set_crs(None, allow_override=True) for frame in frames.values()]
    if unplaced and (crs is None or crs.lower() == "pixel"):
        raise InputError(
            f"{listing(map(os.path.basename, unplaced), 5)} has no coordinate system, but the "
            "other files have. State it with 'crs'."
        )
    target = parse_crs(crs).to_wkt() if crs else next(iter(frames.values())).crs
    moved = []
    for file, frame in frames.items():
        if file not in unplaced and frame.crs != target:
            lengths = np.nan_to_num(shapely.length(frame.geometry.values))
            pieces = np.where(lengths > 0, lengths / _PIECES, 1)
            frame = frame.set_geometry(frame.geometry.segmentize(pieces)).to_crs(target)
        moved.append(frame.set_crs(target, allow_override=True))
    return moved
