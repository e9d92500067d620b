"""From a map's labels beside the reference labels to everything that `accuracy.json` says."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from landclass._util.json_values import to_json
from landclass.accuracy.intervals import unit_interval
from landclass.accuracy.matrix import ErrorMatrix
from landclass.legend import MapClass

FORMAT = 1
_ARRAYS = {"matrix": int, "unclassified": int, "users": float, "producers": float, "f1": float}


class Assessment(Mapping[str, Any]):
    """The content of `accuracy.json`. As attributes, tables are arrays with NaN for null."""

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
        """The largest errors, as map class, reference class and size.

        The size is a share of the area where there are area-weighted figures, else a count.
        """
        wrong = np.array(self.estimates["matrix"]) if self.is_weighted else self.matrix
        np.fill_diagonal(wrong, 0)
        cells = (divmod(int(at), len(wrong)) for at in np.argsort(-wrong, None, "stable")[:most])
        return [(*cell, wrong[cell].item()) for cell in cells if wrong[cell]]

    def __repr__(self) -> str:
        return f"<Assessment by {self.validation}: {self.headline[0]} of {self.pixels:,} pixels>"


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
    """The figures that follow from each pixel's class positions and its polygon or point.

    `untested` classes could not be held out, so figures for them would mislead. `weight` says
    how many pixels each one stands for, and `inflation` multiplies the intervals' variances.
    """
    weight = np.ones(len(mapped), int) if weight is None else weight
    errors = ErrorMatrix.of(mapped, reference, len(classes), weight)
    right = mapped == reference
    unit = np.unique(unit, return_inverse=True)[1]

    def interval(chosen: np.ndarray) -> tuple[float, float] | None:
        hits, sizes = (np.bincount(unit[chosen], w[chosen]) for w in (right * weight, weight))
        return unit_interval(hits, sizes, inflation)

    by_class: dict[str, Any] = {
        "users": errors.users,
        "users_interval": [interval(mapped == at) for at in range(len(classes))],
        "producers": errors.producers,
        "producers_interval": [interval(reference == at) for at in range(len(classes))],
        "f1": errors.f1,
    }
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
        **{
            name: [None if at in untested else value for at, value in enumerate(values)]
            for name, values in by_class.items()
        },
        "pixels": weight.sum(),
        "units": int(unit.max(initial=-1)) + 1,
    }
