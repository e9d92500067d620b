"""Finding the places to label next."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from landclass.api.arguments import PathLike, warn
from landclass.batch import suggesting
from landclass.config import load_config
from landclass.workflow.suggesting import Suggestions


def suggest(
    config: PathLike | Mapping[str, Any],
    output: PathLike | None = None,
    *,
    n: int = 50,
    seed: int = 0,
    force: bool = False,
) -> Suggestions:
    """Find the places whose labels would teach a config's model most.

    They are uncertain or unlike any class, diverse, apart, and away from edges and existing truth.
    They are no probability sample, so they serve for training and not for testing.

    Parameters
    ----------
    config
        A YAML file, or a mapping with the same keys.
    output
        The GeoPackage to write, if any.
    n
        The number of places, from 1 to 1,000. The scenes of a batch share them evenly.
    seed
        Decides the candidates. The same seed gives the same places.
    force
        Whether to replace a file that landclass did not write. Labelled places never are.

    Returns
    -------
    Suggestions
        The `places`, with an empty `field` for their labels, and the `doubtful` training data,
        both as GeoDataFrames.

    Examples
    --------
    >>> import landclass
    >>> training = {"path": "sample_scenes/raleigh_train.gpkg", "field": "label"}
    >>> training["ignore"] = ["agriculture"]
    >>> config = {"scenes": "sample_scenes/raleigh.tif", "training": training}
    >>> len(landclass.suggest(config, n=10).places)
    10
    """
    path = None if output is None else Path(output)
    found = suggesting.suggest(load_config(config), path, n, seed, force)
    warn(found.notes)
    return found
