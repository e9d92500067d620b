"""Which files are read when a vector file is read."""

import os

from landclass._util.paths import is_local
from landclass.scenes.dependencies import file_on_disk, untraceable, vrt_sources

_SHAPEFILE = ".shp", ".dbf", ".shx", ".prj", ".cpg"
_MAPINFO = ".tab", ".dat", ".map", ".id", ".ind", ".dbf"
#: By a file's extension, those of the files beside it that hold its labels, shapes or CRS.
_COMPANIONS = {
    ".shp": _SHAPEFILE,
    ".dbf": _SHAPEFILE,
    ".shx": _SHAPEFILE,
    ".tab": _MAPINFO,
    ".mif": (".mid",),
    ".mid": (".mif",),
    ".gml": (".xsd", ".gfs"),
    ".xml": (".xsd", ".gfs"),
    ".csv": (".csvt", ".prj"),
    ".tsv": (".csvt", ".prj"),
}


def vector_files(path: str, within: tuple[str, ...] = ()) -> list[str]:
    """List a vector file with its companions, a folder's files, or a VRT with its sources.

    `within` holds the VRTs that led to this file, so that a loop among them ends.
    """
    if not is_local(path):
        if path.lower().endswith(".vrt"):
            return [file_on_disk(path), untraceable(path)]
        return [file_on_disk(path)]
    if os.path.isdir(path):
        # A geodatabase holds lock files for as long as a GIS shows it.
        names = [name for name in sorted(os.listdir(path)) if not name.endswith(".lock")]
        files = [os.path.join(path, name) for name in names]
        return [file for file in files if os.path.isfile(file)]
    stem, extension = os.path.splitext(path)
    if extension.lower() in (".vrt", ".ovf"):
        if os.path.realpath(path) in within:
            return []
        within = (*within, os.path.realpath(path))
        files = [path]
        for source in vrt_sources(path):
            files += vector_files(source, within)
        return files
    # SQLite keeps the latest edits in a log beside the file, or beside a link's target.
    candidates = [path + "-wal", os.path.realpath(path) + "-wal"]
    for ending in _COMPANIONS.get(extension.lower(), ()):
        candidates += [stem + ending, stem + ending.upper()]
    present = [file for file in candidates if os.path.isfile(file) and os.path.getsize(file)]
    return list(dict.fromkeys([path, *present]))


def is_vector_vrt(path: str) -> bool:
    """Tell whether a file is a VRT of features rather than of pixels."""
    if not path.lower().endswith(".vrt") or not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return b"<OGRVRTDataSource" in file.read(1024)
