//! `query`.

pub mod table;

use std::io::{Read, Write};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use export::spreadsheet;
use rocprof_dist::cli::query::{Args, Format};
use schemas::{UserQuery, Value, json};

use self::table::Table;
use crate::{open, output};

const MAX_SQL_BYTES: u64 = 16 << 20;

pub fn run(args: &Args) -> Result<ExitCode> {
    let store = open::store(&args.run)?;
    let sql = if args.sql == "-" { read_stdin()? } else { args.sql.clone() };
    let query = UserQuery::new(&store)?;
    output::write(args.output.as_deref(), |out| match args.format {
        Format::Table => query.run(&sql, |names| Ok(Table::new(names, out)), Table::push)?.finish(),
        Format::Csv => write_csv(&query, &sql, out),
        Format::Json => write_json(&query, &sql, out),
    })?;
    Ok(ExitCode::SUCCESS)
}

fn read_stdin() -> Result<String> {
    let mut sql = String::new();
    let bytes = std::io::stdin().take(MAX_SQL_BYTES).read_to_string(&mut sql);
    ensure!((bytes.context("cannot read the query")? as u64) < MAX_SQL_BYTES, "the query is over 16 MB");
    Ok(sql.trim_start_matches('\u{feff}').to_owned())
}

fn write_csv(query: &UserQuery, sql: &str, out: &mut dyn Write) -> Result<()> {
    let header = |names: Vec<String>| {
        spreadsheet::write_row(out, &Vec::from_iter(names.into_iter().map(Value::Text)))?;
        Ok(out)
    };
    query.run(sql, header, |out, row| Ok(spreadsheet::write_row(out, &row)?)).map(drop)
}

fn write_json(query: &UserQuery, sql: &str, out: &mut dyn Write) -> Result<()> {
    let mut separator = "[\n";
    query.run(
        sql,
        |names| Ok(unique(names)),
        |keys, row| {
            let object = serde_json::Map::from_iter(keys.iter().cloned().zip(row.into_iter().map(json)));
            write!(out, "{separator}{}", serde_json::Value::Object(object))?;
            separator = ",\n";
            Ok(())
        },
    )?;
    Ok(writeln!(out, "{}]", if separator == ",\n" { "\n" } else { "[" })?)
}

/// An object would keep only one of two columns of the same name.
fn unique(names: Vec<String>) -> Vec<String> {
    let mut keys: Vec<String> = Vec::new();
    for name in &names {
        let numbered = (1..).map(|number| format!("{name}_{number}")).filter(|key| !names.contains(key));
        keys.extend([name.clone()].into_iter().chain(numbered).find(|key| !keys.contains(key)));
    }
    keys
}
