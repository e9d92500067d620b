"""Notes are sentences about a run. Most tell of something that a user must not miss."""

from collections.abc import Iterable


class Remark(str):
    """A note that only says what was done, and calls for no attention."""


def cautions(notes: Iterable[str]) -> list[str]:
    """Keep the notes that are more than remarks."""
    return [note for note in notes if not isinstance(note, Remark)]
