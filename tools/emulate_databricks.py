"""Serve the parts of Databricks' REST API that Skidway calls, with Spark and Delta behind.

Usage: .tools/databricks/bin/python -I tools/emulate_databricks.py PORT DIRECTORY
docs/databricks.md lists how this differs from the service.
"""

import base64
import json
import os
import re
import sys
import time
import traceback
import uuid
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib import import_module
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

Json = dict[str, Any]

CATALOG = "raw"
WAREHOUSE = "0123456789abcdef"
TOKEN = "emulated-token"
CLIENT = "emulated-client:emulated-secret"
# Small, so that ordinary tests need several.
CHUNK_ROWS = 500
PAGE_TABLES = 4
INLINE_BYTES = 25 << 20
NAME = r"`((?:[^`]|``)+)`"
ENCODED = "hex__"

SPARK_SETTINGS = {
    "spark.master": "local[2]",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.memory": "3g",
    "spark.driver.extraJavaOptions": "-XX:+UseParallelGC"
    " -XX:ReservedCodeCacheSize=512m -Xms3g -Xmn2g -XX:MetaspaceSize=512m"
    " -XX:MaxJavaStackTraceDepth=20",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    # As on Databricks.
    "spark.sql.sources.default": "delta",
    "spark.sql.collation.objectLevel.enabled": "true",
    "spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
    # A workspace may set any zone, so no statement may depend on UTC.
    "spark.sql.session.timeZone": "America/Los_Angeles",
    # The rest only saves time on tiny tables.
    "spark.default.parallelism": "1",
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.artifact.isolation.enabled": "false",
    "spark.sql.autoBroadcastJoinThreshold": "-1",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.sql.constraintPropagation.enabled": "false",
    "spark.sql.analyzer.failAmbiguousSelfJoin": "false",
    "spark.sql.dataFrameQueryContext.enabled": "false",
    "spark.sql.lightweightPlanChangeValidation": "false",
    "spark.sql.optimizer.dynamicPartitionPruning.enabled": "false",
    "spark.sql.optimizer.runtime.bloomFilter.enabled": "false",
    "spark.sql.subexpressionElimination.enabled": "false",
    "spark.python.sql.dataFrameDebugging.enabled": "false",
    "spark.sql.ui.explainMode": "simple",
    "spark.sql.ui.retainedExecutions": "5",
    "spark.sql.maxPlanStringLength": "200",
    "spark.ui.retainedJobs": "20",
    "spark.ui.retainedStages": "20",
    "spark.broadcast.compress": "false",
    "spark.shuffle.compress": "false",
    "spark.hadoop.fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem",
    "spark.delta.logStore.file.impl": "io.delta.storage.LocalLogStore",
    "spark.databricks.delta.snapshotPartitions": "1",
    "spark.databricks.delta.allFilesInCrc.enabled": "true",
    "spark.databricks.delta.allFilesInCrc.verificationMode.enabled": "false",
    "spark.databricks.delta.allFilesInCrc.verificationMode.forceOnNonUTC.enabled": "false",
    "spark.databricks.delta.merge.materializeSource": "none",
    "spark.databricks.delta.stats.collect": "false",
    "spark.databricks.delta.stats.skipping": "false",
    "spark.databricks.delta.properties.defaults.checkpointInterval": "100",
}


class Refusal(Exception):
    def __init__(self, status: int, code: str, message: str) -> None:
        self.status, self.body = status, {"error_code": code, "message": message}


def encode(name: str) -> str:
    """Spark's own catalog takes only ASCII letters, digits and underscores."""
    name = name.lower()
    if re.search(r"[. /\x00-\x1f\x7f]", name) or len(name) > 255:
        raise Refusal(400, "INVALID_PARAMETER_VALUE", "Unity Catalog forbids the name")
    return (
        name if re.fullmatch(r"\w+", name, re.ASCII) else ENCODED + name.encode().hex()
    )


def decode(name: str) -> str:
    encoded = name.removeprefix(ENCODED)
    return name if encoded == name else bytes.fromhex(encoded).decode()


def adapt(sql: str, volumes: Path) -> str:
    """Changes only names and paths."""

    def rename(found: re.Match[str]) -> str:
        names = [encode(it.replace("``", "`")) for it in found.groups() if it]
        return ".".join(f"`{it}`" for it in ["spark_catalog", *names])

    sql = re.sub(rf"`{CATALOG}`\.{NAME}(?:\.{NAME})?", rename, sql)
    return sql.replace("parquet.`/Volumes/", f"parquet.`{volumes}/")


@dataclass
class Statement:
    request: Json
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    started_ms: int = field(default_factory=lambda: int(time.time() * 1000))
    status: Json = field(default_factory=lambda: {"state": "PENDING"})
    is_cancelled: bool = False
    columns: list[Json] = field(default_factory=list)
    rows: list[list[str | None]] = field(default_factory=list)

    def chunk(self, index: int) -> Json:
        start = index * CHUNK_ROWS
        rows = self.rows[start : start + CHUNK_ROWS]
        chunk: Json = {"chunk_index": index, "row_count": len(rows), "data_array": rows}
        if start + CHUNK_ROWS < len(self.rows):
            chunk["next_chunk_index"] = index + 1
        return chunk if rows else {}

    def reply(self) -> Json:
        reply = {"statement_id": self.id, "status": self.status}
        if reply["status"] != {"state": "SUCCEEDED"}:
            return reply
        manifest = {
            "schema": {"columns": self.columns},
            "total_row_count": len(self.rows),
            "truncated": False,
        }
        return reply | {"manifest": manifest, "result": self.chunk(0)}

    def in_history(self) -> Json:
        state = self.status["state"]
        return {
            "query_id": self.id,
            "query_text": self.request["statement"],
            "query_tags": self.request.get("query_tags", []),
            "query_start_time_ms": self.started_ms,
            "status": {"PENDING": "QUEUED", "SUCCEEDED": "FINISHED"}.get(state, state),
        }


class Engine:
    """One Spark, which runs two statements at a time."""

    def __init__(self, directory: Path) -> None:
        self.volumes = directory / "volumes"
        builder = import_module("pyspark.sql").SparkSession.builder
        builder.config("spark.sql.warehouse.dir", str(directory / "tables"))
        builder.config("spark.local.dir", str(directory / "scratch"))
        self.spark: Any = builder.config(map=SPARK_SETTINGS).getOrCreate()
        self.spark.sparkContext.setLogLevel("OFF")
        self.forget_hadoop_defaults()
        self.catalog = self.spark._jsparkSession.sessionState().catalog()
        self.workers = ThreadPoolExecutor(2)

    def forget_hadoop_defaults(self) -> None:
        """Each scan copies and compresses them all, and local files need none."""
        hadoop = self.spark._jsc.hadoopConfiguration()
        kept = {key: hadoop.get(key) for key in ("fs.file.impl", "hadoop.tmp.dir")}
        loads_defaults = hadoop.getClass().getDeclaredField("loadDefaults")
        loads_defaults.setAccessible(True)
        loads_defaults.setBoolean(hadoop, False)
        hadoop.reloadConfiguration()
        for key, value in kept.items():
            hadoop.set(key, value)

    def start(self, statement: Statement) -> Future[None]:
        return self.workers.submit(self.run, statement)

    def cancel(self, statement: Statement) -> None:
        statement.is_cancelled = True
        self.spark.sparkContext.cancelJobGroup(statement.id)

    def run(self, statement: Statement) -> None:
        if statement.is_cancelled:
            statement.status = {"state": "CANCELED"}
            return
        statement.status = {"state": "RUNNING"}
        self.spark.sparkContext.setJobGroup(statement.id, "")
        try:
            self.execute(statement)
            statement.status = {"state": "SUCCEEDED"}
        except Exception as error:  # noqa: BLE001 - Spark's errors share no base class
            message = str(getattr(error, "java_exception", error))[:2000]
            failure = {"error_code": "BAD_REQUEST", "message": message}
            failed: Json = {"state": "FAILED", "error": failure}
            if found := re.search(r"SQLSTATE: (\w{5})", message):
                failed["sql_state"] = found[1]
            statement.status = (
                {"state": "CANCELED"} if statement.is_cancelled else failed
            )

    def execute(self, statement: Statement) -> None:
        sql = statement.request["statement"]
        result = self.spark.sql(adapt(sql, self.volumes))
        if not re.match(
            r"(/\*.*?\*/)?\s*(SELECT|WITH|DESCRIBE|SHOW)", sql, re.IGNORECASE
        ):
            return
        fields = result.schema.fields
        statement.columns = [
            {"name": it.name, "type_text": it.dataType.simpleString().upper()}
            for it in fields
        ]
        names = [f"c{index}" for index in range(len(fields))]
        texts = result.toDF(*names).selectExpr(*(f"STRING({it})" for it in names))
        statement.rows = [list(row) for row in texts.collect()]
        if len(json.dumps(statement.rows)) > INLINE_BYTES:
            raise ValueError("Inline byte limit exceeded")

    def tables(self, schema: str) -> list[str]:
        if not self.catalog.databaseExists(encode(schema)):
            raise Refusal(404, "SCHEMA_DOES_NOT_EXIST", f"no schema {schema}")
        names = self.catalog.externalCatalog().listTables(encode(schema)).mkString(" ")
        return sorted(decode(name) for name in names.split())

    def describe(self, schema: str, name: str) -> Json:
        external = self.catalog.externalCatalog()
        if name.lower() not in self.tables(schema):
            raise Refusal(404, "TABLE_DOES_NOT_EXIST", f"no table {name}")
        table = external.getTable(encode(schema), encode(name))
        info = {"name": name.lower(), "table_type": table.tableType().name()}
        if info["table_type"] == "VIEW":
            return info | {"table_id": str(table.createTime())}
        location = table.location().toString()
        delta = self.spark._jvm.org.apache.spark.sql.delta.DeltaLog
        log = delta.forTable(self.spark._jsparkSession, location)
        metadata = log.unsafeVolatileSnapshot().metadata()
        struct = import_module("pyspark.sql.types").StructType
        columns = [
            {
                "name": it.name,
                "type_text": it.dataType.simpleString(),
                "nullable": it.nullable,
                "comment": it.metadata.get("comment"),
            }
            for it in struct.fromJson(json.loads(metadata.schemaString())).fields
        ]
        return info | {
            "table_id": metadata.id(),
            "comment": metadata.description(),
            "storage_location": location,
            "columns": columns,
        }


@dataclass
class Call:
    query: dict[str, str]
    body: bytes


class Workspace:
    def __init__(self, directory: Path) -> None:
        self.engine = Engine(directory)
        self.statements: dict[str, Statement] = {}
        sql, unity = "/api/2.0/sql", "/api/2.1/unity-catalog"
        self.routes: dict[str, Callable[..., Json]] = {
            f"POST {sql}/statements": self.execute,
            f"GET {sql}/statements/([^/]+)": lambda _, id: self.statement(id).reply(),
            f"GET {sql}/statements/([^/]+)/result/chunks/(\\d+)": self.chunk,
            f"POST {sql}/statements/([^/]+)/cancel": self.cancel,
            f"GET {sql}/history/queries": self.history,
            f"GET {sql}/warehouses/{WAREHOUSE}": lambda _: {"auto_stop_mins": 1},
            f"GET {unity}/catalogs/{CATALOG}": lambda _: {"name": CATALOG},
            f"GET {unity}/external-locations": lambda _: {
                "external_locations": [{"url": "file:/"}]
            },
            f"GET {unity}/tables": self.list_tables,
            f"GET {unity}/tables/{CATALOG}\\.([^.]+)\\.([^.]+)": (
                lambda _, schema, name: self.engine.describe(schema, name)
            ),
            f"POST {unity}/volumes": self.create_volume,
            "PUT /api/2.0/fs/files/Volumes/(.+)": self.upload,
            "DELETE /api/2.0/fs/(?:files|directories)/Volumes/(.+)": self.delete,
            "GET /api/2.0/fs/directories/Volumes/(.+)": self.list_directory,
        }

    def answer(self, method: str, target: str, authorization: str, body: bytes) -> Json:
        url = urlsplit(target)
        if (method, url.path) == ("POST", "/oidc/v1/token"):
            return self.grant(authorization, body)
        if authorization != f"Bearer {TOKEN}":
            raise Refusal(401, "UNAUTHENTICATED", "invalid access token")
        for pattern, handle in self.routes.items():
            if found := re.fullmatch(pattern, f"{method} {unquote(url.path)}"):
                return handle(Call(dict(parse_qsl(url.query)), body), *found.groups())
        raise Refusal(404, "NOT_FOUND", f"nothing is at {method} {url.path}")

    def grant(self, authorization: str, body: bytes) -> Json:
        form = {"grant_type": "client_credentials", "scope": "all-apis"}
        login = "Basic " + base64.b64encode(CLIENT.encode()).decode()
        if authorization != login or dict(parse_qsl(body.decode())) != form:
            raise Refusal(401, "UNAUTHENTICATED", "invalid client")
        return {"access_token": TOKEN, "token_type": "Bearer", "expires_in": 3600}

    def execute(self, call: Call) -> Json:
        request = json.loads(call.body)
        seconds = int(request.get("wait_timeout", "10s").removesuffix("s"))
        if request["warehouse_id"] != WAREHOUSE:
            raise Refusal(404, "NOT_FOUND", "no such warehouse")
        if seconds not in (0, *range(5, 51)):
            raise Refusal(
                400, "INVALID_PARAMETER_VALUE", "wait_timeout is out of range"
            )
        if request.get("disposition", "INLINE") != "INLINE":
            raise Refusal(400, "INVALID_PARAMETER_VALUE", "only INLINE is emulated")
        statement = Statement(request)
        self.statements[statement.id] = statement
        wait([self.engine.start(statement)], seconds)
        return statement.reply()

    def statement(self, id: str) -> Statement:
        if id not in self.statements:
            raise Refusal(404, "NOT_FOUND", "no such statement")
        return self.statements[id]

    def chunk(self, _: Call, id: str, index: str) -> Json:
        return self.statement(id).chunk(int(index))

    def cancel(self, _: Call, id: str) -> Json:
        self.engine.cancel(self.statement(id))
        return {}

    def history(self, call: Call) -> Json:
        status = call.query.get("filter_by.statuses")
        since = int(call.query.get("filter_by.query_start_time_range.start_time_ms", 0))
        entries = [it.in_history() for it in reversed(self.statements.copy().values())]
        return {
            "res": [
                it
                for it in entries
                if status in (None, it["status"]) and it["query_start_time_ms"] >= since
            ]
        }

    def list_tables(self, call: Call) -> Json:
        if call.query["catalog_name"] != CATALOG:
            raise Refusal(404, "CATALOG_DOES_NOT_EXIST", "no such catalog")
        schema, after = call.query["schema_name"], call.query.get("page_token", "")
        names = [name for name in self.engine.tables(schema) if name > after]
        page = names[:PAGE_TABLES]
        reply: Json = {"tables": [self.engine.describe(schema, it) for it in page]}
        return reply if page == names else reply | {"next_page_token": page[-1]}

    def create_volume(self, call: Call) -> Json:
        volume: Json = json.loads(call.body)
        self.engine.tables(volume["schema_name"])
        names = [volume[key] for key in ("catalog_name", "schema_name", "name")]
        try:
            self.engine.volumes.joinpath(*names).mkdir(parents=True)
        except FileExistsError:
            raise Refusal(409, "RESOURCE_ALREADY_EXISTS", "the volume exists") from None
        return volume

    def locate(self, path: str) -> Path:
        names = path.split("/")
        if ".." in names or not self.engine.volumes.joinpath(*names[:3]).is_dir():
            raise Refusal(404, "NOT_FOUND", "no such volume")
        return self.engine.volumes.joinpath(*names)

    def upload(self, call: Call, path: str) -> Json:
        file = self.locate(path)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(call.body)
        return {}

    def delete(self, _: Call, path: str) -> Json:
        entry = self.locate(path)
        entry.rmdir() if entry.is_dir() else entry.unlink()
        return {}

    def list_directory(self, _: Call, path: str) -> Json:
        entries = self.locate(path).iterdir()
        return {
            "contents": [
                {"name": it.name, "is_directory": it.is_dir()} for it in entries
            ]
        }


def serve(workspace: Workspace, port: int) -> None:
    class Handler(BaseHTTPRequestHandler):
        def respond(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            login = self.headers.get("Authorization", "")
            try:
                status, reply = (
                    200,
                    workspace.answer(self.command, self.path, login, body),
                )
            except Refusal as refusal:
                status, reply = refusal.status, refusal.body
            except FileNotFoundError:
                status, reply = 404, {"error_code": "NOT_FOUND"}
            except Exception:  # noqa: BLE001 - as the service would
                status, reply = 500, {"message": traceback.format_exc()}
            content = json.dumps(reply).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST = do_PUT = do_DELETE = respond

    ThreadingHTTPServer.request_queue_size = 128
    ThreadingHTTPServer(("127.0.0.1", port), Handler).serve_forever()


def main() -> None:
    port, path = sys.argv[1:]
    directory = Path(path).resolve()
    directory.mkdir(parents=True, exist_ok=True)
    os.chdir(directory)
    os.environ["JAVA_HOME"] = str(Path(sys.prefix).parent / "java/lib/jvm")
    os.environ["PYSPARK_PYTHON"] = sys.executable
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    os.environ["TMPDIR"] = os.environ["HOME"] = str(directory)
    serve(Workspace(directory), int(port))


if __name__ == "__main__":
    main()
