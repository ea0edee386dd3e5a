"""sqlite_query.py DATABASE SAMPLE SQL...: each query's rows as JSON.

SAMPLE is a database that AMD's tool wrote, or `-`. Its tables must all be in DATABASE with the same
columns, and its views replace DATABASE's, but for those that only remove a table's suffix.
"""

import json
import re
import sqlite3
import sys


def columns(database):
    tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'")
    return {
        re.sub(r"_[0-9a-f_]{36}$", "", name): [row[1] for row in database.execute(f"PRAGMA table_info({name})")]
        for (name,) in tables.fetchall()
    }


path, sample_path, *queries = sys.argv[1:]
ours = sqlite3.connect(f"file:{path}?immutable=1", uri=True)
if sample_path != "-":
    sample = sqlite3.connect(f"file:{sample_path}?immutable=1", uri=True)
    assert columns(ours) == columns(sample), (columns(ours), columns(sample))
    for (sql,) in sample.execute("SELECT sql FROM sqlite_master WHERE type = 'view' AND name NOT LIKE 'rocpd%'"):
        ours.execute(sql.replace("CREATE VIEW", "CREATE TEMP VIEW", 1))
json.dump([ours.execute(sql).fetchall() for sql in queries], sys.stdout)
