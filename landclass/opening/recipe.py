"""The recipe: how a scene is read, corrected and turned into features."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from landclass.corrections import make_correction
from landclass.corrections.base import Correction
from landclass.features.base import Feature
from landclass.opening.reading import Reading, reading_of_whole
from landclass.scenes.scene import TagUse
from landclass.series.season import Season


@dataclass(frozen=True)
class Recipe:
    """What turns a scene into features. `members` holds the corrections of a stack's members."""

    features: Sequence[Feature] = ()
    corrections: Sequence[Correction] = ()
    members: Mapping[str, Sequence[Correction]] = field(default_factory=dict)
    #: Band names, band masks, nodata and scaling: under `WHOLE`, or by member of a stack.
    readings: Mapping[str, Reading] = field(default_factory=dict)
    #: Whether it is a model's, and whether the first release trained that model.
    trained: bool = False
    first_release: bool = False

    def tag_use(self, reading: Reading) -> TagUse:
        """Tell which tags count in a raster that is to be read as `reading` remembers."""
        if self.first_release:
            return TagUse.NODATA_ONLY
        if self.trained and not reading.scale_tags:
            return TagUse.NO_SCALING
        return TagUse.ALL

    def with_remembered_scale(self) -> list[Correction]:
        """List the corrections, after the `scale` that the training array had been given."""
        specs = reading_of_whole(self.readings).scale
        return [*(make_correction(spec, None) for spec in specs), *self.corrections]

    @property
    def files(self) -> list[str]:
        steps = [*own for own in (self.corrections, *self.members.values())]
        return [*step.files() for step in steps]

    @property
    def season(self) -> Season | None:
        """The periods and the composite of the series that it was made for, if it was."""
        return reading_of_whole(self.readings).season
