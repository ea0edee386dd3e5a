//! A linker's name for a function, as its author wrote it.

/// Demangles C++ and Rust, and undoes what Fortran compilers and optimisers add.
pub fn readable(symbol: &str) -> String {
    let symbol = symbol.split('@').next().unwrap_or(symbol);
    if let Ok(name) = rustc_demangle::try_demangle(symbol)
        && (symbol.starts_with("_R") || symbol.contains("17h"))
    {
        return format!("{name:#}");
    }
    // Copies such as `solve.constprop.0` and `solve._omp_fn.1` are parts of `solve`.
    let symbol = symbol.split_once('.').filter(|(name, _)| !name.is_empty()).map_or(symbol, |(name, _)| name);
    if symbol.starts_with("_Z")
        && let Some(name) = cpp_demangle::Symbol::new(symbol).ok().and_then(|name| name.demangle().ok())
    {
        return name;
    }
    fortran(symbol).unwrap_or_else(|| symbol.into())
}

fn fortran(symbol: &str) -> Option<String> {
    if symbol == "MAIN__" {
        return Some("MAIN".into());
    }
    if let Some((module, name)) = symbol.strip_prefix("__").and_then(|rest| rest.split_once("_MOD_")) {
        return Some(format!("{module}::{name}"));
    }
    let name = symbol.strip_suffix('_')?;
    let is_plain = name.starts_with(|c: char| c.is_ascii_lowercase()) && !name.ends_with('_');
    (is_plain && !name.contains(|c: char| c.is_ascii_uppercase())).then(|| name.into())
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_language_reads_as_it_was_written() {
        for (symbol, name) in [
            ("assemble.constprop.0", "assemble"),
            ("memcpy@@GLIBC_2.14", "memcpy"),
            ("_ZN9LAMMPS_NS9PairLJCut7computeEii.cold", "LAMMPS_NS::PairLJCut::compute(int, int)"),
            ("_ZN7stencil4main17h0123456789abcdefE", "stencil::main"),
            ("__solver_MOD_relax", "solver::relax"),
            ("dgemm_", "dgemm"),
            ("_Z", "_Z"),
        ] {
            assert_eq!(super::readable(symbol), name);
        }
    }
}
