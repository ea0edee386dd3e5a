use rocprof_dist_schemas::rows::*;
use rocprof_dist_schemas::{Store, UserQuery, Value, Writer, views};
use std::path::{Path, PathBuf};

fn build(folder: &Path, fill: impl FnOnce(&mut Writer)) -> PathBuf {
    let path = folder.join("profile.duckdb");
    let mut writer = Writer::create(&path).unwrap();
    fill(&mut writer);
    writer.finish().unwrap();
    path
}

fn ask(store: &Store, sql: &str) -> anyhow::Result<Vec<Vec<Value>>> {
    UserQuery::new(store)?.run(
        sql,
        |_| Ok(Vec::new()),
        |rows, row| {
            rows.push(row);
            Ok(())
        },
    )
}

#[test]
fn rows_come_back_with_the_ids_that_they_were_given() {
    let call =
        |i: i64| MpiCall { start_ns: i * 10, duration_ns: (i % 3 > 0).then_some(i), ..Default::default() };
    let folder = tempfile::tempdir().unwrap();
    let path = build(folder.path(), |writer| {
        writer.add(&Process { rank: 7, ..Default::default() }).unwrap();
        assert_eq!([writer.name("MPI_Send").unwrap(), writer.name("MPI_Send").unwrap()], [0, 0]);
        for i in 0..300_000 {
            assert_eq!(writer.add(&call(i)).unwrap(), i);
            if i == 5_000 {
                assert_eq!(
                    writer.store().unwrap().one::<i64>("SELECT count(*) FROM mpi_calls", &[]).unwrap(),
                    5_001
                );
            }
        }
    });
    let store = Store::open(&path).unwrap();
    let mut seen = 0;
    let check = |id, row| {
        assert_eq!((id, row), (seen, call(seen)));
        seen += 1;
        Ok(())
    };
    store.scan::<MpiCall>(check).unwrap();
    assert_eq!(seen, 300_000);
    let row: (i64, String, Option<i64>) =
        store.one("SELECT rank, name, end_ns FROM mpi_calls WHERE id = ?", &[4.into()]).unwrap();
    assert_eq!(row, (7, "MPI_Send".into(), Some(44)));
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn every_column_of_every_view_has_a_comment() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(&build(folder.path(), |_| ())).unwrap();
    let columns = "FROM duckdb_columns() WHERE schema_name = 'main' AND NOT internal";
    let bare = format!("SELECT table_name || '.' || column_name {columns} AND comment IS NULL");
    assert_eq!(store.all::<String>(&bare, &[]).unwrap(), [""; 0]);
    let described: usize = views().iter().map(|view| view.columns.len()).sum();
    assert_eq!(store.one::<i64>(&format!("SELECT count(*) {columns}"), &[]).unwrap(), described as i64);
}

#[test]
fn an_abandoned_store_leaves_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let mut writer = Writer::create(&folder.path().join("profile.duckdb")).unwrap();
    writer.name("x").unwrap();
    drop(writer);
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[test]
fn a_newer_format_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = build(folder.path(), |writer| {
        writer.store().unwrap().execute("UPDATE raw.format SET version = 2").unwrap()
    });
    let error = Store::open(&path).err().unwrap().to_string();
    assert!(error.contains("format version 2") && error.contains("install a newer"), "{error}");
}

#[test]
fn a_user_reads_any_type_and_no_other_file() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(&build(folder.path(), |_| ())).unwrap();
    let row = ask(&store, "SELECT 1.5 a, [1, 2] a, DATE '2020-01-02', NULL, -2::HUGEINT, 'it''s'; -- note")
        .unwrap();
    let expected = [
        1.5.into(),
        Value::Json("[1,2]".into()),
        "2020-01-02".into(),
        Value::Null,
        (-2).into(),
        "it's".into(),
    ];
    assert_eq!(row, [expected]);

    let other = folder.path().join("other.csv");
    std::fs::write(&other, "a\n1\n").unwrap();
    let other = other.display();
    for sql in [
        format!("SELECT * FROM read_csv('{other}')"),
        format!("COPY (SELECT 2) TO '{other}'"),
        format!("EXPLAIN ANALYZE COPY (SELECT 2) TO '{other}'"),
        "DELETE FROM raw.format".into(),
        "SET enable_external_access = true".into(),
        "SELECT 1; DROP VIEW run".into(),
        "SELECT CASE WHEN range = 3000000 THEN error('late') END FROM range(4000000)".into(),
    ] {
        assert!(ask(&store, &sql).is_err(), "{sql}");
    }
}
