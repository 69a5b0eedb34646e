"""The writer, without a server."""

import asyncio
from contextlib import closing

from app.prediction_log import storage, writer
from app.prediction_log.chunk_file import ChunkFile
from app.prediction_log.location import LogDatabase
from tests.prediction_log.logs import OWN, chunk_of, stored_ids
from tests.storage.registries import opened


def written(folder, write):
    """What `write` gives for a new writer, the ids that are then stored, and in how many chunks."""
    url = f"sqlite:///{folder / 'registry.db'}"

    async def run(database):
        with closing(writer.LogWriter(database)) as log_writer:
            return await write(log_writer)

    with opened(url) as registry, closing(LogDatabase(registry, url)) as database:
        return asyncio.run(run(database)), stored_ids(database.open()), len(database.open().read(storage.heads))


def test_rows_that_arrive_turn_after_turn_share_one_commit(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "GATHERING_SECONDS", 3600)

    async def write(log_writer):
        waiting = []
        for row_id in "abcdefgh":
            waiting.append(asyncio.create_task(log_writer.write(OWN, [chunk_of(row_id)])))
            await asyncio.sleep(0)
        return await asyncio.gather(*waiting)

    assert written(tmp_path, write) == ([True] * 8, list("abcdefgh"), 1)


def test_rows_whose_file_was_removed_are_not_called_durable(tmp_path):
    path = tmp_path / "body"
    path.write_bytes(b"the body, which is longer than nothing")
    ids = [f"{row:02}" for row in range(2 * writer.CHUNKS_PER_COMMIT + 1)]
    chunks = ChunkFile.written_over(path, map(chunk_of, ids))

    async def write(log_writer):
        first = await log_writer.write(OWN, chunks)
        path.unlink()
        return first, await log_writer.write(OWN, chunks)

    assert written(tmp_path, write)[:2] == ((True, False), ids)
