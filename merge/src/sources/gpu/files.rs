//! Thread traces and their code objects, which stay in the run folder as files.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};
use ring::gpu::{self, BLOB_CODE_OBJECT, BLOB_PIECE, Piece};
use schemas::rows::{CodeObject, ThreadTrace};

use crate::{Output, Process};

fn write(path: &Path, pieces: &[&[u8]]) -> io::Result<()> {
    path.parent().map(fs::create_dir_all).transpose()?;
    let mut file = fs::File::create(path)?;
    pieces.iter().try_for_each(|piece| file.write_all(piece))
}

pub fn keep(process: &Process, out: &mut Output) -> Result<()> {
    let mut files: BTreeMap<&str, Vec<&[u8]>> = BTreeMap::new();
    for piece in process.blobs(BLOB_PIECE).filter_map(|(_, bytes)| Piece::decode(bytes)) {
        files.entry(piece.file).or_default().push(piece.bytes);
    }
    let relative = |name: &str| {
        format!("thread-trace/rank_{}_pid_{}/{name}", process.rank, process.facts.pid.unwrap_or(0))
    };
    for (name, pieces) in &files {
        let file = relative(name);
        let path = out.run.path().join(&file);
        write(&path, pieces).with_context(|| format!("cannot write {}", path.display()))?;
        if let Some((dispatch, shader_engine)) = Piece::traced(name) {
            let bytes = pieces.iter().map(|piece| piece.len() as i64).sum();
            out.writer.add(&ThreadTrace { process: process.id, dispatch, shader_engine, file, bytes })?;
        }
    }
    for (key, bytes) in process.blobs(BLOB_CODE_OBJECT) {
        let (code, name) = (gpu::CodeObject::decode(bytes), Piece::code_object_file(key));
        out.writer.add(&CodeObject {
            process: process.id,
            code_object: key as i64,
            uri: code.uri,
            load_base: code.load_base.map(|address| address as i64),
            load_bytes: code.load_bytes.map(|bytes| bytes as i64),
            file: files.contains_key(name.as_str()).then(|| relative(&name)),
        })?;
    }
    Ok(())
}
