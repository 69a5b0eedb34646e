"""Telling a retry from a new request: by its Idempotency-Key, and by a fingerprint of what it asks."""

import asyncio
import hashlib
import json
from contextlib import suppress
from typing import NamedTuple

from app.errors import InvalidOption
from app.tables.upload import Upload

LONGEST_KEY = 255
LARGEST_CANONICAL_JSON = 2**16  # Bytes. Up to this, a retry may order and space its JSON differently.


class IdempotencyKey(NamedTuple):
    """Both are hashes."""

    key: str
    fingerprint: str


def _canonical(content: bytes) -> bytes:
    if len(content) <= LARGEST_CANONICAL_JSON:
        with suppress(ValueError, RecursionError):
            return json.dumps(json.loads(content), sort_keys=True).encode()
    return content


def _fingerprint(path: str, upload: Upload) -> str:
    """Of the request's meaning: a form's boundary and the order of different options do not count."""
    digest = hashlib.sha256(json.dumps([path, sorted(upload.pairs, key=lambda pair: pair[0])]).encode())
    if isinstance(upload.content, bytes):
        digest.update(_canonical(upload.content))
    else:
        with upload.content.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()


async def idempotency_key(header: str | None, path: str, upload: Upload) -> IdempotencyKey | None:
    if header is None:
        return None
    if not 0 < len(header) <= LONGEST_KEY:
        raise InvalidOption(f"An Idempotency-Key has 1 to {LONGEST_KEY} characters.")
    fingerprint = await asyncio.to_thread(_fingerprint, path, upload)
    return IdempotencyKey(hashlib.sha256(header.encode("latin-1")).hexdigest(), fingerprint)
