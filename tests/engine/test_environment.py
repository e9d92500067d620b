import pytest
import rasterio
from rasterio.env import get_gdal_config

from landclass.engine.compute import Compute
from landclass.engine.workers import ACTIVE_CLIENT
from tests.batch.test_schedulers import LOOPBACK

KEY = "GDAL_HTTP_USERAGENT"


def test_the_users_env_reaches_other_processes_and_does_not_stay_there():
    compute = Compute(workers=1, scheduler="processes")
    with rasterio.Env(**{KEY: "survey"}):
        assert compute.map(get_gdal_config, [KEY], "") == ["survey"]
    assert compute.map(get_gdal_config, [KEY], "") == [None]


def test_the_users_env_is_entered_on_a_cluster():
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=1, processes=False, protocol="tcp", **LOOPBACK
        ) as cluster,
        distributed.Client(cluster),
        rasterio.Env(**{KEY: "survey"}),
    ):
        # `getenv` sees only the worker's own thread, unlike GDAL's process-wide options.
        found = Compute(scheduler=ACTIVE_CLIENT).map(
            lambda key: rasterio.env.getenv()[key], [KEY], ""
        )
    assert found == ["survey"]
