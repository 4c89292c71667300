"""Everything that reaches past Spark's DataFrame API, into a classic session's JVM or a Connect client.

Each function says what happens under Spark Connect, which has no JVM on this side.
"""

import contextlib
import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeGuard

from py4j.java_gateway import is_instance_of
from py4j.protocol import Py4JError, Py4JJavaError
from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession

from dedupe_spark.errors import ConfigError
from dedupe_spark.spark import sail

JvmError = Py4JError
SPARK_ERRORS = (Py4JJavaError, PySparkException)
_CONNECT = "pyspark.sql.connect."
_KEEPING_ORDER = ("Project", "ToDF")


def is_connect(spark: SparkSession) -> bool:
    return type(spark).__module__.startswith(_CONNECT)


def is_dataframe(value: object) -> TypeGuard[DataFrame]:
    """Before Spark 4.0, a Connect DataFrame is of an unrelated class."""
    return isinstance(value, DataFrame) or type(value).__module__ == f"{_CONNECT}dataframe"


def connect_answers(address: str, seconds: float) -> bool:
    """Whether a Connect server is there. The client itself would go on trying for ten minutes, in silence."""
    import grpc
    from pyspark.sql.connect.client import core

    builder: Any = getattr(core, "DefaultChannelBuilder", core.ChannelBuilder)  # 3.5 has only the second
    with builder(address).toChannel() as channel:
        try:
            grpc.channel_ready_future(channel).result(seconds)
        except grpc.FutureTimeoutError:
            return False
    return True


def connect_session(address: str, channel_options: Mapping[str, int]) -> SparkSession:
    """A new Connect session with these gRPC options, which the public builder does not take."""
    from pyspark.sql.connect.client.core import DefaultChannelBuilder
    from pyspark.sql.connect.session import SparkSession as Client

    channel = DefaultChannelBuilder(address)
    for option, value in channel_options.items():
        channel.setChannelOption(option, value)
    spark: Any = Client.builder.channelBuilder(channel).create()
    os.environ["SPARK_CONNECT_MODE_ENABLED"] = "1"  # by which pyspark's functions know; `stop` removes it
    return spark


def is_sorted(frame: DataFrame) -> bool:
    """Whether a Connect DataFrame's plan ends in a sort."""
    plan = frame._plan
    while type(plan).__name__ in _KEEPING_ORDER:
        plan = plan._child
    return type(plan).__name__ == "Sort"


def is_on_this_machine(spark: SparkSession) -> bool:
    """Whether the executors surely see this process's files. A Connect server's may not."""
    return sail.is_running() or _master_of(spark).startswith("local")


def has_own_executors(spark: SparkSession) -> bool:
    """Whether they are other processes than the one that this one started."""
    return not is_on_this_machine(spark) or _master_of(spark).startswith("local-cluster")


def _master_of(spark: SparkSession) -> str:
    return "" if is_connect(spark) else str(spark.sparkContext.master)


def cores(spark: SparkSession) -> int:
    """How many tasks can run just now, as far as is known. No result or layout may depend on it."""
    if sail.is_running():
        return os.cpu_count() or 1
    return 2 if is_connect(spark) else spark.sparkContext.defaultParallelism


def may_have_more_cores(spark: SparkSession) -> bool:
    """A Connect server does not tell its size, and dynamic allocation adds executors."""
    if is_connect(spark):
        return not sail.is_running()
    return spark.conf.get("spark.dynamicAllocation.enabled", "false") == "true"


def has_checkpoint_folder(spark: SparkSession) -> bool:
    return not is_connect(spark) and spark.sparkContext.getCheckpointDir() is not None


@contextlib.contextmanager
def checkpoints_in(spark: SparkSession, folder: str) -> Iterator[None]:
    """Use this checkpoint folder for a while, in a classic session. PySpark cannot put the earlier setting back."""
    context = spark.sparkContext._jsc.sc()
    earlier = context.checkpointDir()
    context.setCheckpointDir(folder)
    try:
        yield
    finally:
        getattr(context, "checkpointDir_$eq")(earlier)


@contextlib.contextmanager
def jobs_named(spark: SparkSession, name: str) -> Iterator[None]:
    """Show this thread's jobs in Spark's UI under this name: as their description, or under Connect as their tag."""
    name = f"dedupe-spark: {name}"
    with contextlib.ExitStack() as stack:
        if is_connect(spark):
            spark.addTag(name)
            stack.callback(spark.removeTag, name)
        else:
            context = spark.sparkContext
            stack.callback(context.setJobDescription, context.getLocalProperty("spark.job.description"))  # type: ignore[arg-type]
            context.setJobDescription(name)
        yield


@contextlib.contextmanager
def workers_on_this_python(spark: SparkSession) -> Iterator[None]:
    """Local workers default to whatever `python3` is on PATH, which outside an activated environment lacks us."""
    with contextlib.ExitStack() as stack:
        if _master_of(spark).startswith("local") and (context := spark.sparkContext).pythonExec == "python3":
            stack.callback(setattr, context, "pythonExec", context.pythonExec)
            context.pythonExec = sys.executable
        yield


def running_tasks(spark: SparkSession) -> tuple[int, int]:
    """How many tasks of the running jobs are done, and how many there are. Under Connect, none are known."""
    try:
        tracker = spark.sparkContext.statusTracker()
        jobs = filter(None, map(tracker.getJobInfo, tracker.getActiveJobsIds()))
        stages = list(filter(None, map(tracker.getStageInfo, {stage for job in jobs for stage in job.stageIds})))
    except Exception:  # as in `shuffled_bytes`
        return 0, 0
    # A job also lists the stages that it skips, since an earlier job has done them.
    begun = [stage for stage in stages if stage.numActiveTasks or stage.numCompletedTasks]
    return sum(stage.numCompletedTasks for stage in begun), sum(stage.numTasks for stage in begun)


def cancel_jobs(spark: SparkSession) -> None:
    if is_connect(spark):
        spark.interruptAll()
    else:
        spark.sparkContext.cancelAllJobs()


def submitted_settings() -> dict[str, str]:
    """What spark-submit was given or read from its defaults, before there is a session."""
    SparkContext._ensure_initialized()
    return dict(SparkConf().getAll())


def submitted_file_system() -> str:
    """Hadoop's default file system under spark-submit, before there is a session."""
    SparkContext._ensure_initialized()
    java: Any = SparkContext._jvm
    return java.org.apache.spark.deploy.SparkHadoopUtil.get().conf().get("fs.defaultFS")


def java_version(spark: SparkSession) -> int | None:
    """The driver's. A Connect server does not tell."""
    return (
        None if is_connect(spark) else int(_java(spark).System.getProperty("java.specification.version").split(".")[0])
    )


def quieten(spark: SparkSession) -> None:
    """Log only errors. A Connect server keeps its own log."""
    if not is_connect(spark):
        spark.sparkContext.setLogLevel("ERROR")


def keep_jars_from_python(spark: SparkSession) -> None:
    """Take the jars of `--packages` off Python's path, in a session that we started.

    Each look-up of a module's version indexes them, which for the AWS SDK costs each worker seconds and 350 MB.
    """
    if not is_connect(spark):
        includes = spark.sparkContext._python_includes or []
        jars = {name for name in includes if name.endswith(".jar")}
        includes[:] = [name for name in includes if name not in jars]
        sys.path[:] = [entry for entry in sys.path if Path(entry).name not in jars]


def has_class(spark: SparkSession, name: str) -> bool:
    """Whether this process can call a Java class, which under Connect it cannot."""
    if is_connect(spark):
        return False
    try:
        _java(spark).java.lang.Thread.currentThread().getContextClassLoader().loadClass(name)
    except Py4JJavaError:
        return False
    return True


def shuffled_bytes(spark: SparkSession) -> int | None:
    """What this session has sent through shuffles so far. None if Spark does not say, as under Connect."""
    try:
        executors = spark.sparkContext._jsc.sc().statusStore().executorList(False)
        return sum(executors.apply(at).totalShuffleWrite() for at in range(executors.size()))
    except Exception:  # a statistic is not worth a finished run, and managed platforms refuse it in many ways
        return None


def causes_of(error: Exception) -> list[str]:
    """What the JVM threw, from the outermost exception inwards. Connect tells only of the outermost."""
    cause = error.java_exception if isinstance(error, Py4JJavaError) else getattr(error, "_origin", None)
    causes = []
    while cause is not None:
        state = cause.getSQLState() if is_instance_of(SparkContext._gateway, cause, "java.sql.SQLException") else None
        causes.append(cause.toString() + (f"\nJDBC state {state}" if state else ""))
        cause = cause.getCause()
    return causes


class Hadoop:
    """Hadoop's file systems, with a classic session's settings and credentials."""

    def __init__(self, spark: SparkSession) -> None:
        self._spark, self.classes = spark, _java(spark).org.apache.hadoop.fs
        self.settings = spark._jsparkSession.sessionState().newHadoopConf()

    def locate(self, path: str) -> tuple[Any, Any]:
        """A path's `FileSystem`, and its `Path`."""
        place = self.classes.Path(path)
        return place.getFileSystem(self.settings), place

    def rename_over(self, system: Any, source: Any, target: Any) -> None:
        rename = getattr(self.classes, "Options$Rename")
        options = self._spark.sparkContext._gateway.new_array(rename, 1)  # type: ignore[union-attr]
        options[0] = rename.OVERWRITE
        self.classes.FileContext.getFileContext(system.getUri(), self.settings).rename(source, target, options)


class JdbcDialect:
    """How Spark speaks to one kind of database. Under Connect it raises ConfigError, and names the alternative."""

    def __init__(self, spark: SparkSession, url: str) -> None:
        if is_connect(spark):
            raise ConfigError(
                "`jdbc` in a config needs a classic Spark session. Under Spark Connect, read the table with "
                "spark.read.jdbc, call dedupe_spark.deduplicate, and write the result with DataFrame.write.jdbc."
            )
        self._java, self._url = _java(spark), url
        self._dialect = self._java.org.apache.spark.sql.jdbc.JdbcDialects.get(url)
        self._sources = self._java.org.apache.spark.sql.execution.datasources.jdbc

    def quoted(self, name: str) -> str:
        return self._dialect.quoteIdentifier(name)

    def connect(self, properties: Mapping[str, str]) -> Any:
        """A `java.sql.Connection` on the driver, made the way Spark makes its own."""
        settings = self._java.PythonUtils.toScalaMap({**properties, "url": self._url, "dbtable": "unused"})
        return self._dialect.createConnectionFactory(self._sources.JDBCOptions(settings)).apply(-1)

    def type_name(self, frame: DataFrame, column: str) -> str:
        """The database's type for a column, as Spark would create it."""
        kind = frame._jdf.schema().apply(column).dataType()
        return self._sources.JdbcUtils.getJdbcType(kind, self._dialect).databaseTypeDefinition()


def _java(spark: SparkSession) -> Any:
    return spark._jvm
