"""From a map's labels beside the reference labels to everything that `accuracy.json` says."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from landclass._util.json_values import to_json
from landclass.accuracy import display
from landclass.accuracy.intervals import unit_interval
from landclass.accuracy.matrix import ErrorMatrix
from landclass.legend import MapClass

FORMAT = 1
_ARRAYS = {"matrix": int, "unclassified": int, "users": float, "producers": float, "f1": float}


class Assessment(Mapping[str, Any]):
    """A map's accuracy: the content of `accuracy.json`, by key or as attributes.

    As attributes, `matrix`, `unclassified`, `users`, `producers` and `f1` are arrays, with NaN for
    an undefined figure. Accuracies run from 0 to 1. A notebook shows the figures as tables.

    Examples
    --------
    >>> import numpy as np
    >>> from landclass.legend import Legend
    >>> classes = Legend.from_labels(["forest", "water"]).classes
    >>> mapped, reference = np.array([0, 0, 1, 1]), np.array([0, 1, 1, 1])
    >>> figures = measure(classes, mapped, reference, unit=np.arange(4))
    >>> accuracy = Assessment({"validation": "test", "unit": "point", **figures})
    >>> accuracy
    <Assessment: overall accuracy 75.0% (95% interval 30.1% to 95.4%), tested on 4 points>
    >>> accuracy.users
    array([0.5, 1. ])
    """

    def __init__(self, figures: Mapping[str, Any]) -> None:
        self._figures = to_json(dict(figures))

    def __getitem__(self, key: str) -> Any:
        return self._figures[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._figures)

    def __len__(self) -> int:
        return len(self._figures)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self:
            raise AttributeError(name)
        return np.array(self[name], _ARRAYS[name]) if name in _ARRAYS else self[name]

    def to_dict(self) -> dict[str, Any]:
        """Return a copy of the figures as JSON values."""
        return dict(to_json(self._figures))

    @property
    def headline(self) -> tuple[float | None, Sequence[float] | None]:
        """The overall accuracy to quote, and its interval: area-weighted if the sample allows."""
        if "estimates" not in self:
            return self.overall, self.overall_interval
        return self.estimates["overall"], self.estimates.get("overall_interval")

    @property
    def is_weighted(self) -> bool:
        """Whether there are area-weighted figures."""
        return self.get("estimates", {}).get("overall") is not None

    def confusions(self, most: int) -> list[tuple[int, int, float]]:
        """List the largest errors, as map class, reference class and size.

        The size is a share of the area where there are area-weighted figures, else a count.
        """
        wrong = np.array(self.estimates["matrix"]) if self.is_weighted else self.matrix
        np.fill_diagonal(wrong, 0)
        largest = []
        for at in np.argsort(-wrong, axis=None, kind="stable")[:most]:
            mapped, reference = divmod(int(at), len(wrong))
            size = wrong[mapped, reference].item()
            if size:
                largest.append((mapped, reference, size))
        return largest

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]

    def __repr__(self) -> str:
        return f"<Assessment: {display.summary(self)}>"

    def _repr_html_(self) -> str:
        return display.to_html(self)


def measure(
    classes: Sequence[MapClass],
    mapped: np.ndarray,
    reference: np.ndarray,
    unit: np.ndarray,
    untested: Sequence[int] = (),
    *,
    weight: np.ndarray | None = None,
    inflation: float = 1,
) -> dict[str, Any]:
    """Work out the figures of an `Assessment` that follow from the samples alone.

    Parameters
    ----------
    classes : sequence of MapClass
        The classes, by position.
    mapped, reference : ndarray of shape (samples,)
        Class positions. On the map, ``len(classes)`` is unclassified.
    unit : ndarray of shape (samples,)
        Each sample's unit. Only whole units are taken to be independent.
    untested : sequence of int
        Classes that could not be held out. Their figures would mislead, and are None.
    weight : ndarray of shape (samples,), optional
        How many pixels each sample stands for.
    inflation : float
        A factor for the intervals' variances.
    """
    weight = np.ones(len(mapped), int) if weight is None else weight
    errors = ErrorMatrix.of(mapped, reference, len(classes), weight)
    right = mapped == reference
    unit = np.unique(unit, return_inverse=True)[1]

    def interval(chosen: np.ndarray) -> tuple[float, float] | None:
        hits = np.bincount(unit[chosen], (right * weight)[chosen])
        sizes = np.bincount(unit[chosen], weight[chosen])
        return unit_interval(hits, sizes, inflation)

    by_class: dict[str, Any] = {
        "users": errors.users,
        "users_interval": [interval(mapped == at) for at in range(len(classes))],
        "producers": errors.producers,
        "producers_interval": [interval(reference == at) for at in range(len(classes))],
        "f1": errors.f1,
    }
    for name, values in by_class.items():
        by_class[name] = [None if at in untested else value for at, value in enumerate(values)]
    return {
        "classes": [{"code": item.code, "name": item.name} for item in classes],
        "axes": {"rows": "map", "columns": "reference"},
        "matrix": errors.cells.astype(int),
        "unclassified": errors.unclassified.astype(int),
        "overall": errors.overall,
        "overall_interval": interval(np.ones(len(unit), bool)),
        "kappa": errors.kappa,
        "kappa_variance": errors.kappa_variance(mapped, reference, unit) if len(unit) else None,
        "quantity": errors.quantity,
        "allocation": errors.allocation,
        "exchange": errors.exchange,
        "shift": errors.allocation - errors.exchange,
        **by_class,
        "pixels": weight.sum(),
        "units": int(unit.max(initial=-1)) + 1,
    }
