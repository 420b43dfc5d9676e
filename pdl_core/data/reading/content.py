"""A file's bytes: the limits on size, decompression, and the text encoding."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import IO, Any

from pdl_core.data.spec import settle
from pdl_core.errors import InputError

MAX_BYTES = 512 * 2**20
MAX_COLUMNS = 10_000
MAX_CELLS = 50_000_000
_BLOCK = 2**22
_COMPRESSED: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
_MARKS = {  # UTF-32 comes first: its little-endian mark starts with that of UTF-16
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_CONTROL = re.compile("[\x00-\x08\x0e-\x19\x1b]")


def check_bytes(size: int, when: str = "") -> None:
    if size > MAX_BYTES:
        raise InputError(f"the file is larger than the limit of {MAX_BYTES // 2**20} MiB{when}")


def check_shape(n_rows: int, n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise InputError(f"the table has {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}")
    if n_rows * n_columns > MAX_CELLS:
        raise InputError(f"the table has more than the limit of {MAX_CELLS:,} cells (rows times columns)")


def read_bytes(path: str | PathLike[str]) -> bytes:
    """The content of a file, decompressed if it is gzip, bzip2, xz or a zip archive of one file."""
    try:
        file = Path(path).expanduser()
        check_bytes(file.stat().st_size)
        with file.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)  # a pipe has no size
    except OSError as error:
        raise InputError(f"cannot be read: {(error.strerror or str(error)).lower()}") from None
    check_bytes(len(content))
    try:
        for signature, opener in _COMPRESSED.items():
            if re.match(signature, content):
                return _decompress(opener(io.BytesIO(content)))
        return _unzip(content) if content.startswith(b"PK\x03\x04") else content
    except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise InputError(f"the compressed file is damaged or cut off ({error})") from None


def _decompress(stream: IO[bytes]) -> bytes:
    content = io.BytesIO()
    while block := stream.read(_BLOCK):
        check_bytes(content.tell() + len(block), " after decompression")
        content.write(block)
    return content.getvalue()


def _unzip(content: bytes) -> bytes:
    """The one file in an archive. A workbook, which is also an archive, stays as it is."""
    archive = zipfile.ZipFile(io.BytesIO(content))
    check_bytes(sum(member.file_size for member in archive.infolist()), " after decompression")
    names = [
        name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")
    ]
    if "[Content_Types].xml" in names or "mimetype" in names:
        return content
    if len(names) != 1:
        raise InputError(f"the archive holds {len(names)} files; unpack it and give the folder or one file")
    return archive.read(names[0])


def as_utf8(content: bytes, encoding: str | None) -> bytes:
    """Text in UTF-8 with ``\\n`` line ends and no byte-order mark."""
    try:
        text = content.decode(encoding) if encoding else _decode(content)
    except UnicodeError as error:
        raise InputError(f"the text cannot be decoded ({error}); {settle('encoding=NAME')}") from None
    text = text.rstrip("\x00\x1a")
    if _CONTROL.search(text, 0, 2**16) or "\x00" in text:
        raise InputError("this is a binary file, not a table in text, Excel, Parquet or ARFF form")
    text = text.replace("\ufeff", "").replace("\u200b", "")
    if not text or text.isspace():
        raise InputError("the file is empty")
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return text.encode()


def _decode(content: bytes) -> str:
    for mark, encoding in _MARKS.items():
        if content.startswith(mark):
            return content.decode(encoding)
    head = content[:2000]
    for encoding, high, low in (("utf-16-le", head[1::2], head[::2]), ("utf-16-be", head[::2], head[1::2])):
        if high.count(0) > len(high) / 2 and low.count(0) < len(low) / 20:
            return content.decode(encoding)
    for encoding in ("utf-8", "cp1252"):
        try:
            return content.decode(encoding)
        except UnicodeDecodeError:
            continue
    return content.decode("latin-1")
