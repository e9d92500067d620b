"""The keys of a config."""

import glob
import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    PrivateAttr,
    ValidationInfo,
    field_validator,
    model_validator,
)

from landclass._util.paths import is_local, locate
from landclass._util.settings import Count, Number, Positive, Text, Texts, Whole, as_list
from landclass.accuracy.design import Allocation
from landclass.config.fields import (
    ClassifierEntry,
    Corrections,
    Crs,
    FeatureEntry,
    Listed,
    Location,
    Section,
    Source,
    SpatialEntry,
    folder_of,
    short,
)
from landclass.config.sources import Masking, SourceConfig
from landclass.legend import MAX_CODE, parse_colour
from landclass.outputs.overwriting import SIDECARS
from landclass.outputs.staging import read_record
from landclass.truth.formats import is_raster

_SIDECARS = *SIDECARS, ".hdr", ".qml"


class TruthConfig(Section):
    path: Source
    field: Text | None = None
    layer: Text | None = None
    crs: Text | None = None
    ignore: Texts | None = None

    @model_validator(mode="after")
    def _labelled(self) -> Self:
        if self.field is None and not is_raster(self.path):
            raise ValueError("needs the key 'field', the column that holds the classes. Add it.")
        return self


class TrainingConfig(TruthConfig):
    #: In pixels, as is `buffer`.
    erode: Annotated[Number, Field(ge=0, le=1000)] = 0
    scope: Literal["scene", "batch"] | None = None


class TestConfig(TruthConfig):
    __test__ = False  # not for pytest

    design: Literal["simple_random", "stratified"] | None = None
    strata: Location | None = None
    buffer: Annotated[Number, Field(ge=0, le=100_000)] | None = None


Fraction = Annotated[Number, Field(gt=0, lt=1)]


class SampleConfig(Section):
    """The options of `landclass sample`."""

    size: Count | None = None
    target_se: Fraction = 0.01
    expected: Fraction | dict[Text, Fraction] | None = None
    allocation: Allocation = Allocation.PROPORTIONAL
    minimum: Annotated[Whole, Field(ge=2, le=1_000_000)] | None = None
    seed: Annotated[Whole, Field(ge=0)] = 0


class ClassConfig(Section):
    code: Annotated[Whole, Field(ge=0, le=MAX_CODE)] | None = None
    colour: Annotated[Text, AfterValidator(parse_colour)] | None = None
    parts: Texts | None = Field(default=None, alias="from")


def _class_entry(value: Any) -> Any:
    """``water: 5`` gives a code and ``water: blue`` a colour."""
    if isinstance(value, dict | BaseModel) or value is None:
        return value or {}
    return {"code" if isinstance(value, int) else "colour": value}


class GridConfig(Section):
    """The grid of an output. By default it is the scene's own, or north-up for control points."""

    crs: Crs | None = None
    resolution: Positive | None = None
    like: Location | None = None

    @model_validator(mode="after")
    def _one_grid(self) -> Self:
        if self.like and (self.crs or self.resolution):
            raise ValueError("'like' already sets the grid. Remove 'crs' and 'resolution'.")
        return self


class OutputConfig(GridConfig):
    directory: Location = Field("out", validate_default=True)
    confidence: bool = False
    probabilities: bool = False
    distance: bool = False
    report: bool = True
    mosaic: bool = False


def _no_auto(value: Any) -> Any:
    return None if value == "auto" else value


def _scheduler(text: str) -> str:
    if text.lower() in ("threads", "processes"):
        return text.lower()
    if not re.fullmatch(r"(\w+://)?\S+:\d+", text):
        raise ValueError("should be threads, processes, or an address such as tcp://127.0.0.1:8786")
    return text


class ComputeConfig(Section):
    scheduler: Annotated[Text, AfterValidator(_scheduler)] | None = None
    workers: Annotated[Count, Field(le=1024)] | None = None
    chunk: Annotated[Count | None, BeforeValidator(_no_auto)] = None


class Method(Section):
    """How a scene is mapped. A scene may override any of these."""

    training: TrainingConfig | None = None
    test: TestConfig | None = None
    model: Location | None = None
    allow_mismatch: bool | None = None
    corrections: Corrections | None = None
    features: Annotated[list[FeatureEntry], Listed, Field(min_length=1)] | None = None
    classifier: ClassifierEntry | None = None
    spatial: SpatialEntry | None = None


class SceneConfig(Method, SourceConfig):
    name: Text = ""

    @model_validator(mode="after")
    def _named(self) -> Self:
        self.name = self.name or self.default_name
        if (
            self.name.startswith(".")
            or self.name != self.name.strip()
            or any(c in '/\\:*?"<>|' or c < " " for c in self.name)
            or len(self.name.encode()) > 200
        ):
            raise ValueError(
                f"'{self.name}' cannot be a folder's name. Give the scene a plain 'name'."
            )
        return self


class Learning(Method):
    classes: dict[Text, Annotated[ClassConfig, BeforeValidator(_class_entry)]] = Field(
        default_factory=dict
    )


class Config(Learning, Masking):
    scenes: list[SceneConfig] = Field(min_length=1)
    output: Annotated[OutputConfig, short("directory")] = Field({}, validate_default=True)
    compute: ComputeConfig = Field({}, validate_default=True)
    _files: tuple[str, ...] = PrivateAttr(())

    @property
    def files(self) -> tuple[str, ...]:
        """The file that the config was read from, if any. It is an input too."""
        return self._files

    @field_validator("scenes", mode="before")
    @classmethod
    def _expand(cls, scenes: Any, info: ValidationInfo) -> list[Any]:
        entries = [
            entry if isinstance(entry, dict | BaseModel) else {"path": entry}
            for entry in as_list(scenes)
        ]
        return [scene for entry in entries for scene in _matches(entry, folder_of(info))]

    @model_validator(mode="after")
    def _inherit(self) -> Self:
        """Give each scene the shared settings that it does not override."""
        seen: set[str] = set()
        for scene in self.scenes:
            if scene.name.lower() in seen:
                raise ValueError(
                    f"two scenes are named '{scene.name}' and would share an output folder. "
                    "Give each its own 'name'."
                )
            if scene.name.lower() in ("index.html", "summary.csv", "mosaic" * self.output.mosaic):
                raise ValueError(
                    f"the batch's own output is named '{scene.name}'. Give the scene another "
                    "'name'."
                )
            seen.add(scene.name.lower())
            scene.mask, scene.aoi = [*scene.mask, *self.mask], scene.aoi or self.aoi
            learning = {"training", "features", "classifier"}
            skipped = learning if scene.model else {"model"} if scene.training else set()
            for key in Method.model_fields.keys() - skipped:
                if getattr(scene, key) is None:
                    setattr(scene, key, getattr(self, key))
            if (scene.training is None) == (scene.model is None):
                raise ValueError(
                    f"scene '{scene.name}' needs either 'training' or 'model'. "
                    f"Give one, such as training: {{path: train.gpkg, field: label}}."
                )
            if scene.model and (fixed := [key for key in sorted(learning) if getattr(scene, key)]):
                raise ValueError(
                    f"'{fixed[0]}' is fixed by the saved model. Remove it, or train anew."
                )
        return self


def _is_result(path: Path) -> bool:
    return path.name in (read_record(path.parent) or {}).get("files", ())


def _matches(entry: Any, folder: Path) -> list[Any]:
    """One entry for each file that an entry's pattern matches."""
    pattern = entry.get("path") if isinstance(entry, dict) else None
    if not isinstance(pattern, str) or not is_local(pattern) or glob.escape(pattern) == pattern:
        return [entry]
    if os.path.exists(locate(pattern, folder)):
        return [entry]
    found = sorted(glob.glob(os.path.expanduser(pattern), root_dir=folder, recursive=True))
    found = [
        path for path in found if not path.endswith(_SIDECARS) and not _is_result(folder / path)
    ]
    if not found:
        raise ValueError(f"no file matches '{pattern}' in {folder}. Check the pattern.")
    return [{**entry, "path": path} for path in found]
