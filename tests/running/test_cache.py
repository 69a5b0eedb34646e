"""Many models, wide models and deleted models in the serving cache."""

import asyncio
import gc
import json
import math
import weakref
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import norm
from sqlalchemy import event

from app.errors import NotFound, Unavailable
from app.media_types import JSON
from app.model.artifact import checksum
from app.registry import aliases, versions
from app.registry.cache import LEASE, ServingCache, outlast_leases
from app.registry.served import Served
from app.scoring.pipeline import decode_and_answer
from app.scoring.predict import PredictRequest
from tests.direct import upload
from tests.forked import ForkedServer
from tests.operations.calls import predict, publish
from tests.servers import Server, wait_until
from tests.storage.registries import equation

LEVELS = 400


def add(database, names):
    database.write(lambda connection: [versions.add_version(connection, equation(name)) for name in names])


def with_cache(database, scenario, most_bytes=2**28):
    async def run():
        with closing(ServingCache(database, most_bytes, lambda _: None)) as cache:
            await scenario(cache)
            if cache._renewal:  # Or its thread keeps a connection past the database's end, which fails a later test.
                await asyncio.wait([cache._renewal])

    asyncio.run(run())


def test_models_in_rotation_share_their_reads_and_still_follow_changes(database, monkeypatch):
    clock = SimpleNamespace(now=1000.0)  # On a busy machine, real leases would run out in the middle of a rotation.
    monkeypatch.setattr("app.registry.cache.monotonic", lambda: clock.now)
    names, statements = [f"m{at}" for at in range(300)], []
    references = [*names, "m0@1", "M1@Production"]
    add(database, [*names, "m7"])

    async def rotate(cache):
        await asyncio.sleep(0.01)
        return {text: (await cache.get(text)).version for text in references}

    async def scenario(cache):
        await rotate(cache)
        event.listen(database.engine, "before_cursor_execute", lambda *call: statements.append(call[2]))
        for _ in range(3):
            if cache._renewal:
                await cache._renewal
            clock.now += LEASE
            cache.fresh("m0")  # The leases have run out, and this begins their renewal.
            await cache._renewal
            assert set((await rotate(cache)).values()) == {1}
        assert len(statements) < len(names)

        database.write(lambda connection: aliases.move_alias(connection, "m7", "production", 2))
        database.write(lambda connection: versions.delete_model(connection, "m0", force=True))
        outlasted = clock.now + LEASE
        while clock.now <= outlasted:
            cache.fresh("m7"), cache.fresh("m0@1")
            clock.now += 0.01
            await asyncio.sleep(0.01)
        assert (await cache.get("m7")).version == 2
        with pytest.raises(NotFound):
            await cache.get("m0@1")

    with_cache(database, scenario)


def test_the_cache_keeps_to_its_bytes_and_keeps_what_is_in_use(database, monkeypatch):
    names = [f"m{at}" for at in range(30)]
    add(database, names)
    most = 10 * Served.lean("m", 1, equation("m").artifact).estimated_bytes

    def down(_):
        raise Unavailable("down")

    async def scenario(cache):
        for name in names:
            await cache.get("m0"), await cache.get(name)
            assert 0 < cache.loaded.bytes <= most
        monkeypatch.setattr(database, "read", down)
        await outlast_leases()
        assert [(await cache.get(name)).name for name in ("m0", "m29@1")] == ["m0", "m29"]
        with pytest.raises(Unavailable):
            await cache.get("m1")

    with_cache(database, scenario, most)


def test_a_dropped_version_is_freed_without_the_collector():
    served = Served.lean("m", 1, equation("m").artifact)
    decode_and_answer(PredictRequest(upload({"x": 1}, model="m"), JSON), served)
    parts = [weakref.ref(part) for part in (served, served.artifact, served.scorer, served.scorer.rules)]
    gc.freeze()
    try:
        del served
        assert [part() for part in parts] == [None] * len(parts)
    finally:
        gc.unfreeze()


def wide_artifact():
    """One column of many levels, and a covariance with no zero in it."""
    levels = [f"l{at}" for at in range(LEVELS)]
    root = np.random.default_rng(0).normal(size=(LEVELS, LEVELS)) / LEVELS
    covariance = root @ root.T
    coefficients = [{"position": at, "estimate": 0.5} for at in range(LEVELS - 1)]
    document = json.loads(equation("m").artifact) | {
        "features": [{"column": "c", "type": "categorical", "levels": levels, "reference": "l0"}],
        "terms": [{"factors": [{"column": "c", "kind": "levels"}], "coefficients": coefficients}],
        "covariance": [row[: at + 1] for at, row in enumerate(covariance.tolist())],
    }
    return document | {"checksum": checksum(document)}, covariance


def test_a_large_covariance_is_loaded_for_explain_alone_and_goes_with_its_model(tmp_path):
    document, covariance = wide_artifact()
    reach = norm.ppf(0.975) * math.sqrt(covariance[0, 0] + 2 * covariance[0, 7] + covariance[7, 7])
    in_each_place = [b'{"c": "l7"}', b"c\nl7\n", b"c\n" + b"l7\n" * 5000]
    with ForkedServer(tmp_path) as server:
        for at, body in enumerate(in_each_place):
            assert server.client.post(f"/models/m{at}/versions", json=document).status_code == 201
            assert server.client.post(f"/predict?model=m{at}", content=body).status_code == 200
        assert wait_until(lambda: server.metric("oddsmith_cache_bytes")) < 3 * covariance.nbytes / 2

        for at, body in enumerate(in_each_place):
            answer = server.client.post(f"/predict?model=m{at}&explain=true", content=body).json()
            interval = answer["predictions"][-1]["interval"]
            assert (interval["low"], interval["high"]) == pytest.approx((expit(0.5 - reach), expit(0.5 + reach)))
        wait_until(lambda: server.metric("oddsmith_cache_bytes") > 3 * covariance.nbytes)

        for at in range(len(in_each_place)):
            server.client.delete(f"/models/m{at}?force=true")
        wait_until(lambda: server.metric("oddsmith_cache_bytes") == 0)


def test_the_series_of_a_deleted_version_go_from_every_replica(tmp_path):
    with ForkedServer(tmp_path) as single, Server(tmp_path, workers=2) as several:
        for _ in range(2):
            publish(single, "m")
        for server in (single, several):
            for version in (1, 2, 2, 2):
                predict(server, f"m@{version}", {"Connection": "close"})
            assert server.metric("oddsmith_predictions_total", version="2") == 3

        assert single.client.delete("/models/m/versions/2").status_code == 204

        for server in (single, several, several, several):
            assert 'version="2"' not in server.client.get("/metrics", headers={"Connection": "close"}).text
            assert server.metric("oddsmith_predictions_total", version="1") == 1
