"""The keys that say where a scene's pixels are, and what they mean."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PrivateAttr, model_validator

from landclass._util.paths import stem
from landclass._util.settings import (
    Listed,
    Number,
    Positive,
    ShortForm,
    Text,
    Texts,
    Whole,
    as_list,
)
from landclass.config.entries import Corrections
from landclass.config.fields import (
    Crs,
    Location,
    Section,
    Source,
    checked_by,
    short,
)
from landclass.config.series import Composite, Day, Every, Span
from landclass.geometry.matching import Motion
from landclass.geometry.warp import Resampling
from landclass.scenes.downloads.items import ItemInMemory, is_item, items_of
from landclass.scenes.sensors import sensor_named

#: As a mask, this sets aside the band masks that a saved model remembers.
NO_MASK = "none"
#: The keys of a scene that apply to an array too.
ARRAY_KEYS = "bands", "sensor", "nodata", "mask", "aoi"
_KINDS = "path", "files", "stack", "series"

Values = Annotated[list[Number], Listed, Field(min_length=1)]


def _order(value: Any) -> Any:
    return int(value) if value in ("1", "2", "3") else value


class GcpsConfig(Section):
    """Control points; without `path`, those in the raster itself."""

    path: Location | None = None
    crs: Crs | None = None
    order: Annotated[Literal["auto", 1, 2, 3, "tps"], BeforeValidator(_order)] = "auto"
    max_rmse: Positive = 5


class RegisterConfig(Section):
    """Co-registration onto a raster, or onto an earlier member of the stack."""

    to: Location
    model: Motion = "auto"


class MaskConfig(Section):
    """Pixels to leave out, by a band of the scene, another raster, or polygons."""

    band: Text | None = None
    path: Location | None = None
    polygons: Location | None = None
    drop: Values | None = None
    keep: Values | None = None
    bits: (
        Annotated[list[Annotated[Whole, Field(ge=0, le=23)]], Listed, Field(min_length=1)] | None
    ) = None
    #: In pixels. Alone, it widens the scene's other masks, such as a product's quality band.
    buffer: Annotated[Number, Field(ge=0, le=100)] | None = None

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        if self.only_widens and not (self.drop or self.keep or self.bits):
            return self
        if bool(self.band or self.path) == bool(self.polygons):
            raise ValueError(
                "needs 'band', 'path' or 'polygons'. Write, for example, {band: b8, keep: [0]}."
            )
        if sum(map(bool, (self.drop, self.keep, self.bits, self.polygons))) > 1:
            raise ValueError(
                "takes only one of 'drop', 'keep', 'bits' and 'polygons'. List two masks."
            )
        return self

    @property
    def only_widens(self) -> bool:
        """Whether it is a `buffer` alone."""
        return self.buffer is not None and not (self.band or self.path or self.polygons)

    @property
    def by_own_band(self) -> bool:
        """Whether it reads a band of the scene itself, and so applies to other scenes too."""
        return bool(self.band and not self.path)


def _mask_entry(value: Any) -> Any:
    """Text is the path of a raster, but for ``none``."""
    if isinstance(value, dict | MaskConfig):
        return value
    if value is False or str(value).lower() == NO_MASK:
        return {"band": NO_MASK}
    return {"path": value}


MaskEntry = Annotated[MaskConfig, ShortForm(_mask_entry, ("string", "boolean"))]


class AoiConfig(Section):
    """The area of interest, as polygons."""

    path: Source
    layer: Text | None = None
    crs: Text | None = None


class SunConfig(Section):
    """In degrees; the azimuth runs clockwise from north."""

    elevation: Annotated[Number, Field(gt=0, le=90)]
    azimuth: Annotated[Number, Field(ge=-180, le=360)] | None = None


class Masking(Section):
    """Which pixels to leave out."""

    mask: Annotated[list[MaskEntry], Listed] = Field(default_factory=list)
    aoi: Annotated[AoiConfig, short("path")] | None = None


class RasterConfig(Masking):
    """One raster or download, or a file for each band."""

    path: Location | None = None
    files: dict[Text, Location] | None = Field(default=None, min_length=1)
    bands: Texts | None = None
    sensor: Annotated[Text, checked_by(sensor_named)] | None = None
    nodata: float | Literal["none"] | None = None
    offset: Number | None = None
    sun: SunConfig | None = None
    quality: bool | None = None
    crs: Crs | None = None
    resolution: Positive | None = None
    resampling: Resampling | None = None
    gcps: Annotated[GcpsConfig, short("path")] | None = None
    register_to: Annotated[RegisterConfig, short("to")] | None = Field(
        default=None, alias="register"
    )

    @model_validator(mode="wrap")
    @classmethod
    def _take_item(cls, data: Any, validate: Callable[[Any], Self]) -> Self:
        """Take a STAC item from Python as the `path`, or as the whole entry."""
        if is_item(data):
            data = {"path": data}
        path = data.get("path") if isinstance(data, dict) else None
        if is_item(path):
            path = ItemInMemory.of(path)
        if not isinstance(path, ItemInMemory):
            return validate(data)
        source = validate({**data, "path": path})
        source.path = path  # validation keeps only its text
        return source

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        kinds = [key for key in _KINDS if key in type(self).model_fields]
        if sum(getattr(self, key) is not None for key in kinds) != 1:
            raise ValueError(f"needs exactly one of {', '.join(map(repr, kinds))}.")
        if self.files and self.bands:
            raise ValueError("'files' already names the bands. Remove 'bands'.")
        if self.gcps and self.register_to:
            raise ValueError("'gcps' and 'register' both place the scene. Keep one.")
        return self


class MemberConfig(RasterConfig):
    """One date or layer of a stack."""

    corrections: Corrections | None = None


class DateConfig(MemberConfig):
    """One scene of a series, or a pattern or a STAC ItemCollection that stands for several."""

    date: Day | None = None
    #: For a file whose bands are dates: their days, or "bands" if the bands are named for them.
    timeline: Literal["bands"] | Annotated[list[Day], Field(min_length=1)] | None = None


class SeriesConfig(Section):
    """The scenes of a series, or the STAC catalogue in which to search for them."""

    scenes: list[Annotated[DateConfig, short("path")]] | None = Field(default=None, min_length=1)
    catalog: Text | None = None
    collection: Texts | None = None
    #: In percent of a whole scene, as the catalogue states it.
    max_cloud: Annotated[Number, Field(ge=0, le=100)] | None = None
    _array: Any = PrivateAttr(None)
    _found: Any = PrivateAttr(None)

    @property
    def array(self) -> Any:
        """The (time, band, y, x) array or the Dataset that was given from Python, if one was."""
        return self._array

    @property
    def found(self) -> Any:
        """The result of its search, if `with_found` has fixed one."""
        return self._found

    def with_found(self, found: Any) -> Self:
        """Return a copy that keeps the result of its search, so that a run searches once."""
        fixed = self.model_copy()
        fixed._found = found
        return fixed

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        searches = self.catalog or self.collection or self.max_cloud is not None
        if self.scenes and not searches:
            return self
        if self.scenes or not (self.catalog and self.collection):
            raise ValueError(
                "should be a pattern, a list of scenes, or {catalog: URL, collection: NAME}."
            )
        return self


def _series_entry(value: Any) -> Any:
    """Anything but a search is a list of scenes, or one entry that stands for several."""
    if hasattr(value, "dims"):
        series = SeriesConfig(scenes=[DateConfig(path="array://series")])
        series._array = value
        return series
    if (items := items_of(value)) is not None:
        if not items:
            raise ValueError("holds no items. Search again over more ground or days.")
        return {"scenes": items}
    if isinstance(value, dict) and not is_item(value) and not value.keys() & {"path", "files"}:
        return value
    if isinstance(value, SeriesConfig):
        return value
    return {"scenes": list(value) if isinstance(value, Iterator) else as_list(value)}


def is_series(value: Any) -> bool:
    """Tell whether a Python object is an ItemCollection, or has both dates and bands."""
    if not hasattr(value, "dims"):
        return items_of(value) is not None
    has_bands = hasattr(value, "data_vars") or len(value.dims) > 3
    return has_bands and value.sizes.get("time", 0) > 1


class SourceConfig(RasterConfig):
    """A raster, a stack of them, or a series of dates."""

    series: (
        Annotated[SeriesConfig, ShortForm(_series_entry, ("string", "array", "object"))] | None
    ) = None
    dates: Span | None = None
    composite: Composite | None = None
    every: Every | None = None
    stack: dict[Text, Annotated[MemberConfig, short("path")]] | None = Field(
        default=None, min_length=1
    )
    _array: Any = PrivateAttr(None)

    @property
    def array(self) -> Any:
        """The array that was given as `path` from Python, if one was."""
        return self._array

    @model_validator(mode="wrap")
    @classmethod
    def _take_array(cls, data: Any, validate: Callable[[Any], Self]) -> Self:
        array = data.get("path") if isinstance(data, dict) else None
        if is_series(array):
            return validate({**data, "path": None, "series": array})
        if array is None or not hasattr(array, "dims"):
            return validate(data)
        if misplaced := (data.keys() & RasterConfig.keys()) - {"path", *ARRAY_KEYS}:
            raise ValueError(f"'{min(misplaced)}' is for a file. Give it to open_scene instead.")
        name = array.name if hasattr(array, "data") and array.name else "scene"
        source = validate({**data, "path": f"array://{name}"})
        source._array = array
        return source

    @model_validator(mode="after")
    def _members(self) -> Self:
        if self.stack:
            member_keys = RasterConfig.model_fields.keys() - Masking.model_fields.keys()
            if misplaced := self.model_fields_set & member_keys:
                key = min(misplaced).removesuffix("_to")
                raise ValueError(f"'{key}' belongs to one member of the stack. Move it there.")
            for name in self.stack:
                if "." in name:
                    raise ValueError(f"the member '{name}' has a dot in its name. Remove the dot.")
        return self

    @model_validator(mode="after")
    def _series_keys(self) -> Self:
        for key in "dates", "composite", "every":
            if getattr(self, key) and not self.series:
                raise ValueError(f"'{key}' is for a series. Give the scenes as 'series'.")
        if self.series and self.series.catalog and not self.dates:
            raise ValueError("a search needs 'dates', as in [2017-03-01, 2017-10-31]. Add them.")
        return self

    def members(self) -> dict[str, MemberConfig]:
        """Return the stack's members, with its masks added to their own."""
        return {
            name: member.model_copy(
                update={"mask": [*member.mask, *self.mask], "aoi": member.aoi or self.aoi}
            )
            for name, member in (self.stack or {}).items()
        }

    @property
    def default_name(self) -> str:
        """The name that its members, or the start that its files' names share, suggest."""
        if self.series:
            return "series"
        if self.stack:
            return "-".join(self.stack)
        if self.files:
            paths = list(self.files.values())
            shared_words = []
            for words in zip(*(stem(path).split("_") for path in paths)):
                if len(set(words)) > 1:
                    break
                shared_words.append(words[0])
            return "_".join(shared_words) or Path(paths[0]).parent.name or "scene"
        return stem(self.path or "scene")
