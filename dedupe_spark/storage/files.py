"""Files on any Hadoop file system. A path is always a plain name: never a glob, never percent-encoded."""

import io
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, cast

import pyspark
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from dedupe_spark.errors import ConfigError
from dedupe_spark.spark import jvm
from dedupe_spark.spark.calls import load_files
from dedupe_spark.spark.session import is_submitted

_SCHEME = re.compile(r"([a-zA-Z][a-zA-Z0-9+.-]+):/")
_ANOTHER_DEFAULT = re.compile(r"fs\.default(?:FS|\.name)\s*</name>(?!\s*<value>\s*file:)|[<:]include\b")
_TRANSFER_BYTES = 1 << 20
_PARTS = "part-[0-9]*.parquet"


def scheme_of(path: str) -> str | None:
    return match[1].lower() if (match := _SCHEME.match(path)) else None


def as_local(path: str) -> Path | None:
    """The absolute place of a path that has no scheme, or has `file:`."""
    if scheme_of(path) not in (None, "file"):
        return None
    return Path(os.path.normpath(Path(re.sub("^file:(//(localhost)?)?(?=/)", "", path)).expanduser().absolute()))


def surely_local(path: str) -> Path | None:
    """The same, but None for a bare path if Hadoop's default file system may be another. It needs no session."""
    return as_local(path) if scheme_of(path) or _default_is_local() else None


def _default_is_local() -> bool:
    if is_submitted():
        return jvm.submitted_file_system().startswith("file:")
    site = Path(os.environ.get("HADOOP_CONF_DIR") or os.devnull, "core-site.xml")
    return not (site.is_file() and _ANOTHER_DEFAULT.search(site.read_text(errors="replace")))


def packages_for(path: str) -> list[str]:
    """The Maven packages that Spark needs to reach this path."""
    if scheme_of(path) != "s3a":
        return []
    # hadoop-aws works only with the very Hadoop that Spark ships. A cluster's own Spark brings its own connector.
    jars = Path(os.environ.get("SPARK_HOME") or Path(pyspark.__file__).parent, "jars")
    if any(jars.glob("hadoop-aws-*.jar")):
        return []
    versions = [jar.stem.removeprefix("hadoop-client-api-") for jar in jars.glob("hadoop-client-api-*.jar")]
    return [f"org.apache.hadoop:hadoop-aws:{version}" for version in versions[:1]]


class Storage:
    """A path without a scheme is on Hadoop's default file system, which is the local disk unless configured.

    Without a session, or under Spark Connect, it reaches only local files.
    """

    def __init__(self, spark: SparkSession | None) -> None:
        self.spark = cast(SparkSession, spark)
        self._is_connect = spark is not None and jvm.is_connect(spark)
        self._hadoop = None if spark is None or self._is_connect else jvm.Hadoop(spark)
        default = self._hadoop.settings.get("fs.defaultFS", "file:") if self._hadoop else "file:"
        self._default_is_local = default.startswith("file:")

    def reaches(self, path: str) -> bool:
        return self._hadoop is not None or as_local(path) is not None

    def local_path(self, path: str) -> Path | None:
        return as_local(path) if self._default_is_local or scheme_of(path) else None

    def absolute(self, path: str) -> str:
        if local := self.local_path(path):
            # A Connect server may have another default, so there a path that says `file:` goes on saying it.
            is_plain = self._default_is_local and not (self._is_connect and scheme_of(path))
            return str(local) if is_plain else f"file:{local}"
        system, place = self._locate(path)
        return system.makeQualified(place).toString()

    def exists(self, path: str) -> bool:
        if local := self.local_path(path):
            return os.path.lexists(local)
        system, place = self._locate(path)
        return system.exists(place)

    def open(self, path: str) -> BinaryIO:
        """A seekable stream of the file's bytes."""
        if local := self.local_path(path):
            return local.open("rb")
        system, place = self._locate(path)
        return io.BufferedReader(_HadoopStream(system.open(place), system.getFileStatus(place).getLen()))

    def read_text(self, path: str) -> str:
        with self.open(path) as stream:
            return stream.read().decode()

    def write_text(self, path: str, text: str) -> None:
        self.write_chunks(path, iter([text.encode()]))

    def write_chunks(self, path: str, chunks: Iterator[bytes]) -> None:
        """Write beside the file and then rename, so that a reader sees the old file or all of the new one."""
        folder, _, name = self.absolute(path).rpartition("/")
        draft = f"{folder}/.{name}.{uuid.uuid4().hex}"
        try:
            with self._create(draft) as stream:
                stream.writelines(chunks)
            self._replace(draft, path)
        except BaseException:
            self.delete(draft)
            raise

    def copy(self, source: str, target: str) -> None:
        """Copy a file, over any that is there."""
        if (local_source := self.local_path(source)) and (local := self.local_path(target)):
            local.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(local_source, local)
        else:
            hadoop = cast(jvm.Hadoop, self._hadoop)
            hadoop.classes.FileUtil.copy(*self._locate(source), *self._locate(target), False, True, hadoop.settings)

    def list_names(self, path: str) -> list[str]:
        """The sorted names in a folder; none if there is no such folder."""
        if local := self.local_path(path):
            return sorted(child.name for child in local.iterdir()) if local.is_dir() else []
        system, place = self._locate(path)
        if not system.isDirectory(place):
            return []
        return sorted(status.getPath().getName() for status in system.listStatus(place))

    def list_files(self, path: str) -> dict[str, int]:
        """The size of this remote file, or of every file at any depth in this folder, by absolute path."""
        system, place = self._locate(path)
        found, statuses = {}, system.listFiles(place, True)
        while statuses.hasNext():
            status = statuses.next()
            found[status.getPath().toString()] = status.getLen()
        return found

    def sizes_in(self, path: str) -> dict[str, int]:
        """The size of every file at any depth in a folder, if it is there, by relative path. A link is a file."""
        if (local := self.local_path(path)) is None:
            root = self.absolute(path) + "/"
            files = self.list_files(path) if self.exists(path) else {}
            return {file.removeprefix(root): size for file, size in files.items()}
        entries = (Path(folder, name) for folder, folders, files in os.walk(local) for name in (*folders, *files))
        sizes = {}
        for entry in (each for each in entries if each.is_symlink() or not each.is_dir()):
            with suppress(FileNotFoundError):  # a draft may be renamed meanwhile
                sizes[str(entry.relative_to(local))] = entry.lstat().st_size
        return sizes

    def glob(self, pattern: str) -> list[str]:
        system, place = self._locate(pattern)
        return sorted(status.getPath().toString() for status in system.globStatus(place) or ())

    def delete(self, path: str) -> None:
        """Remove a file, or a folder with all it holds, if it is there."""
        if (local := self.local_path(path)) is None:
            system, place = self._locate(path)
            system.delete(place, True)
        elif local.is_dir() and not local.is_symlink():
            shutil.rmtree(local)
        else:
            local.unlink(missing_ok=True)

    def make_folder(self, path: str) -> None:
        if local := self.local_path(path):
            local.mkdir(parents=True, exist_ok=True)
        else:
            system, place = self._locate(path)
            system.mkdirs(place)

    def read_parquet(self, path: str, schema: StructType | str | None = None) -> DataFrame:
        """A folder of part files. Whatever else has been put there is passed over."""
        reader = self.spark.read if schema is None else self.spark.read.schema(schema)
        return load_files(reader.format("parquet").option("pathGlobFilter", _PARTS), [self.absolute(path)])

    def _locate(self, path: str) -> tuple[Any, Any]:
        if self._hadoop is None:
            raise ConfigError(
                f"{path}: under Spark Connect the command reaches only paths that this machine and the server both "
                "have mounted. For others, read with spark.read, call dedupe_spark.deduplicate, and write its result."
            )
        return self._hadoop.locate(path)

    def _create(self, path: str) -> BinaryIO:
        if local := self.local_path(path):
            local.parent.mkdir(parents=True, exist_ok=True)
            return local.open("wb")
        system, place = self._locate(path)
        return io.BufferedWriter(_HadoopSink(system.create(place, True)), _TRANSFER_BYTES)

    def _replace(self, draft: str, path: str) -> None:
        if (local_draft := self.local_path(draft)) and (local := self.local_path(path)):
            local_draft.replace(local)
            return
        system, source = self._locate(draft)
        hadoop, target = cast(jvm.Hadoop, self._hadoop), self._locate(path)[1]
        if system.getUri().getScheme() == "hdfs":
            hadoop.rename_over(system, source, target)
        elif not system.exists(target):
            if not system.rename(source, target):
                raise OSError(f"could not rename {draft} to {path}")
        else:
            # Object stores refuse to rename over a file, but show an upload only once it is whole.
            hadoop.classes.FileUtil.copy(system, source, system, target, True, True, hadoop.settings)


class _HadoopStream(io.RawIOBase):
    def __init__(self, stream: Any, size: int) -> None:
        self._stream, self._size, self._position = stream, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._size:
            return 0
        self._stream.seek(self._position)
        chunk = self._stream.readNBytes(min(len(buffer), _TRANSFER_BYTES))
        buffer[: len(chunk)] = chunk
        self._position += len(chunk)
        return len(chunk)

    def close(self) -> None:
        if not self.closed:
            self._stream.close()
        super().close()


class _HadoopSink(io.RawIOBase):
    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def writable(self) -> bool:
        return True

    def write(self, buffer: Any) -> int:
        chunk = bytes(buffer[:_TRANSFER_BYTES])
        self._stream.write(chunk)
        return len(chunk)

    def close(self) -> None:
        if not self.closed:
            self._stream.close()
        super().close()
