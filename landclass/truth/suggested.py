"""How a file from `landclass suggest` is known: by its layers, and by its field of reasons."""

from typing import Any

from landclass.legend import label_key

PLACES_LAYER, DOUBTFUL_LAYER = "suggested_places", "doubtful_training"
#: It is short enough to survive in a shapefile.
REASON_FIELD = "suggested"
UNCERTAIN, UNLIKE = "uncertain", "unlike any class"


def holds_suggestions(table: Any) -> bool:
    """Tell whether any row of a truth's table was suggested, however the file was saved since."""
    fields = [field for field in table.columns if label_key(field) == REASON_FIELD]
    return bool(table[fields].isin([UNCERTAIN, UNLIKE]).any(axis=None))
