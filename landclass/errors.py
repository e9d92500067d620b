"""The exceptions that users are meant to see, and helpers for their wording."""

import difflib
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class LandclassError(Exception):
    """An expected failure. The command line prints it without a traceback."""

    def __init__(self, message: str) -> None:
        super().__init__(redact(message))


class InputError(LandclassError, ValueError):
    """A bad input or setting. The message names the input, the cause and the remedy."""


class NoPixels(InputError):
    """Truth that labels no usable pixel. In a batch, that need be no fault."""


class LandclassWarning(UserWarning):
    """A note that the user must not miss, such as that a model fits a scene badly."""


def redact(text: str) -> str:
    """Remove passwords and query strings, which may be signatures, from any URL in `text`.

    Examples
    --------
    >>> redact("https://me:secret@example.org/red.tif?sig=abc failed")
    'https://example.org/red.tif failed'
    """
    if "@" not in text and "?" not in text:
        return text
    text = re.sub(r"(?<=://)[^/\s]*@", "", text)
    return re.sub(r"((?:://|/vsi\w+)[^\s?'\"]*|\.\w{2,4})\?[^\s'\"]*=[^\s'\"]*", r"\1", text)


def listing(items: Iterable[object], most: int = 20) -> str:
    """Join items with commas, and only count those after the first `most`.

    Examples
    --------
    >>> listing(["red", "green", "blue"], most=2)
    'red, green and 1 more'
    """
    words = [str(item) for item in items]
    rest = f" and {len(words) - most} more" if len(words) > most else ""
    return ", ".join(words[:most]) + rest


def choices(word: object, valid: Iterable[object]) -> str:
    """Write a sentence that offers the valid word nearest to a wrong one, and the others.

    Examples
    --------
    >>> choices("nri", ["red", "nir"])
    "Did you mean 'nir'? Choose from: red, nir."
    """
    words = {str(item).lower(): str(item) for item in valid}
    if not words:
        return "There are none."
    near = difflib.get_close_matches(str(word).lower(), words, n=1)
    offer = f"Did you mean '{words[near[0]]}'? " if near else ""
    return f"{offer}Choose from: {listing(words.values(), 40)}."


def plural(count: int, noun: str) -> str:
    """Write a count with its noun.

    Examples
    --------
    >>> plural(1, "pixel"), plural(1200, "class")
    ('1 pixel', '1,200 classes')
    """
    if count == 1:
        return f"1 {noun}"
    ending = "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{ending}"


@contextmanager
def concerning(subject: object) -> Iterator[None]:
    """Put the name of an input before any `InputError` raised inside."""
    try:
        yield
    except InputError as error:
        if str(error).startswith(f"{subject}:"):
            raise
        raise type(error)(f"{subject}: {error}") from error
