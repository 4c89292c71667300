"""From bytes to lines of text: gzip, encodings and line ends."""

import codecs
import contextlib
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from typing import BinaryIO, TextIO, cast

from dedupe_spark.reading.parsing import MAX_FIELD_CHARACTERS, Fault, Rejection, Tally, too_long

GZIP_MAGIC = b"\x1f\x8b"
UNDECODABLE = re.compile("[\ud800-\udfff]")
_MARK_BAD_BYTES = "dedupe_spark.mark"
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_BINARY_KINDS = {
    b"PK\x03\x04": "a zip archive or an Excel workbook. Unpack it, or set input.format to excel",
    b"PAR1\x15": "a Parquet file. Set input.format to parquet",
    b"\xd0\xcf\x11\xe0": "an old or encrypted Office file. Save it as .xlsx without a password, or as CSV",
    b"%PDF-": "a PDF document",
    b"BZh91AY": "a bzip2 archive. Unpack it, or use gzip",
    b"\xfd7zXZ": "an xz archive. Unpack it, or use gzip",
    b"\x28\xb5\x2f\xfd": "a zstd archive. Unpack it, or use gzip",
}
_CONTROL = re.compile("[\x00-\x08\x0e-\x19]")
_ENOUGH_TO_GUESS = 4096


def _mark_bad_bytes(error: UnicodeError) -> tuple[str, int]:
    """Like `surrogateescape`, which gives up on the bytes under 128 that multi-byte encodings can stumble on."""
    error = cast(UnicodeDecodeError, error)
    return "".join(chr(0xDC00 + byte) for byte in error.object[error.start : error.end]), error.end


codecs.register_error(_MARK_BAD_BYTES, _mark_bad_bytes)


@contextlib.contextmanager
def unpacked(stream: BinaryIO, is_gzip: bool) -> Iterator[BinaryIO]:
    """The content of a stream that may be gzipped. A damaged archive is a fault."""
    if not is_gzip:
        yield stream
        return
    try:
        yield cast(BinaryIO, gzip.GzipFile(fileobj=stream))
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise Fault(f"the gzip archive is truncated or damaged ({error}). Fetch or write it again.") from None


def choose_encoding(prefix: bytes, named: str | None) -> str:
    """The encoding of a file that starts with these bytes. Refuses one that is not text."""
    for magic, kind in _BINARY_KINDS.items():
        if prefix.startswith(magic):
            raise Fault(f"is not text but {kind}.")
    marked = next((encoding for mark, encoding in _BYTE_ORDER_MARKS.items() if prefix.startswith(mark)), None)
    if named in ("utf-16", "utf-32"):
        named = marked or _wide_encoding(prefix) or f"{named}-le"
    encoding = marked or named or _wide_encoding(prefix)
    text = decode(prefix, encoding or "utf-8")
    if len(_CONTROL.findall(text)) > max(1, len(text) // 50):
        raise Fault("is a binary file, not text. If it is text after all, set input.encoding.")
    if encoding:
        return encoding
    bad_bytes = len(UNDECODABLE.findall(text))
    good_characters = len(text) - len(text.encode("ascii", "ignore")) - bad_bytes
    is_utf8 = good_characters >= bad_bytes or (good_characters > 0 and _is_utf8_in_some_lines(text))
    return "utf-8" if is_utf8 else legacy_encoding(prefix)


def legacy_encoding(sample: bytes) -> str:
    """Windows-1252 if these bytes could be Western text, where accents stand alone among plain letters."""
    # Statistical detectors pass a few Cyrillic or Japanese words in a mostly ASCII table as Western, and garble them.
    runs = re.findall(rb"[\x80-\xff]+", sample)
    in_long_runs = sum(len(run) for run in runs if len(run) > 2)
    if in_long_runs * 3 > sum(map(len, runs)) or re.search(rb"[\x81\x8d\x8f\x90\x9d]", sample):
        raise Fault("is neither UTF-8 nor Windows-1252. Set input.encoding, for example to windows-1251 or shift_jis.")
    return "cp1252"


def _is_utf8_in_some_lines(text: str) -> bool:
    is_bad = [bool(UNDECODABLE.search(line)) for line in text.splitlines() if not line.isascii()]
    return sum(is_bad) * 2 <= len(is_bad)


def _wide_encoding(prefix: bytes) -> str | None:
    """UTF-16 without a byte order mark shows in the zero halves of its ASCII characters."""
    start = prefix[:_ENOUGH_TO_GUESS]
    even, odd = start[0::2].count(0), start[1::2].count(0)
    if max(even, odd) * 10 < len(start) or min(even, odd) * 4 >= max(even, odd):
        return None
    return "utf-16-le" if odd > even else "utf-16-be"


def decode(prefix: bytes, encoding: str) -> str:
    """The text of a file's first bytes, less any character that their end cuts in two."""
    return codecs.getincrementaldecoder(encoding)(_MARK_BAD_BYTES).decode(prefix).removeprefix("\ufeff")


def as_text(stream: BinaryIO, encoding: str) -> TextIO:
    """Decode a stream, marking its bad bytes so that UNDECODABLE finds them."""
    return io.TextIOWrapper(stream, encoding, _MARK_BAD_BYTES, newline="")


def read_lines(stream: BinaryIO, encoding: str, tally: Tally) -> Iterator[str]:
    """Each line with its end, which is LF, CRLF or CR. The tally counts them."""
    read_line = as_text(stream, encoding).readline
    while line := read_line(MAX_FIELD_CHARACTERS + 3):
        tally.lines += 1
        if len(line) > MAX_FIELD_CHARACTERS + 2:
            raise too_long(tally.lines)
        yield line.removeprefix("\ufeff") if tally.lines == 1 else line


def check_decoding(raw: str, encoding: str, tally: Tally) -> Rejection | None:
    """Reject a row with bytes that the encoding does not have. The tally keeps evidence for a better guess."""
    if not UNDECODABLE.search(raw):
        tally.has_unicode = True
        return None
    if encoding == "utf-8" and len(tally.undecodable) < _ENOUGH_TO_GUESS:
        tally.undecodable += raw.encode("utf-8", "surrogateescape")
    return reject(raw, f"has bytes that are not {encoding} (see input.encoding)")


def reject(raw: str, reason: str) -> Rejection:
    """Set a row aside, with its bad bytes spelt out."""
    return Rejection(UNDECODABLE.sub(lambda bad: f"\\x{ord(bad[0]) & 0xFF:02x}", raw.rstrip("\r\n")), reason)
