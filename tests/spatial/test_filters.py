import numpy as np
import pytest
from scipy import ndimage

from landclass.spatial import Spatial
from landclass.spatial.sieving import UNDECIDED, sieve
from landclass.spatial.windows import smooth
from tests.support import refused


def speckled(seed, classes=4, shape=(23, 31)):
    """Patches and noise, with the two values that are no class."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(classes, size=(6, 8)).repeat(4, 0).repeat(4, 1)[: shape[0], : shape[1]]
    return np.where(rng.random(shape) < 0.35, rng.integers(classes + 2, size=shape), labels).astype(
        "uint16"
    )


@pytest.mark.parametrize("sigma", [0.6, 2, 9])
def test_smoothing_equals_scipy_over_valid_pixels(sigma):
    spatial, labels = Spatial(smooth=sigma), speckled(0)
    shares = (
        np.random.default_rng(0)
        .dirichlet(np.ones(4), labels.shape)
        .transpose(2, 0, 1)
        .astype("float32", order="C")
    )
    valid, before = labels < 4, labels.copy()
    shares[:, labels == 5] = np.nan
    expected = ndimage.gaussian_filter(
        np.where(valid, shares, 0), sigma, mode="constant", radius=spatial.radius, axes=(1, 2)
    )
    smooth(shares, labels, spatial.weights, True)
    assert np.array_equal(labels, np.where(valid, expected.argmax(axis=0), before))
    assert np.allclose(
        shares[:, valid], expected[:, valid] / expected[:, valid].sum(axis=0), atol=1e-5
    )
    assert np.isnan(shares[:, before == 5]).all()


@pytest.mark.parametrize("size", [3, 5, 51])
def test_majority_equals_the_obvious_rule(size):
    def commonest(window):
        own, votes = int(window[len(window) // 2]), np.bincount(window.astype(int), minlength=6)[:4]
        return own if own >= 4 or votes[own] == votes.max() else votes.argmax()

    for labels in map(speckled, range(5)):
        expected = ndimage.generic_filter(labels, commonest, size, mode="constant", cval=5)
        assert np.array_equal(Spatial(majority=size).tidy(labels, 4), expected)


def patch_sizes(labels):
    sizes = np.zeros(labels.shape, int)
    for patches, _ in (ndimage.label(labels == k) for k in range(4)):
        sizes += np.bincount(patches.ravel())[patches] * (patches > 0)
    return sizes


@pytest.mark.parametrize("size", [2, 6, 12])
def test_the_sieve_removes_small_patches_and_nothing_else(size):
    for labels in map(speckled, range(20)):
        sieved = Spatial(sieve=size).tidy(labels, 4)
        small = (patch_sizes(labels) < size) & (labels < 4)
        assert np.array_equal(sieved[~small], labels[~small])
        reached = ndimage.binary_dilation(~small & (labels < 4), iterations=size, mask=small)
        assert (patch_sizes(sieved)[reached] >= size).all()
        assert np.array_equal(sieved[~reached], labels[~reached])


def test_an_even_window_is_refused():
    with refused("odd", "5"):
        Spatial(majority=4)


@pytest.mark.parametrize("size", [3, 12, 30])
def test_a_cut_out_is_sieved_as_the_whole_or_else_undecided(size):
    decided = []
    for labels in map(speckled, range(40)):
        part = sieve(labels[3:-2, 4:-5], 4, size, cut=[True] * 4)
        known = part != UNDECIDED
        assert np.array_equal(part[known], sieve(labels, 4, size)[3:-2, 4:-5][known])
        decided.append(known.mean())
    assert 0.1 < np.mean(decided) < 1
