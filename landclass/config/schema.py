"""The keys of a config."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    Field,
    PrivateAttr,
    ValidationInfo,
    field_validator,
    model_validator,
)

from landclass._util.settings import (
    Count,
    Listed,
    Number,
    Positive,
    ShortForm,
    Text,
    Texts,
    Whole,
    as_list,
)
from landclass.accuracy.design import Allocation
from landclass.config.entries import ClassifierEntry, Corrections, FeatureEntry, SpatialEntry
from landclass.config.fields import (
    Crs,
    Location,
    Section,
    folder_of,
    short,
)
from landclass.config.patterns import is_pattern, matching
from landclass.config.sources import Masking, SourceConfig
from landclass.config.truth_fields import Encoding, Sources
from landclass.estimators import Estimator
from landclass.legend import MAX_CODE, parse_colour
from landclass.truth.formats import is_raster

_FIXED_BY_A_MODEL = "classifier", "features", "training"


class TruthConfig(Section):
    """Labelled polygons, points or pixels."""

    path: Sources
    field: Text | None = None
    where: Text | None = None
    encoding: Encoding | None = None
    layer: Text | None = None
    crs: Text | None = None
    ignore: Texts | None = None

    @model_validator(mode="after")
    def _labelled(self) -> Self:
        if self.field is None and not is_raster(self.path):
            raise ValueError("needs the key 'field', the column that holds the classes. Add it.")
        return self


class TrainingConfig(TruthConfig):
    """The truth to learn from."""

    #: In pixels, as is `buffer`.
    erode: Annotated[Number, Field(ge=0, le=1000)] = 0
    scope: Literal["scene", "batch"] | None = None


class TestConfig(TruthConfig):
    """The truth to assess the map with."""

    __test__ = False  # not for pytest

    design: Literal["simple_random", "stratified"] | None = None
    strata: Location | None = None
    buffer: Annotated[Number, Field(ge=0, le=100_000)] | None = None


class ZonesConfig(Section):
    """The polygons to measure areas in, and the field that names them."""

    path: Sources
    by: Text | None = None
    where: Text | None = None
    encoding: Encoding | None = None
    layer: Text | None = None
    crs: Text | None = None


class ParcelsConfig(Section):
    """The polygons that get one class each, and the field of their declared class, if any."""

    path: Sources
    declared: Text | None = None
    where: Text | None = None
    encoding: Encoding | None = None
    layer: Text | None = None
    crs: Text | None = None


class ObjectsConfig(Section):
    """The groups of pixels that get one class each, and how that class is decided."""

    parcels: Annotated[ParcelsConfig, short("path")] | None = None
    #: The mean size of a segment, in pixels.
    segments: Annotated[Whole, Field(ge=4, le=10_000)] | None = None
    decide: Literal["vote", "features"] = "vote"

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.parcels is None) == (self.segments is None):
            raise ValueError(
                "needs either 'parcels' or 'segments'. Give one, such as {parcels: fields.gpkg}."
            )
        return self


class ChangeConfig(Section):
    """The change between a batch's maps, which are taken in the order of its scenes."""

    group: Texts | dict[Text, Texts] = Field(default_factory=list)
    dates: Texts | None = None


def _switch(value: Any) -> Any:
    """``true`` asks for a section with its defaults, and ``false`` for none."""
    if isinstance(value, bool):
        return {} if value else None
    return value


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
    """A class's code and colour in a map, and the labels that are merged into it."""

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
    """Where to write, and what besides the class map."""

    directory: Location = Field("out", validate_default=True)
    confidence: bool = False
    probabilities: bool | Literal["percent"] = False
    distance: bool = False
    features: bool = False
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
    """How the work is shared out. It never changes a result."""

    scheduler: Annotated[Text, AfterValidator(_scheduler)] | None = None
    workers: Annotated[Count, Field(le=1024)] | None = None
    chunk: Annotated[Count | None, ShortForm(_no_auto, words=("auto",))] = None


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
    objects: ObjectsConfig | None = None


class SceneConfig(Method, SourceConfig):
    """One scene, with any settings of its own."""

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
    """How scenes are mapped, and into which classes."""

    classes: dict[
        Text, Annotated[ClassConfig, ShortForm(_class_entry, ("string", "integer", "null"))]
    ] = Field(default_factory=dict)


class Config(Learning, Masking):
    """The scenes to map, and the settings that they share."""

    scenes: Annotated[list[Annotated[SceneConfig, short("path")]], Listed] = Field(min_length=1)
    output: Annotated[OutputConfig, short("directory")] = Field({}, validate_default=True)
    compute: ComputeConfig = Field({}, validate_default=True)
    zones: Annotated[ZonesConfig, short("path")] | None = None
    change: Annotated[ChangeConfig | None, ShortForm(_switch, ("boolean",))] = None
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
        return [*_matches(entry, folder_of(info)) for entry in entries]

    @model_validator(mode="after")
    def _inherit(self) -> Self:
        """Give each scene the shared settings that it does not override."""
        self._check_names()
        if self.change and len(self.scenes) < 2:
            raise ValueError("'change' needs two scenes or more. List them from the earliest on.")
        for scene in self.scenes:
            scene.mask = [*scene.mask, *self.mask]
            scene.aoi = scene.aoi or self.aoi
            for key in self._keys_inherited_by(scene):
                if getattr(scene, key) is None:
                    setattr(scene, key, getattr(self, key))
            _check_learning(scene)
        return self

    def _check_names(self) -> None:
        reserved = {"index.html", "summary.csv"}
        if self.output.mosaic:
            reserved.add("mosaic")
        if self.change:
            reserved.add("change")
        if self.zones:
            reserved.add("areas")
        seen: set[str] = set()
        for scene in self.scenes:
            if scene.name.lower() in seen:
                raise ValueError(
                    f"two scenes are named '{scene.name}' and would share an output folder. "
                    "Give each its own 'name'."
                )
            if scene.name.lower() in reserved:
                raise ValueError(
                    f"the batch's own output is named '{scene.name}'. Give the scene another "
                    "'name'."
                )
            seen.add(scene.name.lower())

    def _keys_inherited_by(self, scene: SceneConfig) -> set[str]:
        """A scene's own `model` sets aside the shared training, and the other way round."""
        keys = set(Method.model_fields)
        if scene.model:
            keys -= set(_FIXED_BY_A_MODEL)
            if isinstance(self.classifier, Estimator) and self.training is None:
                keys.add("classifier")  # with nothing to train, it is there to permit the models'
        elif scene.training:
            keys.remove("model")
        return keys


def _check_learning(scene: SceneConfig) -> None:
    """Require either a model, or the settings to train one."""
    if (scene.training is None) == (scene.model is None):
        raise ValueError(
            f"scene '{scene.name}' needs either 'training' or 'model'. "
            "Give one, such as training: {path: train.gpkg, field: label}."
        )
    if scene.model:
        # An estimator beside a model changes nothing: it permits the model's own to run.
        given = [(key, getattr(scene, key)) for key in _FIXED_BY_A_MODEL]
        fixed = [key for key, value in given if value and not isinstance(value, Estimator)]
        if fixed:
            raise ValueError(f"'{fixed[0]}' is fixed by the saved model. Remove it, or train anew.")


def _matches(entry: Any, folder: Path) -> list[Any]:
    """Make one entry for each file that an entry's pattern matches."""
    pattern = entry.get("path") if isinstance(entry, dict) else None
    if not isinstance(pattern, str) or not is_pattern(pattern, folder):
        return [entry]
    found = matching(pattern, folder)
    if not found:
        raise ValueError(f"no file matches '{pattern}' in {folder}. Check the pattern.")
    return [{**entry, "path": path} for path in found]
