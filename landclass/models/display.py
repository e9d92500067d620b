"""A model as a notebook shows it."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

from landclass.legend import Legend
from landclass.models.predictor import Predictor


def model_html(
    legend: Legend, training: Mapping[str, Any], predictor: Predictor, notes: Sequence[str]
) -> str:
    """Show a model's method, features and classes, with users' text escaped."""
    classifier = predictor.classifier
    steps = predictor.spatial.options().items()
    spatial = [f"{key} {value}".removesuffix(".0") for key, value in steps if value]
    method = escape(", ".join([classifier.method, *spatial]))
    rows = [
        f'<tr><th style="text-align: left"><span style="color: {item.colour}">■</span> '
        f"{escape(item.name)}</th><td>{item.code}</td><td>{units:,}</td><td>{pixels:,}</td></tr>"
        for item, units, pixels in zip(legend, training["polygons"], training["pixels"])
    ]
    return (
        f"<div><p><b>Model</b>: {method}</p>"
        f"<p>Features: {escape(', '.join(classifier.features_))}</p>"
        "<table><thead><tr><th>Class</th><th>Code</th><th>Polygons</th><th>Pixels</th></tr></thead>"
        f"<tbody>{''.join(rows)}</tbody></table>"
        f"<ul>{''.join(f'<li>{escape(note)}</li>' for note in notes)}</ul></div>"
    )
