"""Whether a scene is like the one that a model was trained on."""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from landclass.classifiers import MaximumLikelihood
from landclass.engine.compute import Compute
from landclass.errors import InputError
from landclass.features import FeatureScene, pixel_planes
from landclass.opening.sources import Stack
from landclass.scenes.probe import probe
from landclass.scenes.scene import Scene

TAIL = 0.01
# Of the share of pixels that resemble a class, against that share on the training scene
_REFUSED, _NOTED = 0.2, 0.6
_FARTHER = 10
_SEASON = "It may show another season, which no correction undoes. "
_REMEDY = (
    "Train on this scene, or train one model on both: list them under 'scenes' in a config, and "
    "set 'scope: batch' under 'training'."
)
_SAME_UNITS = " For that, give them corrections that lead to the same units, such as 'toa'."
_NORMALISE = (
    " If it shows the same ground in the same season, run a config with 'model' and "
    "'corrections: [{normalise: {reference: TRAINING_SCENE}}]'."
)
_ITS_CORRECTIONS = " Beside 'reference', list the model's own, as in 'corrections: [dos1]'."
_ANYWAY = " To map it anyway, set 'allow_mismatch: true' (--allow-mismatch)."


@dataclass(frozen=True)
class MismatchTest:
    """Plain Gaussian classes stand in for any classifier, so that one rule serves all."""

    gaussians: MaximumLikelihood
    #: On the training scenes: the share of pixels beyond their class's tail, and the median d².
    beyond: float
    median: float
    #: The units and sensors that were trained on; for a stack, by member.
    origins: list[dict[str, Any]]
    #: The positions of the features that the Gaussians judge, if that is not all of them.
    judged: list[int] | None = None

    @classmethod
    def learn(
        cls,
        values: np.ndarray,
        labels: np.ndarray,
        probed: np.ndarray,
        origins: list[dict[str, Any]],
        judged: list[int] | None = None,
    ) -> MismatchTest:
        """Fit to the samples' judged features, and measure a probe of all features by that."""
        gaussians = MaximumLikelihood().fit(values, labels)
        measures = _measure(gaussians, _columns(probed, judged) if len(probed) else values)
        distinct = [origin for at, origin in enumerate(origins) if origin not in origins[:at]]
        return cls(gaussians, *measures, distinct, judged)

    def outliers(self, values: np.ndarray) -> np.ndarray:
        """Tell which rows of (pixels, features) resemble no class."""
        squares, limit = _squares(self.gaussians, _columns(values, self.judged))
        return squares > limit

    def require(self, scene: FeatureScene, allow: bool, compute: Compute) -> list[str]:
        """Refuse a scene that plainly does not match, unless `allow` is set. Returns notes."""
        problems, notes = list(self._other_origins(scene)), []
        if len(values := probe(scene, pixel_planes(scene.asked), compute)):
            beyond, median = _measure(self.gaussians, _columns(values, self.judged))
            alike = (1 - beyond + 0.002) / (1 - self.beyond + 0.002)
            finding = (
                f"{beyond:.0%} of its pixels resemble no class, against {self.beyond:.0%} on the "
                "training scene"
            )
            if alike < _REFUSED or (beyond > 0.9 and median > _FARTHER * self.median):
                problems.append(finding)
            elif alike < _NOTED:
                notes.append(f"The model fits this scene poorly: {finding}. {_SEASON}{_REMEDY}")
        if problems and not allow:
            raise InputError(
                f"scene '{scene.info.name}' does not match the model: {'; '.join(problems)}. "
                f"{_remedies(scene, bool(self._other_origins(scene)))}"
            )
        return notes + [f"Mapped in spite of a mismatch: {problem}." for problem in problems]

    def _other_origins(self, scene: FeatureScene) -> list[str]:
        problems = []
        for origin in origins_of(scene):
            trained = [known for known in self.origins if known["member"] == origin["member"]]
            subject = f"member '{origin['member']}'" if origin["member"] else "it"
            for key, verb in ("units", "holds"), ("sensor", "is from"):
                known = sorted({str(known[key]) for known in trained})
                if known and origin[key] and not {origin[key], "None"} & set(known):
                    problems.append(
                        f"{subject} {verb} {origin[key]}, and the model was trained on "
                        f"{' and '.join(known)}"
                    )
        return problems

    def to_dict(self) -> dict[str, Any]:
        stored = {
            "origins": self.origins,
            "beyond_tail": self.beyond,
            "median_square": self.median,
            "gaussians": self.gaussians.to_dict()["parameters"],
        }
        return stored if self.judged is None else stored | {"judged": self.judged}

    @classmethod
    def from_dict(
        cls, data: Mapping[str, Any], names: list[str], features: list[str]
    ) -> MismatchTest:
        origins = [
            {key: origin[key] and str(origin[key]) for key in ("member", "units", "sensor")}
            for origin in data["origins"]
        ]
        judged = data.get("judged")
        if judged is not None:
            features = [features[at] for at in judged]
        gaussians = MaximumLikelihood().load(data["gaussians"], names, features)
        beyond, median = min(float(data["beyond_tail"]), 1), float(data["median_square"])
        return cls(gaussians, beyond, median, origins, judged)


def _remedies(scene: FeatureScene, has_other_origin: bool) -> str:
    """Say what to do about a refused scene, without offering what has been tried on it."""
    text = _REMEDY + _SAME_UNITS if has_other_origin else _SEASON + _REMEDY
    if not scene.info.has("normalise"):
        text += _NORMALISE
        if scene.info.fitted:
            text += _ITS_CORRECTIONS
    return text + _ANYWAY


def origins_of(scene: FeatureScene) -> list[dict[str, Any]]:
    """List the units and the sensor of a scene, or of each member of a stack."""
    members: Mapping[Any, Scene] = (
        scene.source.members if isinstance(scene.source, Stack) else {None: scene}
    )
    return [
        # Normalised onto another scene, its own sensor no longer shows.
        {
            "member": name,
            "units": part.info.units,
            "sensor": None if part.info.has("normalise") else part.info.sensor,
        }
        for name, part in members.items()
    ]


def _columns(values: np.ndarray, judged: list[int] | None) -> np.ndarray:
    return values if judged is None else values[:, judged]


def _squares(gaussians: MaximumLikelihood, values: np.ndarray) -> tuple[np.ndarray, float]:
    distance = gaussians.score_pixels(np.ascontiguousarray(values.T), distance=True).distance
    return distance.astype(float) ** 2, _tail_limit(len(gaussians.state_["kept"]))


def _tail_limit(features: int) -> float:
    """Give the squared distance beyond which `TAIL` of a class lies, by Wilson and Hilferty.

    That is within 1% of the chi-square quantile, for which every run would have to import SciPy.
    """
    variance = 2 / (9 * features)
    return features * NormalDist(1 - variance, variance**0.5).inv_cdf(1 - TAIL) ** 3


def _measure(gaussians: MaximumLikelihood, values: np.ndarray) -> tuple[float, float]:
    squares, limit = _squares(gaussians, values)
    return float(np.mean(squares > limit)), float(min(np.median(squares), 1e30))
