"""The keys of a config."""

import glob
import os
from collections.abc import Callable
from itertools import takewhile
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_core import PydanticCustomError

from landclass.classifiers import make_classifier
from landclass.corrections import make_correction
from landclass.errors import choices
from landclass.features import make_feature
from landclass.grid import parse_crs
from landclass.legend import MAX_CODE, parse_colour
from landclass.paths import is_local, locate, stem
from landclass.settings import Count, Positive, Text, Texts, Whole, as_list, as_text


def _folder(info: ValidationInfo) -> Path:
    return Path((info.context or {}).get("folder", "."))


def _path(value: Any, info: ValidationInfo) -> Any:
    value = as_text(value)
    return locate(value, _folder(info)) if isinstance(value, str | os.PathLike) and value else value


def _source(value: Any, info: ValidationInfo) -> Any:
    """A path; from Python, a GeoDataFrame too."""
    if not hasattr(value, "geometry") and not (
        isinstance(as_text(value), str | os.PathLike) and value != ""
    ):
        raise ValueError("should be a path")
    return _path(value, info)


def _crs(text: str) -> str:
    parse_crs(text)
    return text


def _short(key: str) -> BeforeValidator:
    """Lets a section be written as the value of its main key alone."""
    return BeforeValidator(
        lambda value: value if isinstance(value, dict | BaseModel) else {key: value}
    )


def _made(make: Callable[..., Any], describe: Callable[[Any], Any]) -> Any:
    return Annotated[Any, AfterValidator(make), PlainSerializer(describe)]


Location = Annotated[str, BeforeValidator(_path), Field(min_length=1)]
Source = Annotated[
    Any,
    BeforeValidator(_source),
    PlainSerializer(lambda value: value if isinstance(value, str) else "GeoDataFrame"),
]
Crs = Annotated[Text, AfterValidator(_crs)]
CorrectionEntry: Any = _made(
    lambda spec, info: make_correction(spec, _folder(info)), lambda made: made.spec()
)
FeatureEntry: Any = _made(lambda spec: make_feature(spec), lambda made: made.spec())
ClassifierEntry: Any = _made(
    lambda spec: make_classifier(spec), lambda made: {"method": made.method, **made.options()}
)
Corrections = Annotated[list[CorrectionEntry], BeforeValidator(as_list)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        data = {"colour" if key == "color" else key: value for key, value in data.items()}
        for key in data:
            if key not in cls.model_fields:
                context = {"key": key, "advice": choices(key, cls.model_fields)}
                raise PydanticCustomError("unknown_key", "is an unknown key. {advice}", context)
        return {key: value for key, value in data.items() if value is not None}


class GcpsConfig(Section):
    """Control points; without `path`, those in the raster itself."""

    path: Location | None = None
    crs: Crs | None = None
    order: Annotated[
        Literal["auto", 1, 2, 3, "tps"],
        BeforeValidator(lambda v: int(v) if v in ("1", "2", "3") else v),
    ] = "auto"
    max_rmse: Positive = 5


class SourceConfig(Section):
    """Where a scene's pixels are, and what they mean."""

    path: Location | None = None
    files: dict[Text, Location] | None = Field(None, min_length=1)
    bands: Texts | None = None
    nodata: float | Literal["none"] | None = None
    crs: Crs | None = None
    gcps: Annotated[GcpsConfig, _short("path")] | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.path is None) == (self.files is None):
            raise ValueError("needs exactly one of 'path' and 'files'.")
        if self.files and self.bands:
            raise ValueError("'files' already names the bands. Remove 'bands'.")
        return self

    @property
    def default_name(self) -> str:
        if self.files:
            stems = [stem(path) for path in self.files.values()]
            parts = zip(*(name.split("_") for name in stems))
            shared = "_".join(
                same[0] for same in takewhile(lambda part: len(set(part)) == 1, parts)
            )
            return shared or Path(next(iter(self.files.values()))).parent.name or "scene"
        return stem(self.path or "scene")


class TruthConfig(Section):
    path: Source
    field: Text
    layer: Text | None = None
    crs: Text | None = None
    ignore: Texts | None = None


class TrainingConfig(TruthConfig):
    pass


class TestConfig(TruthConfig):
    __test__ = False  # not for pytest


class ClassConfig(Section):
    code: Annotated[Whole, Field(ge=0, le=MAX_CODE)] | None = None
    colour: Annotated[Text, AfterValidator(parse_colour)] | None = None


def _class_entry(value: Any) -> Any:
    """``water: 5`` gives a code and ``water: blue`` a colour."""
    if isinstance(value, dict | BaseModel) or value is None:
        return value or {}
    return {"code" if isinstance(value, int) else "colour": value}


class OutputConfig(Section):
    directory: Location = Field("out", validate_default=True)
    confidence: bool = False
    probabilities: bool = False
    report: bool = True


class ComputeConfig(Section):
    workers: Annotated[Count, Field(le=1024)] | None = None
    chunk: Annotated[
        Count | None, BeforeValidator(lambda value: None if value == "auto" else value)
    ] = None


class Method(Section):
    """How a scene is mapped. A scene may override any of these."""

    training: TrainingConfig | None = None
    test: TestConfig | None = None
    model: Location | None = None
    corrections: Corrections | None = None
    features: (
        Annotated[list[FeatureEntry], BeforeValidator(as_list), Field(min_length=1)] | None
    ) = None
    classifier: ClassifierEntry | None = None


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


class Config(Learning):
    scenes: list[SceneConfig] = Field(min_length=1)
    output: Annotated[OutputConfig, _short("directory")] = Field({}, validate_default=True)
    compute: ComputeConfig = Field({}, validate_default=True)

    @field_validator("scenes", mode="before")
    @classmethod
    def _expand(cls, scenes: Any, info: ValidationInfo) -> list[Any]:
        entries = [
            entry if isinstance(entry, dict | BaseModel) else {"path": entry}
            for entry in as_list(scenes)
        ]
        return [scene for entry in entries for scene in _matches(entry, _folder(info))]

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
            seen.add(scene.name.lower())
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


def _matches(entry: Any, folder: Path) -> list[Any]:
    """One entry for each file that an entry's pattern matches."""
    pattern = entry.get("path") if isinstance(entry, dict) else None
    if not isinstance(pattern, str) or not is_local(pattern) or glob.escape(pattern) == pattern:
        return [entry]
    if os.path.exists(locate(pattern, folder)):
        return [entry]
    found = sorted(glob.glob(os.path.expanduser(pattern), root_dir=folder, recursive=True))
    found = [
        path for path in found if not path.endswith((".aux.xml", ".ovr", ".msk", ".hdr", ".qml"))
    ]
    if not found:
        raise ValueError(f"no file matches '{pattern}' in {folder}. Check the pattern.")
    return [{**entry, "path": path} for path in found]
