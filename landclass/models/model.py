"""A trained model, and its file: plain, versioned JSON that never runs code."""

import json
import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from landclass import __version__
from landclass._util.json_values import to_json, without_secrets
from landclass.classifiers import Classifier
from landclass.classifiers.shares import ByShares
from landclass.corrections import make_correction
from landclass.corrections.base import Correction
from landclass.errors import InputError, concerning
from landclass.estimators import Estimator, make_classifier
from landclass.features import (
    bands_used,
    bind,
    make_feature,
    outputs_of,
    pixel_planes,
    planes_of,
    uses_floors,
)
from landclass.features.context import Context
from landclass.legend import Legend
from landclass.models.mismatch import MismatchTest
from landclass.models.predictor import Predictor
from landclass.opening.reading import from_dicts, to_dicts
from landclass.opening.sources import Recipe
from landclass.outputs.overwriting import MODEL
from landclass.outputs.staging import staged, write_json
from landclass.spatial import Spatial
from landclass.truth.footprint import Footprint
lazy from landclass.classifiers.blend import Blend
lazy from landclass.corrections.hooks import Hook
lazy from landclass.models.display import model_html
lazy from landclass.outputs.destinations import require_free

#: Format 2 adds `reading` and `floors`, which the first release would ignore. Others are format 1.
FORMAT = 2


@dataclass(repr=False)
class Model:
    """The whole recipe from a scene to its map: how to read it, its features, and the fitted rule.

    `landclass.train` makes one, `save` stores it, and `landclass.classify` applies it.

    Examples
    --------
    >>> import landclass
    >>> model = landclass.load_model("tests/format1/gaussian.json")
    >>> model.legend.names[:2]
    ['developed', 'forest']
    """

    legend: Legend
    #: The legend positions of the classifier's classes. In a batch a scene may lack some.
    trained: list[int]
    recipe: Recipe
    predictor: Predictor
    mismatch_test: MismatchTest
    #: Pixels and polygons by class, and what was lost.
    training: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    #: Recognises the ground that was trained on. Models of the first release have none.
    footprint: Footprint | None = None
    #: The files that it was trained from, which `save` never replaces. They are not stored.
    sources: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        self.recipe = replace(self.recipe, trained=True)

    @property
    def classifier(self) -> Classifier:
        """The fitted classifier."""
        return self.predictor.classifier

    def with_spatial(self, spatial: Spatial | None) -> Model:
        """Give the same model with other spatial steps, or with its own for None."""
        return replace(
            self, predictor=replace(self.predictor, spatial=spatial or self.predictor.spatial)
        )

    def permitted_by(self, classifier: Any) -> Model:
        """Give the model ready to run, where a config repeats its estimator as `classifier`."""
        own = self.classifier
        if classifier is not None:
            if not isinstance(own, Estimator):
                raise InputError(
                    "'classifier' is fixed by the saved model. Remove it, or train anew."
                )
            own = own.permitted_by(classifier)
        if isinstance(own, Estimator):
            own.source.require_permitted()
        return replace(self, predictor=replace(self.predictor, classifier=own))

    @property
    def positions(self) -> np.ndarray:
        """The legend position for each index that the classifier gives."""
        return np.array([*self.trained, len(self.legend), len(self.legend) + 1])

    def __repr__(self) -> str:
        return (
            f"<Model: {self.classifier.method}, {len(self.trained)} classes, "
            f"{len(self.recipe.features)} features>"
        )

    def _repr_html_(self) -> str:
        return model_html(self.legend, self.training, self.predictor, self.notes)

    def to_dict(self) -> dict[str, Any]:
        """Give the content of `model.json`."""
        recipe = self.recipe
        reading = to_dicts(recipe.readings)
        has_new_parts = (
            uses_floors(recipe.features)
            or isinstance(self.classifier, ByShares)
            or any(isinstance(feature, Context) for feature in recipe.features)
        )
        content = {
            "format": FORMAT if reading or has_new_parts else 1,
            "landclass": __version__,
            "legend": self.legend.to_dict(),
            "trained": [self.legend.classes[at].code for at in self.trained],
            "bands": bands_used(recipe.features),
            "reading": reading,
            "corrections": [step.spec() for step in recipe.corrections],
            "member_corrections": {
                name: [step.spec() for step in own] for name, own in recipe.members.items()
            },
            "features": [feature.spec() for feature in recipe.features],
            "floors": uses_floors(recipe.features),
            "training": self.training,
            "notes": self.notes,
            "projection": to_json(self.predictor.projection),
            "classifier": self.classifier.to_dict(),
            "spatial": self.predictor.spatial.options(),
            "selection": to_json(self.predictor.selection),
            "likeness": self.mismatch_test.to_dict(),
            "footprint": self.footprint.to_dict() if self.footprint else None,
        }
        if recipe.first_release and not reading:
            del content["reading"]  # its absence is what marks such a model
        return content

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write the model as JSON. `force` replaces a file that is no landclass model."""
        require_free({Path(path): MODEL}, self.sources, force)
        with staged(Path(path).parent) as stage:
            self.write(stage / Path(path).name)

    def write(self, path: Path) -> None:
        """Write the model into a folder that nobody else sees yet. Users call `save`."""
        write_json(path, without_secrets(self.to_dict()))

    @classmethod
    def load(
        cls, path: str | os.PathLike[str], hooks: str | os.PathLike[str] | None = None
    ) -> Model:
        """Read a `model.json`. `hooks` permits its code to run, and is the folder of its files."""
        with concerning(path):
            try:
                data = json.loads(Path(path).read_bytes())
                if data["format"] not in (1, FORMAT):
                    raise InputError(
                        f"is a model of format {data['format']!r}, and this version reads "
                        f"1 and {FORMAT}. Upgrade landclass."
                    )
                with np.errstate(all="ignore"):
                    return cls._from_dict(data, None if hooks is None else Path(hooks))
            except InputError:
                raise
            except OSError as error:
                raise InputError(f"{error.strerror}. Give the path of a model.json.") from None
            except (
                ValueError,
                LookupError,
                TypeError,
                AttributeError,
                ArithmeticError,
                RecursionError,
            ) as error:
                raise InputError(
                    f"is not a whole landclass model ({type(error).__name__}: {error}). "
                    "Copy it again, or train anew."
                ) from None

    @classmethod
    def _from_dict(cls, data: dict[str, Any], hooks: Path | None) -> Model:
        legend = Legend.from_dict(data["legend"])
        trained = [[item.code for item in legend].index(code) for code in data["trained"]]
        bands = [str(band) for band in data["bands"]]
        features = [make_feature(spec) for spec in data["features"]]
        for feature in features:
            feature.undefined_is_zero_ = not data.get("floors")
            if isinstance(feature, Context) and feature.basis is None:
                raise ValueError("its context has no basis")
        features = bind(features, bands)
        stored = data["classifier"]
        classifier: Any
        if stored["method"] == Blend.method:
            classifier = Blend.from_options("the classifier", stored["options"]).checked()
        else:
            classifier = make_classifier({"method": stored["method"], **stored["options"]}, hooks)
        names = [legend.names[at] for at in trained]
        planes, outputs = list(planes_of(features)), outputs_of(features)
        classifier.load(stored["parameters"], names, outputs)
        projection = None
        if outputs != planes:
            projection = np.array(data["projection"], float).reshape(len(outputs), 1 + len(planes))
            if not np.isfinite(projection).all():
                raise ValueError("the projection is not finite")
        predictor = Predictor(classifier, Spatial(**data["spatial"]), projection, data["selection"])

        def steps(specs: list[Any]) -> list[Correction]:
            return [make_correction(spec, hooks if Hook.name in spec else None) for spec in specs]

        members = {name: steps(specs) for name, specs in data["member_corrections"].items()}
        readings = from_dicts(data.get("reading", {}))
        recipe = Recipe(features, steps(data["corrections"]), members, readings)
        recipe = replace(recipe, first_release="reading" not in data)
        likeness = MismatchTest.from_dict(data["likeness"], names, pixel_planes(features))
        notes = list(map(str, data["notes"]))
        footprint = Footprint.from_dict(data["footprint"]) if data.get("footprint") else None
        training = dict(data["training"])
        return cls(legend, trained, recipe, predictor, likeness, training, notes, footprint)
