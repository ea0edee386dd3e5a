"""otf2_query.py ANCHOR SQL...: each query's rows as JSON, on what the `otf2` package reads.

The tables are `spans` (rank, name, start, duration) and `events` (rank, type, time, peer, bytes, name, value).
"""

import collections
import json
import sqlite3
import sys

import otf2


def rank(location):
    group = location.group.creating_location_group or location.group
    return int(group.name.removeprefix("MPI Rank "))


anchor, *queries = sys.argv[1:]
database = sqlite3.connect(":memory:")
database.execute("CREATE TABLE spans (rank, name, start, duration)")
database.execute("CREATE TABLE events (rank, type, time, peer, bytes, name, value)")
stacks, counts = collections.defaultdict(list), collections.Counter()
with otf2.reader.open(anchor) as trace:
    for location, event in trace.events:
        counts[location] += 1
        kind = type(event).__name__
        if kind == "Enter":
            span = (rank(location), event.region.name, event.time)
            stacks[location].append((event.region, database.execute("INSERT INTO spans VALUES (?, ?, ?, NULL)", span).lastrowid))
        elif kind == "Leave":
            region, row = stacks[location].pop()
            assert region == event.region, (region, event)
            database.execute("UPDATE spans SET duration = ? - start WHERE rowid = ?", (event.time, row))
        elif kind == "Metric":
            row = (rank(location), kind, event.time, event.metric.members[0].name, event.values[0])
            database.execute("INSERT INTO events VALUES (?, ?, ?, NULL, NULL, ?, ?)", row)
        else:
            peer = getattr(event, "receiver", getattr(event, "sender", None))
            peer = None if peer is None else rank(event.communicator.group.members[peer])
            row = (rank(location), kind, event.time, peer, getattr(event, "msg_length", None))
            database.execute("INSERT INTO events VALUES (?, ?, ?, ?, ?, NULL, NULL)", row)
    for location in trace.definitions.locations:
        assert location.number_of_events == counts[location], location
json.dump([database.execute(sql).fetchall() for sql in queries], sys.stdout)
