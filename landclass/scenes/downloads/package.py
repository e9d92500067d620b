"""A product's files, in a folder, a tar or a zip, under names relative to its top."""

import errno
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
MAX_METADATA_BYTES = 20 * 2**20
MAX_UNPACKED_BYTES = 20 * 2**30


class Package:
    """The files of a product. Their names use "/" and are relative to the package's top."""

    def __init__(self, path: str) -> None:
        self.path = path

    def names(self, folder: str | None = None) -> list[str]:
        """List the files among which to look for metadata, or at least those of `folder`."""
        raise NotImplementedError

    def _read(self, name: str, max_bytes: int) -> bytes:
        raise NotImplementedError

    def raster(self, name: str) -> RasterFile:
        """Open one of the files as a raster."""
        raise NotImplementedError

    def source(self, name: str) -> str:
        """Give the path of the file on disk that holds `name`."""
        return self.path

    def find(self, beside: str, relative: str) -> str | None:
        """Find a file that the metadata in `beside` refers to, in any letter case."""
        wanted = posixpath.normpath(posixpath.join(posixpath.dirname(beside), relative))
        names = self.names(posixpath.dirname(wanted))
        return next((name for name in names if name.lower() == wanted.lower()), None)

    def sources(self, metadata: str, parts: Iterable[str]) -> tuple[str, ...]:
        """List the files on disk that hold the metadata, first, and the parts that are there."""
        found = filter(None, (self.find(metadata, part) for part in parts))
        return tuple(dict.fromkeys(map(self.source, [metadata, *found])))

    def read(self, name: str) -> bytes:
        """Read a metadata file whole, unless it is damaged or implausibly large."""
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
        if getattr(error, "errno", None) == errno.ENOSPC:
            raise LandclassError(
                "there is no room to unpack the product. Set TMPDIR to a larger disk."
            ) from None
        cause = str(error).splitlines()[0].rstrip(":")
        raise InputError(
            f"cannot be read ({cause}). It is damaged or incomplete: download it again."
        ) from None


class Folder(Package):
    """A product that has been unpacked into a folder."""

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

    def _read(self, name: str, max_bytes: int) -> bytes:
        with open(self.source(name), "rb") as file:
            return file.read(max_bytes)

    def raster(self, name: str) -> RasterFile:
        return RasterFile(self.source(name))


class Zip(Package):
    """A product in a zip file, which is read in place."""

    def __init__(self, path: str) -> None:
        super().__init__(path)
        with zipfile.ZipFile(path) as archive:
            self._names = archive.namelist()

    def names(self, folder: str | None = None) -> list[str]:
        return self._names

    def _read(self, name: str, max_bytes: int) -> bytes:
        with zipfile.ZipFile(self.path) as archive, archive.open(name) as file:
            return file.read(max_bytes)

    def raster(self, name: str) -> RasterFile:
        return RasterFile(f"/vsizip/{{{self.path}}}/{name}", (self.path, name))


class Tar(Package):
    """A product in a tar file.

    A plain tar is read in place. A compressed one cannot be read out of order, so it is
    decompressed into a temporary folder.
    """

    def __init__(self, path: str) -> None:
        super().__init__(path)
        self._temporary = None
        self._uncompressed = path
        if not path.lower().endswith(".tar"):
            self._temporary = TemporaryFolder()
            self._uncompressed = _decompressed(path, self._temporary.path / "product.tar")
        with tarfile.open(self._uncompressed, "r:") as archive:
            self._members = {
                posixpath.normpath(item.name): item for item in archive if item.isfile()
            }

    def names(self, folder: str | None = None) -> list[str]:
        return list(self._members)

    def _read(self, name: str, max_bytes: int) -> bytes:
        with open(self._uncompressed, "rb") as file:
            file.seek(self._members[name].offset_data)
            return file.read(min(self._members[name].size, max_bytes))

    def raster(self, name: str) -> RasterFile:
        item = self._members[name]
        file = RasterFile(
            f"/vsisubfile/{item.offset_data}_{item.size},{self._uncompressed}", (self.path, name)
        )
        file.keeps = self._temporary
        return file


def _decompressed(path: str, target: Path) -> str:
    with tarfile.open(path) as archive, target.open("wb") as plain:
        stream = archive.fileobj
        stream.seek(0)
        while piece := stream.read(shutil.COPY_BUFSIZE * 16):  # type: ignore[attr-defined]
            plain.write(piece)
            if plain.tell() > MAX_UNPACKED_BYTES:
                raise InputError(
                    f"unpacks to over {MAX_UNPACKED_BYTES // 2**30} GB. "
                    "Unpack it, and give one product's folder."
                )
    return str(target)


def open_package(path: str) -> Package:
    """Open a folder, a zip or a tar as a package."""
    with _unpacking():
        if os.path.isdir(path):
            return Folder(path)
        if path.lower().endswith(".zip"):
            return Zip(path)
        return Tar(path)
