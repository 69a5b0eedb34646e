"""A large request's chunks on their way from a worker to the server, which need hold only a few at a time."""

from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct
from msgspec.structs import astuple

from app.prediction_log.chunks import Chunk


class ChunkFile(Struct):
    """Parts of chunks, one after another, in a temporary file."""

    path: Path
    part_sizes: list[list[int]]  # For each chunk.

    @classmethod
    def written_over(cls, path: Path, chunks: Iterable[Chunk]) -> "ChunkFile":
        """The file must exist, so that one which its owner has discarded is not made again."""
        with path.open("r+b") as file:
            return cls(path, [[file.write(part) for part in astuple(chunk)] for chunk in chunks])

    def __len__(self) -> int:
        return len(self.part_sizes)

    def read(self, start: int, stop: int) -> list[Chunk]:
        with self.path.open("rb") as file:
            file.seek(sum(map(sum, self.part_sizes[:start])))
            return [Chunk(*map(file.read, sizes)) for sizes in self.part_sizes[start:stop]]
