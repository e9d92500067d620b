"""``python -m benchmarks [NAME ...]`` runs the named benchmarks, or all."""

import os
import platform
import sys

from benchmarks import (
    accuracy,
    areas,
    change,
    features,
    interfaces,
    objects,
    products,
    scale,
    segments,
    series,
    series_accuracy,
    speed,
    suggesting,
    trees,
    truth,
    vectorise,
)

MODULES = (
    speed,
    products,
    scale,
    features,
    interfaces,
    objects,
    trees,
    truth,
    series,
    change,
    areas,
    vectorise,
    segments,
    accuracy,
    series_accuracy,
    suggesting,
)
KNOWN = {function.__name__: function for module in MODULES for function in module.BENCHMARKS}

if __name__ == "__main__":  # a cluster's workers import this module too
    if unknown := set(sys.argv[1:]) - set(KNOWN):
        sys.exit(f"No benchmark is named {', '.join(unknown)}. Choose from: {', '.join(KNOWN)}.")
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    for name in sys.argv[1:] or KNOWN:
        print(f"\n## {name}: {KNOWN[name].__doc__}")
        KNOWN[name]()
