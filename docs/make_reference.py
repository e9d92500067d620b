"""Print docs/reference.md, from the docstrings of the public names."""

import inspect

import landclass


def describe(name: str) -> str:
    """Give the section of one function or class."""
    item = getattr(landclass, name)
    call = name
    if inspect.isfunction(item):
        parameters = inspect.signature(item).parameters.values()
        bare = [parameter.replace(annotation=parameter.empty) for parameter in parameters]
        call = f"{name}{inspect.Signature(bare)}"
    return f"## {name}\n\n`{call}`\n\n```text\n{inspect.getdoc(item)}\n```\n"


def reference() -> str:
    """Give the whole page: the functions, then the classes."""
    names = sorted(landclass.__all__, key=lambda name: (name[0].isupper(), name))
    head = "# API reference\n\nWhat `help()` shows. [Python API](api.md) is the guide.\n"
    return "\n".join([head, *map(describe, names)])


if __name__ == "__main__":
    print(reference(), end="")
