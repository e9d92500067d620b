import geopandas
import numpy as np
import shapely

from landclass.maps.zones_counting import Edges
from landclass.objects import parcels


def test_batches_give_the_edges_of_all_parcels_at_once(monkeypatch):
    monkeypatch.setattr(parcels, "_AT_ONCE", 4)
    centres = shapely.points(np.random.default_rng(0).uniform(0, 50, (11, 2)))
    shapes = np.array(geopandas.GeoSeries(centres).buffer(np.arange(11) % 4))  # some are empty
    shapes[5] = shapely.union(shapes[1], shapes[2])
    edges, areas = parcels._edges_and_areas(shapes)
    for ours, whole in zip(edges, Edges.of(shapes)):
        assert np.array_equal(ours, whole, equal_nan=True)
    assert np.array_equal(areas, shapely.area(shapes))
