"""One folder's result: taken from an earlier run if nothing has changed, else made anew."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import landclass
from landclass._util.json_values import to_json
from landclass.accuracy.assessment import Assessment
from landclass.errors import LandclassError, redact
from landclass.outputs.folders import (
    file_sizes,
    intact_record,
    recover,
    replaced,
    require_replaceable,
)
from landclass.outputs.staging import RECORD, write_json
from landclass.workflow.record import digest

#: In place of a fingerprint that cannot be taken. It never counts as unchanged.
UNKNOWN = "unknown"


@dataclass(frozen=True)
class SceneResult:
    """`record` is the content of `run.json`. A failed scene has only its `error`."""

    name: str
    folder: Path
    record: dict[str, Any] = field(default_factory=dict, repr=False)
    accuracy: Assessment | None = None
    skipped: bool = False
    error: str | None = None

    @classmethod
    def failed(cls, name: str, folder: Path, error: Exception) -> "SceneResult":
        return cls(name, folder, error=cause(error))


class BatchError(LandclassError):
    """Some scenes failed. `results` holds every scene's result."""

    def __init__(self, results: Sequence[SceneResult], directory: Path) -> None:
        failed = [result for result in results if result.error]
        lines = "".join(f"\n{result.name}: {result.error}" for result in failed[:10])
        super().__init__(
            f"{len(failed)} of {len(results)} failed; see {directory / 'summary.csv'}.{lines}"
        )
        self.results = results


def cause(error: Exception) -> str:
    return (
        str(error)
        if isinstance(error, LandclassError)
        else redact(f"{type(error).__name__}: {error}")
    )


def produce(
    folder: Path,
    identity: dict[str, Any],
    force: bool,
    make: Callable[[Path], tuple[dict[str, Any], Assessment | None]],
) -> SceneResult:
    """`make` writes into an empty folder, and returns what to record and the accuracy."""
    recover(folder)
    earlier = None if force else intact_record(folder)
    known = all(identity["inputs"].values()) and identity.get("pool") != UNKNOWN
    if earlier and known and earlier.get("identity") == digest(identity) and _same_version(earlier):
        measured = "accuracy.json" in earlier["files"]
        figures = (
            Assessment(json.loads((folder / "accuracy.json").read_bytes())) if measured else None
        )
        return SceneResult(folder.name, folder, earlier, figures, skipped=True)
    require_replaceable(folder, ["classes.tif", "model.json", RECORD], identity["inputs"])
    with replaced(folder, identity["inputs"]) as stage:
        record, accuracy = make(stage)
        record = to_json(
            record
            | {
                "inputs": identity["inputs"],
                "identity": digest(identity),
                "files": file_sizes(stage),
            }
        )
        write_json(stage / RECORD, record)
    return SceneResult(folder.name, folder, record, accuracy)


def _same_version(record: dict[str, Any]) -> bool:
    return bool(record["versions"].get("landclass") == landclass.__version__)
