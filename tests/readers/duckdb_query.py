"""duckdb_query.py SQL...: each query's rows as JSON, from stock DuckDB."""

import json
import sys

import duckdb

json.dump([duckdb.sql(sql).fetchall() for sql in sys.argv[1:]], sys.stdout, default=str)
