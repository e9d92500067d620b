"""Results as text for a terminal. Users' text is printed as it is, never as markup."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

_WIDEST_MATRIX = 12


def printable(text: str) -> str:
    """Without control characters, which a terminal would obey."""
    return "".join(c if c.isprintable() or c == "\n" else " " for c in text)


def say(text: str = "") -> None:
    print(printable(text), flush=True)


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def table(rows: Sequence[Sequence[Any]]) -> None:
    """The first row is the heading and the first column is text."""
    cells = [[f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells)]
    for row in cells:
        line = [
            row[0].ljust(widths[0]),
            *(cell.rjust(width) for cell, width in zip(row[1:], widths[1:])),
        ]
        say("  " + "  ".join(line).rstrip())


def notes(sentences: Iterable[str]) -> None:
    for sentence in sentences:
        say(f"- {sentence}")


def accuracy(figures: Mapping[str, Any]) -> None:
    """The content of `accuracy.json`."""
    if figures["overall"] is None:
        say("Accuracy could not be measured.")
        return
    names = [item["name"] for item in figures["classes"]]
    users, producers = (
        [percent(share) for share in figures[key]] for key in ("users", "producers")
    )
    if len(names) > _WIDEST_MATRIX:
        table([["class", "user's", "producer's"], *zip(names, users, producers)])
    else:
        rows = [["map \\ reference", *(name[:12] for name in names), "user's"]]
        rows += [[name, *row, share] for name, row, share in zip(names, figures["matrix"], users)]
        rows += [["unclassified", *figures["unclassified"], ""]] * any(figures["unclassified"])
        table([*rows, ["producer's", *producers, ""]])
    how = "test" if figures["validation"] == "test" else "cross-validated"
    kappa = "undefined" if figures["kappa"] is None else f"{figures['kappa']:.3f}"
    say(
        f"Overall accuracy {percent(figures['overall'])}, kappa {kappa}, on "
        f"{figures['pixels']:,} {how} pixels."
    )


def control_points(fit: Mapping[str, Any], each: bool = False) -> None:
    """A `ControlFit.report`; with `each`, the points of largest error too."""

    def both(key: str) -> str:
        return f"{fit[key + '_pixels']:.2f} pixels ({fit[key + '_map']:.3g} map units)"

    if each and fit["verified"]:
        worst = sorted(fit["points"], key=lambda point: -(point["leave_one_out_pixels"] or 0))
        keys = "residual_pixels", "residual_map", "leave_one_out_pixels"
        rows = [
            [point["name"], *("-" if point[key] is None else f"{point[key]:.3g}" for key in keys)]
            for point in worst[:30]
        ]
        table([["point", "residual, px", "map units", "left out, px"], *rows])
    errors = [
        f"{title} {both(key)}"
        for title, key in (("RMSE", "rmse"), ("leave-one-out RMSE", "leave_one_out_rmse"))
        if fit[key + "_pixels"] is not None
    ]
    say(
        f"Order {fit['order']} on {len(fit['points'])} control points: "
        f"{', '.join(errors) or 'unverified'}."
    )
