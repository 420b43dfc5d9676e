"""A file's bytes: the limits on size, decompression, and the text encoding."""

import bz2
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

import chardet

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
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1251", "cp932", "gb18030"),  # each further one makes these more often mistaken
)
_NAME_IT = f"name the encoding: for Central European text, {settle('encoding=cp1250')}"
_BINARY = "this is a binary file, not a table in text, Excel, Parquet or ARFF form"
_NUMBERS = re.compile(rb"[0-9.,;\t\r\n\x1a]{2,}")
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


def as_utf8(content: bytes, encoding: str | None) -> tuple[bytes, list[str]]:
    """Text in UTF-8 with ``\\n`` line ends and no byte-order mark; and a notice if its encoding is a guess."""
    name = encoding or _detect(content)
    try:
        text = content.decode(name).rstrip("\x00\x1a") if name else None
    except UnicodeError as error:
        raise InputError(f"the text cannot be decoded ({error}); {_NAME_IT}") from None
    if text is None:
        raise InputError(_BINARY)
    if control := _CONTROL.search(text, 0, 2**16) or re.search("\x00", text):
        line = text.count("\n", 0, control.start()) + 1
        raise InputError(f"row {line} has the control character {control[0]!r}; remove it, unless {_BINARY}")
    notices = []
    if encoding is None and "utf" not in str(name) and (letter := re.search("[^\x00-\x7f]", text)):
        before = re.split(r"[\s,;]", text[max(0, letter.start() - 15) : letter.start()])[-1]
        word = before + re.split("[ \t\r\n,;]", text[letter.start() :][:15])[0]
        notices.append(f"Guessed the encoding {name}, which gives {word!r}; if that is wrong, {_NAME_IT}.")
    text = text.replace("\ufeff", "").replace("\u200b", "")
    if not text or text.isspace():
        raise InputError("the file is empty")
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return text.encode(), notices


def _detect(content: bytes) -> str | None:
    """None for a binary file. chardet sees the words: among a table's numbers it takes café for Cyrillic."""
    words = _NUMBERS.sub(b" ", content)
    found = chardet.detect(words, max_bytes=MAX_BYTES, include_encodings=_ENCODINGS, compat_names=False)
    return found["encoding"]
