"""gzip and zip, unpacked within the limits."""

import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO

from app.errors import NoRows, UnreadableBody, listing, quote
from app.tables.limits import Limits

GZIP = b"\x1f\x8b"
ZIP = b"PK\x03\x04"
EMPTY_ZIP = b"PK\x05\x06"
PIECE_BYTES = 2**20  # Decompressed between checks of the limits.
ENCRYPTED = 0x1  # Among a member's flags.
WORKBOOK_PARTS = {"[Content_Types].xml", "xl/workbook.xml", "META-INF/manifest.xml"}
DAMAGED_ZIP = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, OverflowError, ValueError)
_SYSTEM_FILE = re.compile(
    r"(?i)(?:^|/)(?:__MACOSX/|\.[^/]*$|_(?:success|started_\d+|committed_\d+)$|thumbs\.db$|desktop\.ini$)|/$"
)
_DOCUMENT = re.compile(r"(?i)(?:^|/)(?:readme|licen[cs]e)(?:\.txt)?$|\.(?:md|pdf|html?|docx?)$")


def gunzipped_pieces(packed: IO[bytes], limits: Limits) -> Iterator[bytes]:
    try:
        with gzip.GzipFile(fileobj=packed) as stream:
            while piece := stream.read(PIECE_BYTES):
                limits.check_body(stream.tell(), "The body, once decompressed,")
                limits.check_memory(stream.tell())
                yield piece
    except (OSError, EOFError, zlib.error):
        raise UnreadableBody("The body begins as gzip, but is damaged or cut short.") from None


def gunzipped(data: bytes, limits: Limits) -> bytes:
    if not data.startswith(GZIP):
        return data
    out = io.BytesIO()
    out.writelines(gunzipped_pieces(io.BytesIO(data), limits))
    return out.getvalue()


def read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    """A member's bytes, up to the size that it declares, which the caller has held against the limits."""
    if member.flag_bits & ENCRYPTED:
        raise UnreadableBody(f"{quote(member.filename)} in the zip archive has a password. Send it without one.")
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # Others expand without bound.
        raise UnreadableBody(f"{quote(member.filename)} in the zip archive is not compressed with deflate. Use that.")
    with archive.open(member) as stream:
        return stream.read(member.file_size)


def _only_table(archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    files = [member for member in archive.infolist() if not _SYSTEM_FILE.search(member.filename)]
    tables = [member for member in files if not _DOCUMENT.search(member.filename)]
    if not tables:
        raise NoRows("The zip archive holds no table.")
    if len(tables) > 1:
        names = listing(member.filename for member in tables)
        raise UnreadableBody(f"The zip archive holds {len(tables):,} files: {names}. Send one table.")
    return tables[0]


def unzipped(data: bytes, limits: Limits) -> bytes:
    """The one table in a zip archive. A workbook, which is a zip archive too, stays as it is."""
    if not data.startswith((ZIP, EMPTY_ZIP)):
        return data
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if WORKBOOK_PARTS.intersection(archive.namelist()):
                return data
            member = _only_table(archive)
            limits.check_body(member.file_size, "The body, once unzipped,")
            limits.check_memory(len(data) + 2 * member.file_size)
            return read_member(archive, member)
    except DAMAGED_ZIP:
        raise UnreadableBody("The body begins as a zip archive or an xlsx file, but is damaged or cut short.") from None
