"""A way of learning and its options, handled as scikit-learn handles parameters."""

import copy
import dataclasses
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field

from landclass._util.settings import Settings, Whole
from landclass.errors import InputError, choices

Seed = Annotated[Whole, Field(ge=0, lt=1 << 32)]


@dataclasses.dataclass(kw_only=True, eq=False)
class Method(Settings):
    """A way of learning, as a config's `classifier` names it. Its fields are its options.

    As in scikit-learn, the constructor only stores the options. They are checked on first use.

    Attributes
    ----------
    method : str
        Its name in a config.
    has_probabilities, has_distance : bool
        Whether it gives these besides the labels.

    Examples
    --------
    >>> from landclass.classifiers import Box
    >>> Box().set_params(coverage=0.9).options()
    {'standardise': True, 'coverage': 0.9}
    """

    method: ClassVar[str]
    has_probabilities = True
    has_distance = False

    def __post_init__(self) -> None:
        """Leave the options as they were given, which `sklearn.clone` insists on."""

    def _check_options(self) -> None:
        """Refuse options that contradict each other, and fill in those that depend on others."""

    def checked(self) -> Self:
        """Return a copy whose options have their proper types, or refuse a bad option."""
        checked = copy.copy(self)
        checked._convert_options()
        checked._check_options()
        return checked

    @classmethod
    def from_options(cls, name: str, options: Mapping[str, Any]) -> Self:
        """Make one from a config's keys, and check them at once. Messages call it `name`."""
        return super().from_options(name, options).checked()

    def options(self) -> dict[str, Any]:
        """Return every option, as JSON values."""
        return Settings.options(self.checked())

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the options as they were given."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def set_params(self, **options: Any) -> Self:
        """Change options in place, and return the method itself."""
        known = self.get_params()
        for key in options:
            if key not in known:
                raise InputError(f"{self.method} has no option '{key}'. {choices(key, known)}")
        vars(self).update(options)
        return self

    def files(self) -> list[str]:
        """List the files of outside code that its results depend on."""
        return []
