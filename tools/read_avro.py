"""Decode Avro data with fastavro, as a consumer written in Python would.

Each input line is {"schema": ..., "datum": "<hex>"}. Each output line is the value.
"""

import io
import json
import sys

import fastavro


def main() -> None:
    for line in sys.stdin:
        request = json.loads(line)
        datum = io.BytesIO(bytes.fromhex(request["datum"]))
        schema = fastavro.parse_schema(request["schema"])
        value = fastavro.schemaless_reader(datum, schema)
        if datum.read():
            sys.exit("bytes follow the datum")
        print(json.dumps(value, default=str))


if __name__ == "__main__":
    main()
