"""A map's labels beside the reference labels, and everything that `accuracy.json` says of them."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from landclass.accuracy.matrix import ErrorMatrix
from landclass.legend import MapClass

FORMAT = 1


@dataclass(frozen=True, repr=False)
class Assessment:
    """One entry a reference pixel: its class position on the map and in truth, and its unit."""

    validation: Literal["test", "cross_validation"]
    classes: tuple[MapClass, ...]
    mapped: np.ndarray
    reference: np.ndarray
    unit: np.ndarray
    #: Classes that could not be held out, whose figures would mislead.
    untested: tuple[int, ...] = ()
    left_out: dict[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @cached_property
    def errors(self) -> ErrorMatrix:
        return ErrorMatrix.of(self.mapped, self.reference, len(self.classes))

    @property
    def matrix(self) -> np.ndarray:
        return self.errors.cells

    @property
    def overall(self) -> float:
        return self.errors.overall

    @property
    def kappa(self) -> float:
        return self.errors.kappa

    @property
    def users(self) -> np.ndarray:
        return self._tested(self.errors.users)

    @property
    def producers(self) -> np.ndarray:
        return self._tested(self.errors.producers)

    def _tested(self, figures: np.ndarray) -> np.ndarray:
        figures = figures.copy()
        figures[list(self.untested)] = np.nan
        return figures

    @cached_property
    def _figures(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "validation": self.validation,
            "classes": [{"code": item.code, "name": item.name} for item in self.classes],
            "axes": {"rows": "map", "columns": "reference"},
            "matrix": self.matrix,
            "unclassified": self.errors.unclassified,
            "overall": self.overall,
            "overall_interval": None,
            "kappa": self.kappa,
            "users": self.users,
            "producers": self.producers,
            "pixels": len(self.mapped),
            "units": len(np.unique(self.unit)),
            "left_out": self.left_out,
            "notes": self.notes,
        }

    def to_dict(self) -> dict[str, Any]:
        """The content of `accuracy.json`, with None for undefined figures."""
        return dict(plain(self._figures))

    def __getitem__(self, key: str) -> Any:
        return plain(self._figures[key])

    def __repr__(self) -> str:
        return (
            f"<Assessment by {self.validation}: {self.overall:.1%} of {len(self.mapped):,} pixels>"
        )


def plain(value: Any) -> Any:
    """JSON values from arrays and the like, with None for NaN."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not np.isfinite(value) else value
