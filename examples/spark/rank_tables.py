"""Computes the per-rank, imbalance and efficiency tables of `rocprof-dist report` with Spark.

    rocprof-dist export run --format parquet -o run-parquet
    spark-submit rank_tables.py run-parquet tables

docs/export.md describes the tables.
"""

import argparse

from pyspark.sql import SparkSession

VIEWS = ["ranks", "processes", "mpi_calls", "mpi_totals", "mpi_windows", "gaps", "clocks", "clock_corrections"]
RESULTS = ["per_rank", "imbalance", "efficiency"]

# Each step reads the views and the steps before it. Only `marks` and `threads` scan the calls.
STEPS = {
    # From the return of MPI_Init to the call of MPI_Finalize, or to when a killed rank was last seen.
    "marks": """
        SELECT process, min(start_ns) AS first_ns, max(coalesce(end_ns, start_ns)) AS last_ns,
            min(if(name IN ('MPI_Init', 'MPI_Init_thread'), end_ns, NULL)) AS init_ns,
            max(if(name = 'MPI_Finalize', start_ns, NULL)) AS finalize_ns
        FROM mpi_calls GROUP BY process""",
    "windows": """
        SELECT p.process, p.world, p.rank, p.host, coalesce(k.shift_ns, 0) AS shift_ns,
            if(p.host IN (SELECT host FROM clocks WHERE error_ns IS NULL), p.host, '') AS clock,
            coalesce(w.start_ns, m.init_ns, m.first_ns) AS start_ns,
            coalesce(w.end_ns, m.finalize_ns,
                if(coalesce(w.start_ns, m.init_ns) IS NULL, m.last_ns, greatest(m.last_ns, p.end_ns, r.end_ns))
            ) AS end_ns
        FROM processes p
        LEFT JOIN marks m ON m.process = p.process
        LEFT JOIN mpi_windows w ON w.process = p.process
        LEFT JOIN ranks r ON r.rank = p.rank
        LEFT JOIN clock_corrections k ON k.host = p.host
        WHERE coalesce(w.start_ns, m.first_ns) IS NOT NULL""",
    # The processes of the largest MPI world, each with the window of all whose clocks are linked to its own.
    "members": """
        SELECT *, min(start_ns + shift_ns) OVER (PARTITION BY clock) - shift_ns AS run_start_ns,
            max(end_ns + shift_ns) OVER (PARTITION BY clock) - shift_ns AS run_end_ns
        FROM windows WHERE world <=> (
            SELECT world FROM windows GROUP BY world ORDER BY sum(end_ns - start_ns) DESC, world LIMIT 1)""",
    # Merged polls count only their time inside MPI, and a call that never returned counts to the end.
    "threads": """
        SELECT process, tid, sum(left_ns - entered_ns) AS all_ns,
            sum(greatest(least(left_ns, end_ns) - greatest(entered_ns, start_ns), 0)) AS in_own_ns,
            sum(greatest(least(left_ns, run_end_ns) - greatest(entered_ns, run_start_ns), 0)) AS in_run_ns,
            sum(if(is_unfinished, greatest(left_ns - entered_ns, 0), 0)) AS unfinished_ns
        FROM (
            SELECT m.*, c.tid, c.end_ns IS NULL AS is_unfinished, coalesce(c.end_ns, m.end_ns) AS left_ns,
                coalesce(c.end_ns - c.duration_ns, c.start_ns) AS entered_ns
            FROM mpi_calls c JOIN members m USING (process))
        GROUP BY process, tid""",
    "totals": """
        SELECT t.* FROM mpi_totals t JOIN members m ON m.rank = t.rank AND m.world <=> t.world
        WHERE name NOT IN ('MPI_Init', 'MPI_Init_thread', 'MPI_Finalize')""",
    # A rank counts as its thread that spent most time in MPI. Where calls are missing, the totals count.
    "per_rank": """
        SELECT rank, host, own_ns - inside_ns AS useful_ns,
            in_run_ns + greatest(inside_ns - in_own_ns, 0) AS mpi_ns
        FROM (
            SELECT m.rank, m.host, m.end_ns - m.start_ns AS own_ns,
                coalesce(main.in_own_ns, 0) AS in_own_ns, coalesce(main.in_run_ns, 0) AS in_run_ns,
                least(m.end_ns - m.start_ns, greatest(0, main.in_own_ns,
                    if(main IS NULL OR g.process IS NOT NULL, t.ns + coalesce(main.unfinished_ns, 0), 0)
                )) AS inside_ns
            FROM members m
            LEFT JOIN (SELECT process, max_by(struct(*), all_ns) AS main FROM threads GROUP BY process) h
                ON h.process = m.process
            LEFT JOIN (SELECT rank, sum(duration_ns) AS ns FROM totals GROUP BY rank) t ON t.rank = m.rank
            LEFT JOIN (
                SELECT DISTINCT process FROM gaps g JOIN members m USING (process)
                WHERE g.start_ns < run_end_ns AND coalesce(g.end_ns > run_start_ns, true)) g
                ON g.process = m.process)
        ORDER BY rank""",
    # A rank that never called a function counts as 0.
    "imbalance": """
        SELECT name, sum(calls) AS calls, sum(ns) AS total_ns, min(ns) AS min_ns,
            sum(ns) DIV count(*) AS mean_ns, max(ns) AS max_ns,
            min_by(rank, struct(ns, rank)) AS min_rank, min_by(rank, struct(-ns, rank)) AS max_rank,
            try_divide(max(ns), avg(ns)) AS max_over_mean
        FROM (
            SELECT f.name, m.rank, coalesce(t.calls, 0) AS calls, coalesce(t.duration_ns, 0) AS ns
            FROM (SELECT DISTINCT name FROM totals WHERE calls > 0) f CROSS JOIN members m
            LEFT JOIN totals t ON t.name = f.name AND t.rank = m.rank)
        GROUP BY name ORDER BY total_ns DESC, name""",
    "efficiency": """
        SELECT elapsed_ns, try_divide(mean_ns, elapsed_ns) AS parallel, try_divide(mean_ns, max_ns) AS load_balance,
            try_divide(max_ns, elapsed_ns) AS communication
        FROM (SELECT avg(useful_ns) AS mean_ns, max(useful_ns) AS max_ns FROM per_rank),
            (SELECT max(run_end_ns - run_start_ns) AS elapsed_ns FROM members)""",
}


def compute(spark: SparkSession, export: str) -> None:
    """Makes each view and each step a temporary view of `spark`."""
    for view in VIEWS:
        spark.read.parquet(f"{export}/{view}").createOrReplaceTempView(view)
    for name, sql in STEPS.items():
        # Every step is small: at most a row for each thread, or for each rank and function.
        spark.sql(sql).localCheckpoint().createOrReplaceTempView(name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("export", help="the folder that `export --format parquet` wrote")
    parser.add_argument("output", help="a new folder for the tables")
    parser.add_argument("--format", choices=["parquet", "json"], default="parquet")
    arguments = parser.parse_args()
    spark = SparkSession.builder.appName("rocprof-dist rank tables").getOrCreate()
    compute(spark, arguments.export)
    for name in RESULTS:
        spark.table(name).coalesce(1).write.format(arguments.format).save(f"{arguments.output}/{name}")
    spark.stop()


if __name__ == "__main__":
    main()
