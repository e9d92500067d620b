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
    """Remove passwords and query strings, which may be signatures, from any URL in `text`."""
    text = re.sub(r"(?<=://)[^/\s]*@", "", text)
    return re.sub(r"((?:://|/vsi\w+)[^\s?'\"]*|\.\w{2,4})\?[^\s'\"]*=[^\s'\"]*", r"\1", text)


def listing(items: Iterable[object], most: int = 20) -> str:
    words = [str(item) for item in items]
    rest = f" and {len(words) - most} more" if len(words) > most else ""
    return ", ".join(words[:most]) + rest


def choices(word: object, valid: Iterable[object]) -> str:
    """A sentence that offers the valid word nearest to a wrong one, and the others."""
    words = {str(item).lower(): str(item) for item in valid}
    near = difflib.get_close_matches(str(word).lower(), words, n=1)
    offer = f"Did you mean '{words[near[0]]}'? " if near else ""
    return f"{offer}Choose from: {listing(words.values(), 40)}." if words else "There are none."


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")


@contextmanager
def concerning(subject: object) -> Iterator[None]:
    """Put the name of an input before any `InputError` raised inside."""
    try:
        yield
    except InputError as error:
        if str(error).startswith(f"{subject}:"):
            raise
        raise type(error)(f"{subject}: {error}") from error
