"""How a training scene was read, which its model remembers and applies to other scenes.

What the user states for the new scene comes first, then what the new file states about itself,
and the model's memory last. An override of something that the training file stated holds again
for a file that states the same.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from pydantic import Field
from rasterio.crs import CRS

from landclass.config.fields import Section
from landclass.config.sources import NO_MASK, MaskConfig
from landclass.errors import InputError, listing
from landclass.geometry.warp import Resampling
from landclass.series.season import Season

#: The key of a scene that is no member of a stack.
WHOLE = ""


class Reading(Section):
    """The keys of a scene's entry that travel with a model, and what they overrode."""

    mask: list[MaskConfig] = Field(default_factory=list)
    #: A `buffer` that stood alone among the masks.
    buffer: float | None = Field(default=None, gt=0, le=100)
    #: Names for a plain raster's bands, and the file's own, if it had any.
    bands: list[str] | None = None
    file_bands: list[str] | None = None
    #: The bands that were chosen of a product.
    product_bands: list[str] | None = None
    sensor: str | None = None
    #: Both are text, since JSON has no NaN.
    nodata: str | None = Field(default=None, pattern=r"^(none|nan|-?inf|-?\d+(\.\d+)?(e[-+]\d+)?)$")
    file_nodata: str | None = None
    offset: float | None = None
    file_offset: str | None = None
    #: The `scale` corrections that were given to `open_scene`.
    scale: list[dict[str, Any]] = Field(default_factory=list)
    #: Whether the values were scaled ones or floats, so that other files' scale tags apply.
    scale_tags: bool = False
    quality: bool | None = None
    resolution: float | None = Field(default=None, gt=0)
    resolution_unit: str | None = None
    resampling: Resampling | None = None
    #: Of a series: its composite and its periods.
    season: Season | None = None

    def names_for(self, own: Sequence[str] | None, count: int) -> list[str] | None:
        """Choose names for `count` bands that a file calls `own`, or None to leave them alone."""
        if self.bands is None:
            return None
        if own is None:
            mask_bands = [mask.band for mask in self.mask]
            without_masks = [band for band in self.bands if band not in mask_bands]
            for names in self.bands, without_masks:
                if len(names) == count:
                    return names
            return None
        if list(own) == self.file_bands:
            return self.bands
        if self.file_bands is None:
            return None
        # The same bands in another order, or with some added or missing
        renamed = {old: new for old, new in zip(self.file_bands, self.bands) if old != new}
        if {name.lower() for name in renamed.values()} & {name.lower() for name in own}:
            return None
        return [renamed.get(name, name) for name in own]

    def nodata_for(self, declared: float | None) -> float | Literal["none"] | None:
        """Choose the nodata override for a file that declares this value, or None for none."""
        if self.nodata is None or as_text(declared) not in (None, self.file_nodata):
            return None
        return "none" if self.nodata == "none" else float(self.nodata)

    def resolution_for(self, crs: CRS | None) -> float | None:
        """Give the remembered pixel size, unless the scene's coordinates are in another unit."""
        return self.resolution if unit_of(crs) == self.resolution_unit else None

    def masks_for(
        self, stated: Sequence[MaskConfig], has_band: Callable[[str], bool]
    ) -> list[MaskConfig]:
        """Join the stated masks with the remembered ones, unless a stated one is by a band too.

        A scene that lacks a remembered mask's band, and has no mask of its own, is refused.
        """
        own = [mask for mask in stated if mask.band != NO_MASK]
        if self.buffer and len(own) == len(stated):  # a stated buffer comes first, and so wins
            own.append(MaskConfig(buffer=self.buffer))
        if any(mask.by_own_band for mask in stated):
            return own
        missing = [mask.band for mask in self.mask if not has_band(str(mask.band))]
        if missing and all(mask.only_widens for mask in own):
            raise InputError(
                f"the model leaves out pixels by the band {listing(map(repr, missing))}, which "
                "this scene lacks. Give the scene a mask of its own, as in 'mask: clouds.tif' "
                "(--mask clouds.tif), or map every pixel with 'mask: none' (--mask none; in "
                'Python, mask="none").'
            )
        remembered = [mask for mask in self.mask if mask.band not in missing]
        return remembered + own


def reading_of_whole(readings: Mapping[str, Reading]) -> Reading:
    """Give the reading to apply to a single raster or array.

    If the model was trained on a stack, this holds its mask bands under names such as ``may.qa``.
    """
    if WHOLE in readings:
        return readings[WHOLE]
    masks = []
    for member, reading in readings.items():
        for mask in reading.mask:
            masks.append(mask.model_copy(update={"band": f"{member}.{mask.band}"}))
    return Reading(mask=masks, scale_tags=any(own.scale_tags for own in readings.values()))


def to_dicts(readings: Mapping[str, Reading]) -> dict[str, dict[str, object]]:
    """Convert readings to JSON values, leaving out those that state nothing."""
    stated = {name: reading.model_dump(exclude_defaults=True) for name, reading in readings.items()}
    return {name: keys for name, keys in stated.items() if keys}


def from_dicts(data: Mapping[str, object]) -> dict[str, Reading]:
    """Validate and rebuild the readings that `to_dicts` converted."""
    return {name: Reading.model_validate(keys) for name, keys in data.items()}


def stated_names(descriptions: Sequence[str | None]) -> list[str] | None:
    """List a file's own band names, or give None if they only count its bands or repeat."""
    names = [(text or "").strip() or f"b{n}" for n, text in enumerate(descriptions, 1)]
    counting = all(
        re.fullmatch(rf"b{n}|(?i:band[ _]?0?{n})", name) for n, name in enumerate(names, 1)
    )
    if counting or len({name.lower() for name in names}) < len(names):
        return None
    return names


def as_text(nodata: float | str | None) -> str | None:
    """Write a nodata value as the text that a `Reading` holds."""
    if nodata is None or isinstance(nodata, str):
        return nodata
    return repr(float(nodata))


def unit_of(crs: CRS | None) -> str | None:
    """Name the unit of a coordinate system's axes, such as "metre" or "degree"."""
    if crs is None:
        return None
    return "degree" if crs.is_geographic else str(crs.linear_units)
