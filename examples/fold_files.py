"""Print a table's present rows, as JSON lines, from its folder of a `files` destination.

Usage: fold_files.py FOLDER   (a local copy; it needs `pip install fastavro`)

It holds the table in memory: it shows the rules, for you to carry into your own reader.
"""

import io
import json
import sys
from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

import fastavro

Json = dict[str, Any]
# A source table: its source, database and table. A fan-in folder has several.
Origin = tuple[str, str, str]


def notes(folder: Path, kind: str) -> dict[Origin, list[Json]]:
    """The entries under `_floors` or `_shapes`."""
    entries = defaultdict(list)
    for path in folder.glob(f"_{kind}/*.json"):
        note = json.loads(path.read_bytes())
        if note["version"] != 1:
            sys.exit(f"{path} is newer than this script")
        for entry in note["body"][kind]:
            entries[entry["source"], entry["database"], entry["table"]].append(entry)
    return entries


def records(paths: list[Path]) -> Iterator[tuple[Json, list[Json]]]:
    """Each envelope, with the fields of its payload."""
    for path in paths:
        with path.open("rb") as file:
            reader: Any = fastavro.reader(file)
            schema = json.loads(reader.metadata["avro.schema"])
            fields = schema["fields"][-1]["type"]["fields"]
            for record in reader:
                yield record, fields


def value_in(field: Json, row: Json) -> Any:
    """What a row of the shape before holds in this field."""
    if field["fill"] is not None:
        datum = io.BytesIO(bytes.fromhex(field["fill"]))
        return fastavro.schemaless_reader(datum, field["type"], None)
    value, kind = row.get(field["from"]), field["type"][1]
    # The column may have been widened.
    if value is None:
        return None
    if kind == "double":
        return float(value)
    if kind == "string" or (isinstance(kind, dict) and kind["type"] == "string"):
        return str(value)
    if isinstance(kind, dict) and "scale" in kind:
        return Decimal(format(Decimal(value), f".{kind['scale']}f"))
    return value


def fold(folder: Path) -> Iterator[tuple[Origin, Json]]:
    # Floors, data, shapes: the reverse of the order in which they are written.
    floors = {
        origin: (max(it["sort_keys"] for it in of), max(it["schema_key"] for it in of))
        for origin, of in notes(folder, "floors").items()
    }
    paths = list(folder.glob("*/*/*/*/*/*.avro"))
    shapes = {
        (origin, shape["from_schema_key"]): shape
        for origin, of in notes(folder, "shapes").items()
        for shape in of
    }
    newest: dict[tuple[Origin, str], tuple[list[int], Json | None]] = {}
    for record, fields in records(paths):
        about, row = record["source_metadata"], record["payload"]
        source = record["stream_name"].rpartition("/")[2]
        origin = (source, about["database"], about["table"])
        sort_keys, schema_key = floors.get(origin, ([], ""))
        if record["sort_keys"] < sort_keys or record["schema_key"] < schema_key:
            continue
        # Without a key, only copies make up the rows.
        if row.get("_skidway_row", 1) < 1:
            continue
        shape = record
        while shape := shapes.get((origin, shape["schema_key"][:16]), {}):
            fields = shape["fields"]
            row = {field["name"]: value_in(field, row) for field in fields}
        key = sorted(
            (it["key_order"], row[it["name"]]) for it in fields if "key_order" in it
        )
        known = newest.get((origin, repr(key)))
        if known is None or known[0] <= record["sort_keys"]:
            kept = None if about["is_deleted"] else row
            newest[origin, repr(key)] = (record["sort_keys"], kept)
    return (
        (origin, row) for (origin, _), (_, row) in newest.items() if row is not None
    )


def as_text(value: Any) -> str:
    return format(value, "f") if isinstance(value, Decimal) else str(value)


def main() -> None:
    if len(sys.argv) != 2 or not Path(sys.argv[1]).is_dir():
        sys.exit(__doc__)
    if not Path(sys.argv[1], "_floors").is_dir():
        sys.exit(
            "That is not one table's folder, or nothing has been written to it yet."
        )
    for (source, database, table), row in fold(Path(sys.argv[1])):
        line = {"source": source, "database": database, "table": table, "row": row}
        print(json.dumps(line, default=as_text))


if __name__ == "__main__":
    main()
