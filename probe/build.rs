//! Expands `src/mpi/functions.txt` into the table of functions and their exports.

use std::fmt::Write;

const TABLE: &str = "src/mpi/functions.txt";
/// These are cheap and called often, so each gets a copy of the recording code with its arguments' places built in.
const FREQUENT: &str = "MPI_Send MPI_Recv MPI_Isend MPI_Irecv MPI_Wait MPI_Waitall MPI_Test MPI_Testany MPI_Iprobe \
                        MPI_Allreduce";

#[derive(Clone)]
struct Function {
    name: String,
    action: String,
    arguments: Vec<String>,
    is_persistent: bool,
    is_large: bool,
}

fn main() -> std::fmt::Result {
    println!("cargo::rerun-if-changed={TABLE}");
    let table = std::fs::read_to_string(TABLE).expect("the table is there");
    let lines = table.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let (mut functions, mut symbols) = (String::new(), Vec::new());
    for (key, function) in lines.flat_map(forms).enumerate() {
        let Function { name, action, arguments, is_persistent, is_large } = &function;
        let roles = arguments.iter().enumerate().filter(|(_, argument)| *argument != "_");
        let roles =
            roles.flat_map(|(at, roles)| roles.split('+').map(move |role| format!("(Arg::{role}, {at}),")));
        let (name, arity) = (format!("MPI_{name}{}", if *is_large { "_c" } else { "" }), arguments.len());
        writeln!(
            functions,
            "static F{key}: Function = Function::new({key}, {name:?}, Action::{action}, {arity}, {is_persistent}, \
             {is_large}, &[{}]);",
            String::from_iter(roles)
        )?;
        let mut from_c = String::from("from_c");
        if FREQUENT.split(' ').any(|frequent| frequent == name) {
            from_c = format!("from_c_{key}");
            writeln!(functions, "specialise!({from_c}, handle_c_{key}, F{key});")?;
        }
        symbols.extend(
            exports(&function, name, &from_c).into_iter().map(|(symbol, entry)| (symbol, entry, key)),
        );
    }
    writeln!(functions, "static SYMBOLS: [Symbol; {}] = [", symbols.len())?;
    for (symbol, _, key) in &symbols {
        writeln!(functions, "Symbol::new(c{symbol:?}, &F{key}),")?;
    }
    writeln!(functions, "];")?;
    for (index, (symbol, entry, _)) in symbols.iter().enumerate() {
        writeln!(functions, "export!({symbol}, {entry}, {index});")?;
    }
    let folder = std::env::var("OUT_DIR").expect("cargo sets OUT_DIR");
    std::fs::write(format!("{folder}/mpi_exports.rs"), functions).expect("OUT_DIR is writable");
    Ok(())
}

/// A line's function, and its non-blocking, persistent and large-count forms.
fn forms(line: &str) -> Vec<Function> {
    let words = Vec::from_iter(line.split_whitespace().map(String::from));
    let [name, action, forms, arguments @ ..] = &words[..] else { panic!("{TABLE}: too short: {line}") };
    let (name, action, arguments) = (name.clone(), action.clone(), arguments.to_vec());
    let base = Function { name, action, arguments, is_persistent: false, is_large: false };
    let with_request = |name: String, is_persistent: bool| {
        let mut arguments = base.arguments.clone();
        arguments.retain(|argument| argument != "status");
        // A persistent collective takes an info too.
        let takes_info = is_persistent && !arguments.contains(&"tag".into());
        arguments.extend(takes_info.then(|| "_".into()).into_iter().chain(["request".into()]));
        Function { name, arguments, is_persistent, ..base.clone() }
    };
    let mut all = vec![base.clone()];
    if forms.contains('i') {
        let file = base.name.strip_prefix("File_").map(|rest| format!("File_i{rest}"));
        all.push(with_request(file.unwrap_or(format!("I{}", base.name.to_lowercase())), false));
    }
    if forms.contains('p') {
        all.push(with_request(format!("{}_init", base.name), true));
    }
    if forms.contains('c') {
        all.extend(all.clone().into_iter().map(|function| Function { is_large: true, ..function }));
    }
    all
}

/// The names that lead to a function, each with the routine that handles it.
fn exports(function: &Function, c_name: String, from_c: &str) -> Vec<(String, String)> {
    if function.action.starts_with("Answer") {
        return vec![(c_name, "from_query".into())];
    }
    // `mpif.h` and `use mpi`; `mpi_f08`; MPICH's `mpi_f08` where there is a buffer.
    let endings =
        if function.is_large { &["_f08_large_", "_f08ts_large_"][..] } else { &["_", "_f08_", "_f08ts_"] };
    let fortran =
        endings.iter().map(|end| (format!("mpi_{}{end}", function.name.to_lowercase()), "from_fortran"));
    let all = [(format!("P{c_name}"), from_c), (c_name, from_c)].into_iter().chain(fortran);
    all.map(|(name, routine)| (name, routine.into())).collect()
}
