"""Band arithmetic. Text is parsed into a tree of allowed operations and is never run as code."""

import ast
import warnings
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from landclass._util.jit import compiled
from landclass.errors import InputError, choices

MAX_LENGTH = 4000
MAX_DEPTH = 100
_LARGEST_NUMBER = 3e38  # about the most that float32 holds

#: Features that are written as calls, but read a pixel's neighbours and so are no arithmetic.
RELIEF_NAMES = "slope", "aspect", "northness", "eastness"

INDICES = {
    "ndvi": "nd(nir, red)",
    "ndwi": "nd(green, nir)",
    "mndwi": "nd(green, swir1)",
    "ndbi": "nd(swir1, nir)",
    "nbr": "nd(nir, swir2)",
    "bsi": "nd(swir1 + red, nir + blue)",
    "savi": "1.5 * (nir - red) / (nir + red + 0.5)",
    "evi": "2.5 * (nir - red) / (nir + 6 * red - 7.5 * blue + 1)",
}


@compiled
def _divide_differences(first: np.ndarray, second: np.ndarray, out: np.ndarray) -> None:
    zero = out.dtype.type(0)
    for at in range(len(out)):
        a, b = max(first[at], zero), max(second[at], zero)
        ratio = (a - b) / (a + b)
        out[at] = ratio if abs(ratio) <= 1 else zero


def normalised_difference(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return (a - b) / (a + b). Negatives count as 0, to keep dark water within -1 to 1."""
    out = np.empty(np.broadcast_shapes(a.shape, b.shape), np.result_type(a, b))
    a, b = (np.broadcast_to(side, out.shape).ravel() for side in (a, b))
    _divide_differences(a, b, out.reshape(-1))
    return out


def _least(*values: Any) -> Any:
    return reduce(np.minimum, values)


def _greatest(*values: Any) -> Any:
    return reduce(np.maximum, values)


#: Each function, and how many arguments it takes. None stands for any number but 0.
_FUNCTIONS: dict[str, tuple[Callable[..., Any], int | None]] = {
    "abs": (np.abs, 1),
    "sqrt": (np.sqrt, 1),
    "log": (np.log, 1),
    "log10": (np.log10, 1),
    "exp": (np.exp, 1),
    "min": (_least, None),
    "max": (_greatest, None),
    "clip": (np.clip, 3),
    "nd": (normalised_difference, 2),
}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}


class Call(NamedTuple):
    """An operation in an expression's tree, with the trees that it works on."""

    function: Callable[..., Any]
    operands: tuple[Any, ...]


#: A band's name, a number, or an operation on other trees.
Tree = str | np.float32 | Call


def parse(text: str, resolve: Callable[[str], Tree]) -> Tree:
    """Parse arithmetic into a tree, and refuse anything else.

    `resolve` turns each name in the text into a band, or into the tree of an index.
    """
    if len(text) > MAX_LENGTH:
        raise InputError(f"the expression is longer than {MAX_LENGTH:,} characters. Shorten it.")
    too_deep = f"the expression nests deeper than {MAX_DEPTH} operations. Simplify it."

    def build(node: ast.AST, depth: int) -> Tree:
        if depth > MAX_DEPTH:
            raise InputError(too_deep)

        def call(function: Callable[..., Any], *operands: ast.AST) -> Call:
            return Call(function, tuple(build(operand, depth + 1) for operand in operands))

        match node:
            case ast.Name(name) | ast.Constant(str(name)):
                return resolve(name)
            case ast.Attribute(ast.Name(member), name):
                return resolve(f"{member}.{name}")
            case ast.Constant(int(number) | float(number)) if abs(number) < _LARGEST_NUMBER:
                return np.float32(number)
            case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
                return call(_OPERATORS[type(operator)], left, right)
            case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
                return call(_OPERATORS[type(sign)], operand)
            case ast.Call(ast.Name(name), operands, []):
                if name.lower() in RELIEF_NAMES:
                    raise InputError(
                        f"{name} cannot be part of an expression or of another feature. List it "
                        f"on its own, as {name}(dem) or {{{name}: dem * 0.3048}}."
                    )
                if name.lower() not in _FUNCTIONS:
                    raise InputError(f"'{name}' is not a function. {choices(name, _FUNCTIONS)}")
                function, count = _FUNCTIONS[name.lower()]
                if count is None and not operands:
                    raise InputError(f"{name} has no arguments. Write {name}(red, green, blue).")
                if count is not None and len(operands) != count:
                    raise InputError(
                        f"{name} takes {count} arguments, not {len(operands)}. Correct the call."
                    )
                return call(function, *operands)
        raise InputError(
            f"'{ast.get_source_segment(line, node)}' is not allowed in an expression. "
            f"Use bands, numbers, + - * / ** and {', '.join(_FUNCTIONS)}."
        )

    line = " ".join(text.split())
    if "#" in line:
        raise InputError(f"'{line}' holds a '#', which is not arithmetic. Remove it.")
    try:
        with warnings.catch_warnings(action="ignore"):
            root = ast.parse(line, mode="eval").body
    except (SyntaxError, ValueError) as error:
        raise InputError(
            f"'{line[:200]}' is not an expression ({getattr(error, 'msg', error)}). Write "
            "arithmetic such as nir / red, with quotes around a band name that has spaces."
        ) from None
    except RecursionError, MemoryError:
        raise InputError(too_deep) from None
    return build(root, 0)


def bands_in(tree: Tree) -> list[str]:
    """List the bands that a tree reads, each once, in order of first use."""
    if isinstance(tree, Call):
        return list(dict.fromkeys([*bands_in(operand) for operand in tree.operands]))
    return [tree] if isinstance(tree, str) else []


def evaluate(tree: Tree, by_band: Mapping[str, np.ndarray]) -> Any:
    """Work out a tree's value from arrays of one shape, which are keyed by band."""
    if isinstance(tree, Call):
        return tree.function(*(evaluate(operand, by_band) for operand in tree.operands))
    return by_band[tree] if isinstance(tree, str) else tree
