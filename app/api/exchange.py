"""One request, as the routes see it."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Annotated, Any, TypeVar

from fastapi import Depends
from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive, Scope

from app.api.access import Headers
from app.api.receiving import IN_MEMORY, discard, query_pairs, receive_upload
from app.api.service import Service
from app.errors import TooLarge, UnreadableBody
from app.registry.records import Served
from app.schema import Schema
from app.tables.body import unpack
from app.tables.json_rows import LOOKS_LIKE_JSON, decode_json
from app.tables.limits import Limits
from app.tables.options import S, parse_options
from app.workflows.upload import Upload

R = TypeVar("R")
DRAIN_SECONDS = 2
SMALL_JSON = 2**16  # Bytes that may be decoded on the event loop without the short cut.


class NoOptions(Schema):
    """For a route that takes none."""


@lru_cache(maxsize=256)
def _preferred(accept: bytes, offers: Sequence[str]) -> str:
    """The offer that the client weighs highest; of equals, the one that it names first. By default, the first."""
    wishes: list[tuple[float, bool, int, str]] = []
    for item in accept.decode("latin-1").lower().split(","):
        kind, *parameters = (part.strip() for part in item.split(";"))
        weight = next((p[2:] for p in parameters if p.startswith("q=")), "1")
        offer = next((o for o in offers if kind in (o, "*/*", o.partition("/")[0] + "/*")), None)
        if offer and weight.replace(".", "", 1).isdecimal() and float(weight):
            wishes.append((float(weight), "*" not in kind, -len(wishes), offer))
    return max(wishes)[-1] if wishes else offers[0]


def is_small_json(upload: Upload) -> bool:
    data = upload.content
    return isinstance(data, bytes) and len(data) <= SMALL_JSON and LOOKS_LIKE_JSON.match(data) is not None


class Exchange:
    __slots__ = ("_receive", "headers", "scope", "service", "upload")

    def __init__(self, service: Service, scope: Scope, headers: Headers, receive: Receive) -> None:
        self.service, self.scope, self.headers, self._receive = service, scope, headers, receive
        self.upload: Upload | None = None

    def header(self, name: bytes) -> str:
        return self.headers.get(name, b"").decode("latin-1")

    def accepts(self, *offers: str) -> str:
        return _preferred(self.headers.get(b"accept", b""), offers)

    def query(self, schema: type[S]) -> S:
        return parse_options(schema, query_pairs(self.scope["query_string"]))

    async def body(self, *, training: bool = False) -> Upload:
        if int(self.headers.get(b"content-length") or 0) > IN_MEMORY:
            self.service.pool.admit(training=training)  # Before a large body is spent on a full queue.
        self.upload = await receive_upload(self.service, self.scope["query_string"], self.headers, self._receive)
        return self.upload

    async def options(self, schema: type[S]) -> S:
        """The options of a small JSON body and of the query."""
        upload = await self.body()
        if not isinstance(upload.content, bytes) or len(upload.content) > SMALL_JSON:
            raise TooLarge(f"The body of this request is at most {SMALL_JSON:,} bytes.")
        small = Limits(SMALL_JSON, upload.limits.memory_bytes)
        given = decode_json(unpack(upload.content, small)[1], small) if upload.content.strip() else {}
        if not isinstance(given, dict):
            raise UnreadableBody("The body must be a JSON object.")
        return parse_options(schema, upload.pairs, given)

    async def while_connected(self, work: Awaitable[R]) -> R:
        """Wait for a worker. If the client leaves first, the work is stopped and its slot freed."""

        async def left() -> None:
            while (await self._receive())["type"] != "http.disconnect":
                pass

        task, watch = asyncio.ensure_future(work), asyncio.ensure_future(left())
        try:
            await asyncio.wait([task, watch], return_when=asyncio.FIRST_COMPLETED)
            if not task.done():
                raise ClientDisconnect
            return task.result()
        finally:
            task.cancel()
            watch.cancel()

    async def run(self, task: Callable[..., R], *args: Any) -> R:
        return await self.while_connected(self.service.pool.run(task, *args))

    async def model_of(self, upload: Upload, schema: type[Schema]) -> Served | None:
        """The version that the options name. They are checked first, so that a bad one is the error reported."""
        given: dict[str, Any] = {}
        if is_small_json(upload):
            given = upload.body_options()
        elif not any(name in ("model", "score") for name, _ in upload.pairs):
            given = await self.run(Upload.body_options, upload)
        else:
            # The query names the model. Any other option may yet be in the body, so the worker checks them.
            names = [value for name, value in upload.pairs if name == "model"]
            return await self.service.cache.get(names[0]) if names else None
        name = getattr(parse_options(schema, upload.pairs, given), "model", None)
        return None if name is None else await self.service.cache.get(name)

    async def drain(self) -> None:
        """Before refusing a body unread. Closing on a client that is still sending resets it, and loses the answer."""
        closing = self.header(b"connection").lower() == "close" and b"expect" not in self.headers
        if closing and self.upload is None and int(self.headers.get(b"content-length") or 0) > SMALL_JSON:
            with suppress(TimeoutError):
                async with asyncio.timeout(DRAIN_SECONDS):
                    while (await self._receive()).get("more_body"):
                        pass

    def close(self) -> None:
        if self.upload is not None:
            discard(self.upload)


async def _exchange(request: Request) -> Exchange:
    exchange: Exchange = request.scope["exchange"]
    return exchange


Call = Annotated[Exchange, Depends(_exchange)]
