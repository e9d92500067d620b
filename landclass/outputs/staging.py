"""Files appear under their final names whole or not at all."""

import filecmp
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from landclass._util.json_values import to_json
from landclass._util.scratch import TemporaryFolder
from landclass.errors import InputError, LandclassError
from landclass.outputs.in_use import move, require_closed
from landclass.outputs.overwriting import SIDECARS, require_not_inputs

RECORD = "run.json"


@contextmanager
def writing(target: Path) -> Iterator[None]:
    """Turn the system's refusals to write `target` into messages."""
    try:
        yield
    except (FileExistsError, NotADirectoryError, IsADirectoryError, PermissionError) as error:
        raise InputError(
            f"{target}: cannot be written ({error.strerror}). Choose another place."
        ) from error
    except OSError as error:
        raise LandclassError(
            f"{target}: cannot be written ({error.strerror or error}). Free some disk space, or "
            "choose another place. Earlier results are untouched."
        ) from error


@contextmanager
def staged(
    folder: Path, inputs: Iterable[str] = (), outdates: Iterable[str] = ()
) -> Iterator[Path]:
    """Yield a temporary folder, whose files move into `folder` once all are complete.

    Parameters
    ----------
    folder : Path
        Where the files belong.
    inputs : iterable of str
        Files that must not be overwritten.
    outdates : iterable of str
        The names of earlier files of ours that must go, even if no new one takes their place.

    Examples
    --------
    >>> with TemporaryFolder() as folder:
    ...     with staged(folder) as stage:
    ...         write_json(stage / "areas.json", {"water": 12.5})
    ...         print((folder / "areas.json").exists())
    ...     print((folder / "areas.json").exists())
    False
    True
    """
    with writing(folder), TemporaryFolder(folder) as stage:
        yield stage
        files = sorted(stage.iterdir())  # a raster sorts before its .aux.xml
        require_not_inputs([folder / file.name for file in files], inputs)
        finished = files_of_run(folder)
        for file in files:
            old = folder / file.name
            if file.name in finished and old.exists() and not filecmp.cmp(file, old, shallow=False):
                raise part_of_run(old)
        names = {file.name for file in files}
        obsolete = set(outdates) - names
        for file in files:
            if file.suffix.lower() in (".tif", ".tiff"):
                obsolete.update(file.name + suffix for suffix in SIDECARS)
        require_closed(folder / name for name in names | obsolete)
        for name in obsolete:
            (folder / name).unlink(missing_ok=True)
        for file in files:
            move(file, folder / file.name)


def read_record(folder: Path) -> dict[str, Any] | None:
    """Read the folder's `run.json`, if it is one of ours."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        record = json.loads((folder / RECORD).read_bytes())
        if "landclass" in record["versions"] and isinstance(record["files"], dict):
            return dict(record)
    return None


def files_of_run(folder: Path) -> set[str]:
    """Name the files that a finished run wrote into `folder`, if one did."""
    record = read_record(folder)
    return set(record["files"]) if record else set()


def part_of_run(path: Path) -> InputError:
    """Make the refusal to replace one file of a run's results on its own."""
    return InputError(
        f"{path}: belongs to a finished run, whose other files would no longer fit it. "
        "Choose another output, with -o."
    )


def write_json(path: Path, content: Any) -> None:
    """Write `content`, which may hold NumPy values, as strict JSON in UTF-8."""
    text = json.dumps(to_json(content), indent=1, ensure_ascii=False, allow_nan=False)
    path.write_text(text + "\n", encoding="utf-8")
