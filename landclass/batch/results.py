"""One folder's result: taken from an earlier run if nothing has changed, else made anew."""

import json
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import landclass
from landclass._util.json_values import to_json
from landclass.accuracy.assessment import Assessment
from landclass.errors import LandclassError, listing, plural, redact
from landclass.outputs.folders import (
    file_sizes,
    intact_record,
    recover,
    replaced,
    require_replaceable,
)
from landclass.outputs.staging import RECORD, write_json
from landclass.report.caveats import caveats_of_making
from landclass.workflow.record import Outcome, digest
from landclass.workflow.steps import NO_TEST_PIXEL

#: In place of a fingerprint that cannot be taken. It never counts as unchanged.
UNKNOWN = "unknown"
_MOST_INHERITED = 10


@dataclass(frozen=True)
class SceneResult:
    """What came of one scene of a run.

    Attributes
    ----------
    name, folder
        The scene's name, and the folder of its results.
    record
        The content of its `run.json`.
    accuracy
        Its accuracy, if that could be measured.
    skipped
        Whether nothing had changed, so that an earlier result was kept.
    error
        Why it failed, if it did. It then has no record.
    """

    name: str
    folder: Path
    record: dict[str, Any] = field(default_factory=dict, repr=False)
    accuracy: Assessment | None = None
    skipped: bool = False
    error: str | None = None
    #: Its map as a small PNG, if the worker that made the map has drawn one for the index.
    thumbnail: bytes | None = field(default=None, repr=False, compare=False)

    @classmethod
    def failed(cls, name: str, folder: Path, error: Exception) -> SceneResult:
        return cls(name, folder, error=cause(error))


class BatchError(LandclassError):
    """Some scenes failed. `results` holds every scene's result."""

    def __init__(
        self, results: Sequence[SceneResult], directory: Path, scenes: Collection[str]
    ) -> None:
        failed = [result for result in results if result.error]
        what = [result.name for result in failed if result.name not in scenes]  # as the mosaic
        if count := len(failed) - len(what):
            what.insert(0, f"{count} of {plural(len(scenes), 'scene')}")
        lines = "".join(f"\n{result.name}: {result.error}" for result in failed[:10])
        super().__init__(f"{' and '.join(what)} failed; see {directory / 'summary.csv'}.{lines}")
        self.results = results


def cause(error: Exception) -> str:
    """Word an error for the summary of a batch."""
    if isinstance(error, LandclassError):
        return str(error)
    return redact(f"{type(error).__name__}: {error}")


def inherited_warnings(scenes: Sequence[SceneResult]) -> list[str]:
    """Word the serious warnings of some scenes for whatever is made from their maps.

    Those about a scene's own accuracy are left out, since they do not touch its map.
    """
    scenes_by_text: dict[str, list[str]] = {}
    for scene in scenes:
        of_accuracy = [NO_TEST_PIXEL, *(scene.accuracy["notes"] if scene.accuracy else ())]
        for caveat in caveats_of_making(scene.record):
            if caveat.serious and caveat.text not in of_accuracy:
                scenes_by_text.setdefault(caveat.text, []).append(scene.name)
    warnings = [f"{listing(names, 5)}: {text}" for text, names in scenes_by_text.items()]
    if more := warnings[_MOST_INHERITED:]:
        rest = f"The index has {plural(len(more), 'more warning')} about the scenes."
        return [*warnings[:_MOST_INHERITED], rest]
    return warnings


def current_record(folder: Path, identity: dict[str, Any]) -> dict[str, Any] | None:
    """Read the folder's `run.json`, if its results are whole and nothing has changed since."""
    if not all(identity["inputs"].values()) or identity.get("pool") == UNKNOWN:
        return None
    record = intact_record(folder)
    if record is None or record["versions"].get("landclass") != landclass.__version__:
        return None
    return record if record.get("identity") == digest(identity) else None


def kept_result(folder: Path, identity: dict[str, Any]) -> SceneResult | None:
    """Give a folder's earlier result, if it is current."""
    recover(folder)
    earlier = current_record(folder, identity)
    if not earlier:
        return None
    accuracy = None
    if "accuracy.json" in earlier["files"]:
        accuracy = Assessment(json.loads((folder / "accuracy.json").read_bytes()))
    return SceneResult(folder.name, folder, earlier, accuracy, skipped=True)


def produce(
    folder: Path, identity: dict[str, Any], force: bool, make: Callable[[Path], Outcome]
) -> SceneResult:
    """Keep a folder's result if it is current, or else replace it whole.

    `make` writes the new result into the empty folder that it is given.
    """
    if force:
        recover(folder)
    elif kept := kept_result(folder, identity):
        return kept

    inputs = identity["inputs"]
    require_replaceable(folder, ["classes.tif", "model.json", RECORD], inputs)
    with replaced(folder, inputs) as stage:
        record, accuracy = make(stage)
        record |= {"inputs": inputs, "identity": digest(identity), "files": file_sizes(stage)}
        write_json(stage / RECORD, record)
    return SceneResult(folder.name, folder, to_json(record), accuracy)
