"""rocpd_4.py FROM TO: rewrites a rocpd database of schema 3 as schema 4 lays it out.

Events there name a track in place of their owners, and rows of `rocpd_timestamp` in place of times.
"""

import shutil
import sqlite3
import sys

database = sqlite3.connect(shutil.copyfile(sys.argv[1], sys.argv[2]))
(suffix,) = database.execute("SELECT value FROM rocpd_metadata WHERE tag = 'uuid'").fetchone()
for (view,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'view'").fetchall():
    database.execute(f"DROP VIEW `{view}`")
database.executescript(f"""
    DROP TABLE rocpd_track{suffix};
    CREATE TABLE rocpd_track{suffix} (id INTEGER PRIMARY KEY, pid, tid, agent_id, queue_id, name_id);
    CREATE TABLE rocpd_timestamp{suffix} (id INTEGER PRIMARY KEY, value);
    CREATE TABLE rocpd_info_category{suffix} AS SELECT id + 5000 AS id, string AS name FROM rocpd_string{suffix};
    UPDATE rocpd_event{suffix} SET category_id = category_id + 5000;
""")
database.row_factory = sqlite3.Row
OWNERS, TIMES = ["pid", "tid", "agent_id", "queue_id"], ["start", "end", "timestamp"]


def insert(table, row):
    marks = ", ".join("?" * len(row))
    return database.execute(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks})", [*row.values()]).lastrowid


for kind in ["region", "kernel_dispatch", "memory_copy", "memory_allocate", "sample"]:
    table = f"rocpd_{kind}{suffix}"
    cursor = database.execute(f"SELECT * FROM {table}")
    names, rows = [column[0] for column in cursor.description], [dict(row) for row in cursor]
    columns = {f"{name}_id" if name in TIMES else name for name in names if name not in OWNERS} | {"track_id"}
    database.executescript(f"DROP TABLE {table}; CREATE TABLE {table} ({', '.join(sorted(columns))})")
    for row in rows:
        row["track_id"] = insert(f"rocpd_track{suffix}", {name: row.pop(name, None) for name in OWNERS})
        for name in set(TIMES) & set(row):
            row[f"{name}_id"] = insert(f"rocpd_timestamp{suffix}", {"value": row.pop(name)})
        insert(table, row)
database.commit()
