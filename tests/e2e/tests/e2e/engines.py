"""Prints the rows that other software finds in an archive, as JSON lines: engines.py ENGINE FOLDER"""

import json
import sys
from pathlib import Path


def with_duckdb(folder, files):
    import duckdb

    kind = files[0].suffixes[0][1:]
    query = f"from read_{kind}(?, hive_partitioning = true, union_by_name = true)"
    duckdb.execute("set TimeZone = 'UTC'")
    result = duckdb.execute(query, [f"{folder}/**/*.{kind}*"])
    names = [column[0] for column in result.description]
    return [dict(zip(names, row, strict=True)) for row in result.fetchall()]


def with_pyarrow(folder, _files):
    from pyarrow import dataset, unify_schemas

    found = dataset.dataset(folder, partitioning="hive")
    schemas = [found.schema] + [fragment.physical_schema for fragment in found.get_fragments()]
    schema = unify_schemas(schemas, promote_options="permissive")
    return dataset.dataset(folder, schema, partitioning="hive").to_table().to_pylist(maps_as_pydicts="strict")


def with_fastavro(_folder, files):
    import fastavro

    for path in files:
        with path.open("rb") as file:
            yield from fastavro.reader(file)


def main(engine, folder):
    read = {"duckdb": with_duckdb, "pyarrow": with_pyarrow, "fastavro": with_fastavro}[engine]
    files = sorted(path for path in Path(folder).rglob("*") if path.is_file())
    for row in read(folder, files):
        print(json.dumps(row, default=str))


main(*sys.argv[1:])
