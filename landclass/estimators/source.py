"""Where a user's estimator comes from: an object, or an import path that may be followed."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

lazy from sklearn.base import clone

from landclass.corrections.loading import UserFunction
from landclass.errors import InputError
from landclass.estimators.description import UNSAVED, build, texts_under
from landclass.scenes.dependencies import untraceable


@contextmanager
def blaming(name: str, action: str) -> Iterator[None]:
    """Turn a failure in an estimator's own code into an error that names the estimator."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"estimator {name} {action}: {type(error).__name__}: {str(error).rstrip('.')}. "
            "Correct the estimator or its parameters."
        ) from error


class Source:
    """Makes unfitted estimators, by cloning `template` or else by following `description`.

    With neither a template nor a `folder` the estimator is only named: nothing is imported.
    """

    def __init__(self, description: Any, folder: Path | None, template: Any = None) -> None:
        self.description, self.template = description, template
        self.permitted = folder is not None or template is not None
        self._paths = list(dict.fromkeys(texts_under(description, "estimator", "$import")))
        self._imports: dict[str, UserFunction] = {}
        if template is None and folder is not None:
            options = description["parameters"]
            for path in self._paths:
                with _loading(path):
                    self._imports[path] = UserFunction(path, folder, options)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # On a worker, a class from file.py must exist before the fitted estimator is unpickled.
        vars(self).update(state)
        for function in self._imports.values():
            if function.file:
                function.load()

    @property
    def name(self) -> str:
        """The name of the estimator's class, or of the function that makes it."""
        if self.template is not None:
            return type(self.template).__name__
        return self.description["estimator"].rpartition(":")[2]

    @property
    def unsaved(self) -> list[str]:
        """The names of its parts that JSON cannot describe."""
        return list(texts_under(self.description, UNSAVED))

    @property
    def entry(self) -> str:
        """The config's `classifier` that makes this estimator."""
        return json.dumps(self.description)

    def require_permitted(self) -> None:
        """Refuse an estimator that only a model file has asked for."""
        if not self.permitted:
            raise InputError(
                f"the model was trained with the estimator {self.description['estimator']}, and a "
                "model file never runs code by itself. If you trust it, name the folder of its "
                "code, or any folder for an installed package, with --hooks (in Python, "
                "load_model(path, hooks=...)). "
                f"Or repeat it beside 'model' in the config: classifier: {self.entry}"
            )

    def make(self) -> Any:
        """Make an estimator that shares nothing with the user's own object."""
        self.require_permitted()
        with blaming(self.name, "cannot be made"):
            if self.template is not None:
                return clone(self.template, safe=False)
            return clone(build(self.description, self._find), safe=False)

    def _find(self, path: str) -> Any:
        with _loading(path):
            return self._imports[path].load()

    def files(self) -> list[str]:
        """List the files of its code, and those that its parameters name."""
        if not self.permitted or self.unsaved:
            return [untraceable(self.name)]
        if self.template is not None:
            return [_installed_file(path) for path in self._paths]
        files = []
        for function in self._imports.values():
            files += [*function.code_files(), *function.data_files()]
        return list(dict.fromkeys(files))


@contextmanager
def _loading(path: str) -> Iterator[None]:
    """Reword the loader's messages, which speak of hooks."""
    try:
        yield
    except InputError as error:
        cause = error.__cause__ or error.__context__
        reason = f"{type(cause).__name__}: {cause}" if cause else "its module has no such name"
        raise InputError(
            f"estimator {path} cannot be loaded: {reason}. Name it as module:Class or "
            "file.py:name, and check that its package is installed."
        ) from cause


def _installed_file(path: str) -> str:
    """Find an installed module's file. The user's own may have changed since it was imported."""
    file = getattr(sys.modules.get(path.partition(":")[0]), "__file__", None) or ""
    is_installed = {"site-packages", "dist-packages"} & set(Path(file).parts)
    return file if is_installed else untraceable(path)
