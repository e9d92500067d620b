"""How an assessment shows at a prompt and in a notebook."""

from xml.etree import ElementTree

import numpy as np

from landclass.accuracy.assessment import Assessment, measure
from landclass.accuracy.estimates import Strata, estimate
from landclass.legend import MapClass

NAME = "<b>rock</b> & ice"
CLASSES = [MapClass(1, NAME, "#000000"), MapClass(2, "water", "#0000ff")]
MAPPED = np.repeat([0, 0, 1, 1], [8, 2, 4, 6])
REFERENCE = np.repeat([0, 1, 0, 1], [8, 2, 4, 6])


def assessment(mapped=MAPPED, untested=(), **more):
    figures = measure(CLASSES, mapped, REFERENCE, np.arange(20), untested)
    return Assessment({"validation": "test", "unit": "point", **figures, **more})


def weighted(usable=True):
    strata = Strata(MAPPED, np.array([900, 100]), np.array([90.0, 10.0]))
    estimates = estimate(MAPPED, REFERENCE, 2, strata, usable=usable)
    return assessment(estimates={**estimates, "design": "stratified"})


def shown(accuracy):
    """Return the paragraphs and the tables, as a reader sees them."""
    page = ElementTree.fromstring(accuracy._repr_html_())
    tables = [
        [[cell.text for cell in row] for row in table.iter("tr")] for table in page.iter("table")
    ]
    return ["".join(paragraph.itertext()) for paragraph in page.iter("p")], tables


def test_counts_show_with_totals_and_names_stay_text():
    accuracy = assessment(notes=[f"Check {NAME}."])
    paragraphs, (matrix, by_class) = shown(accuracy)
    headline = "accuracy 70.0% (95% interval 48.1% to 85.5%)"  # Wilson's, for 14 of 20
    assert repr(accuracy) == f"<Assessment: overall {headline}, tested on 20 points>"
    assert paragraphs[0] == f"Overall {headline}"
    assert paragraphs[1].startswith("Tested on 20 points")
    assert paragraphs[2] == f"Check {NAME}."
    assert matrix == [
        ["Map \\ reference", NAME, "water", "Total"],
        [NAME, "8", "2", "10"],
        ["water", "4", "6", "10"],
        ["Total", "12", "8", "20"],
    ]
    assert by_class[1] == [NAME, "80.0 (49.0 to 94.3)", "66.7 (39.1 to 86.2)", "0.727"]


def test_unclassified_samples_count_and_untested_classes_have_no_figures():
    mapped = MAPPED.copy()
    mapped[0] = len(CLASSES)
    _, (matrix, by_class) = shown(assessment(mapped, untested=[1]))
    assert matrix[-2:] == [["Unclassified", "1", "0", "1"], ["Total", "12", "8", "20"]]
    assert by_class[2] == ["water", "–", "–", "–"]


def test_a_probability_sample_shows_area_weighted_figures():
    accuracy = weighted()
    _, (_, by_class) = shown(accuracy)
    assert "area-weighted overall accuracy 78.0%" in repr(accuracy)  # 0.9 * 0.8 + 0.1 * 0.6
    assert by_class[1][-1].startswith("76.0 (")  # hectares: 90 * 0.8 + 10 * 0.4


def test_a_sample_that_cannot_be_weighted_claims_no_accuracy():
    accuracy = weighted(usable=False)
    paragraphs, _ = shown(accuracy)
    assert "overall accuracy unknown" in repr(accuracy)
    assert "could not be weighted" in paragraphs[1]
