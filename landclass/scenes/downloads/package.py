"""A product's files, in a folder, a tar or a zip, under names relative to its top."""

import glob
import os
import posixpath
import re
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from landclass._util.scratch import TemporaryFolder
from landclass.errors import InputError, LandclassError
from landclass.scenes.files import RasterFile

ARCHIVE = re.compile(r"(?i)\.(zip|tar|tgz|tar\.(gz|bz2?|xz))$")
MAX_METADATA_BYTES = 20 << 20
MAX_UNPACKED_BYTES = 20 << 30


class Package:
    def __init__(self, path: str) -> None:
        self.path = path

    def names(self, folder: str | None = None) -> list[str]:
        """The files among which to look for metadata, or at least those of `folder`."""
        raise NotImplementedError

    def _read(self, name: str, most: int) -> bytes:
        raise NotImplementedError

    def raster(self, name: str) -> RasterFile:
        raise NotImplementedError

    def source(self, name: str) -> str:
        """The file on disk that holds `name`."""
        return self.path

    def find(self, beside: str, relative: str) -> str | None:
        """A file that the metadata in `beside` refers to, in any letter case."""
        wanted = posixpath.normpath(posixpath.join(posixpath.dirname(beside), relative))
        names = self.names(posixpath.dirname(wanted))
        return next((name for name in names if name.lower() == wanted.lower()), None)

    def sources(self, metadata: str, parts: Iterable[str]) -> tuple[str, ...]:
        """List the files on disk that hold the metadata, first, and the parts that are there."""
        found = filter(None, (self.find(metadata, part) for part in parts))
        return tuple(dict.fromkeys(map(self.source, [metadata, *found])))

    def read(self, name: str) -> bytes:
        with _unpacking():
            content = self._read(name, MAX_METADATA_BYTES + 1)
        if len(content) > MAX_METADATA_BYTES:
            raise InputError(
                f"{name} is larger than metadata may be ({MAX_METADATA_BYTES:,} bytes). "
                "Check the download."
            )
        return content


@contextmanager
def _unpacking() -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, tarfile.TarError, zipfile.BadZipFile, zlib.error) as error:
        if getattr(error, "errno", None) == 28:
            raise LandclassError(
                "there is no room to unpack the product. Set TMPDIR to a larger disk."
            ) from None
        cause = str(error).splitlines()[0].rstrip(":")
        raise InputError(
            f"cannot be read ({cause}). It is damaged or incomplete: download it again."
        ) from None


class Folder(Package):
    def names(self, folder: str | None = None) -> list[str]:
        def under(pattern: str) -> list[str]:
            return [
                name.replace(os.sep, "/") for name in glob.glob(pattern, root_dir=self.path or ".")
            ]

        if folder is not None:
            return under(posixpath.join(glob.escape(folder), "*"))
        return under("*[Mm][Tt][LlDd]*.???*") or under("*/*")

    def source(self, name: str) -> str:
        return os.path.join(self.path, name)

    def _read(self, name: str, most: int) -> bytes:
        with open(self.source(name), "rb") as file:
            return file.read(most)

    def raster(self, name: str) -> RasterFile:
        return RasterFile(self.source(name))


class Zip(Package):
    def __init__(self, path: str) -> None:
        super().__init__(path)
        with zipfile.ZipFile(path) as archive:
            self._names = archive.namelist()

    def names(self, folder: str | None = None) -> list[str]:
        return self._names

    def _read(self, name: str, most: int) -> bytes:
        with zipfile.ZipFile(self.path) as archive, archive.open(name) as file:
            return file.read(most)

    def raster(self, name: str) -> RasterFile:
        return RasterFile(f"/vsizip/{{{self.path}}}/{name}", (self.path, name))


class Tar(Package):
    """A plain tar is read in place.

    A compressed one cannot be read out of order, and is unpacked.
    """

    def __init__(self, path: str) -> None:
        super().__init__(path)
        self._room, self._plain = None, path
        if not path.lower().endswith(".tar"):
            self._room = TemporaryFolder()
            self._plain = _decompressed(path, self._room.path / "product.tar")
        with tarfile.open(self._plain, "r:") as archive:
            self._members = {
                posixpath.normpath(item.name): item for item in archive if item.isfile()
            }

    def names(self, folder: str | None = None) -> list[str]:
        return list(self._members)

    def _read(self, name: str, most: int) -> bytes:
        with open(self._plain, "rb") as file:
            file.seek(self._members[name].offset_data)
            return file.read(min(self._members[name].size, most))

    def raster(self, name: str) -> RasterFile:
        item = self._members[name]
        file = RasterFile(
            f"/vsisubfile/{item.offset_data}_{item.size},{self._plain}", (self.path, name)
        )
        file.keeps = self._room
        return file


def _decompressed(path: str, target: Path) -> str:
    with tarfile.open(path) as archive, target.open("wb") as plain:
        stream = archive.fileobj
        stream.seek(0)
        while piece := stream.read(shutil.COPY_BUFSIZE * 16):  # type: ignore[attr-defined]
            if plain.write(piece) and plain.tell() > MAX_UNPACKED_BYTES:
                raise InputError(
                    f"unpacks to over {MAX_UNPACKED_BYTES >> 30} GB. "
                    "Unpack it, and give one product's folder."
                )
    return str(target)


def open_package(path: str) -> Package:
    with _unpacking():
        return (Folder if os.path.isdir(path) else Zip if path.lower().endswith(".zip") else Tar)(
            path
        )
