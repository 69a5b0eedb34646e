"""A body's `Content-Encoding`, undone as it arrives."""

import zlib
from collections.abc import Iterator

from app.errors import UnreadableBody, UnsupportedEncoding, quote

ENCODINGS = "gzip, deflate"
GZIP_OR_ZLIB = zlib.MAX_WBITS | 32  # zlib tells the two by their first bytes.
PIECE = 2**20


class Inflater:
    def __init__(self, encoding: str) -> None:
        self._encoding, self._stream = encoding, zlib.decompressobj(GZIP_OR_ZLIB)

    def pieces(self, packed: bytes) -> Iterator[bytes]:
        """Of bounded size, so that the limit on the body is met before the memory is spent."""
        piece = b""
        while packed or (len(piece) == PIECE and not self._stream.eof):
            if self._stream.eof:  # gzip may have several members.
                self._stream = zlib.decompressobj(GZIP_OR_ZLIB)
            try:
                piece = self._stream.decompress(packed, PIECE)
            except zlib.error:
                raise self._damaged() from None
            packed = self._stream.unused_data if self._stream.eof else self._stream.unconsumed_tail
            yield piece

    def finish(self) -> None:
        if not self._stream.eof:
            raise self._damaged()

    def _damaged(self) -> UnreadableBody:
        wrapper = " HTTP's deflate is the zlib format, with its header." if self._encoding == "deflate" else ""
        return UnreadableBody(
            f"The Content-Encoding is {self._encoding}, but the body is not, or is cut short.{wrapper}"
        )


def inflater_for(header: bytes) -> Inflater | None:
    encoding = header.decode("latin-1").strip().lower()
    if encoding in ("", "identity"):
        return None
    if encoding not in ("gzip", "x-gzip", "deflate"):
        raise UnsupportedEncoding(f"The Content-Encoding {quote(encoding)} is not read. Use gzip, deflate or none.")
    return Inflater(encoding)
