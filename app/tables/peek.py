"""Finding the model's name in a large JSON body without reading its rows, which is a worker's job.

The rows are the body's one large member, so the options lie at its two ends.
"""

import os
import re
from contextlib import suppress

import jiter

from app.tables.archives import GZIP, gunzipped_pieces
from app.tables.body import as_utf8
from app.tables.upload import Upload

END_BYTES = 2**18
MOST_GUESSES = 100
_MEMBER_AFTER_LIST = re.compile(rb'\]\s*,\s*(?=")')


def _two_ends(upload: Upload) -> bytes:
    """The body without its middle, unpacked if it is gzipped."""
    with upload.stream() as stream:
        head = stream.read(END_BYTES)
        if not head.startswith(GZIP):
            stream.seek(max(len(head), stream.seek(0, os.SEEK_END) - END_BYTES))
            return head + stream.read()
        stream.seek(0)
        ends = b""
        for piece in gunzipped_pieces(stream, upload.limits):
            ends += piece
            ends = ends[:END_BYTES] + ends[END_BYTES:][-END_BYTES:]
        return ends


def _members_before_rows(ends: bytes) -> object:
    with suppress(ValueError):
        # As UTF-8, the head of a UTF-16 body has as little as half its bytes.
        return jiter.from_json(ends[: END_BYTES // 2], partial_mode=True)
    return None


def _members_after_rows(ends: bytes) -> object:
    """What follows a list is the object's last members if, with a brace before it, it is a whole object."""
    for guess in list(_MEMBER_AFTER_LIST.finditer(ends))[-MOST_GUESSES:]:
        with suppress(ValueError):
            return jiter.from_json(b"{" + ends[guess.end() :])
    return None


def option_beside_rows(upload: Upload, name: str) -> object:
    """The option's value, unchecked; None if neither end has it."""
    ends = as_utf8(_two_ends(upload))
    if not ends.lstrip().startswith(b"{"):
        return None
    for members in (_members_before_rows(ends), _members_after_rows(ends)):
        if isinstance(members, dict) and members.get(name) is not None:
            return members[name]
    return None


def model_beside_rows(upload: Upload) -> str | None:
    name = option_beside_rows(upload, "model")
    return name if isinstance(name, str) else None
