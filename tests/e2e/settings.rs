//! Flags, variables and files; completions and manual pages.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use support::{Launch, Mpi, Scratch, rocprof_dist, skip};

fn with_home(scratch: &Scratch, arguments: &[&str]) -> Command {
    let mut command = scratch.rocprof_dist(arguments);
    command.env("HOME", scratch.path("home")).env_remove("XDG_CONFIG_HOME");
    command
}

#[test]
fn a_flag_beats_a_variable_which_beats_this_folders_file_which_beats_the_users() {
    let scratch = Scratch::new();
    let expect = |run: &str, command: &mut Command| {
        command.args(["--", "true"]).succeed();
        assert!(scratch.path(run).join("recording").exists(), "{run}");
    };
    scratch.write("home/.config/rocprof-dist/config.toml", "output = '~/users'\ndefer = true\n");
    expect("home/users", &mut with_home(&scratch, &[]));
    scratch.write("rocprof-dist.toml", "[record]\noutput = 'folders'\ntotals_only = true\n");
    expect("folders", &mut with_home(&scratch, &[]));
    expect("variables", with_home(&scratch, &[]).env("ROCPROF_DIST_OUTPUT", "variables"));
    // `--delay` cannot go with the file's `totals_only`, and wins.
    expect("flags", with_home(&scratch, &["-o", "flags", "--delay", "1"]).env("ROCPROF_DIST_OUTPUT", "no"));

    with_home(&scratch, &["-o", "merged", "--", "true"]).env("ROCPROF_DIST_DEFER", "0").succeed();
    assert!(scratch.path("merged/profile.duckdb").exists());
}

#[test]
fn other_commands_have_their_own_tables_and_prefixes_however_the_file_was_saved() {
    let scratch = Scratch::new();
    scratch.rocprof_dist(&["-o", "run", "--", "true"]).succeed();
    let query = || with_home(&scratch, &["query", "run", "SELECT 7 AS n"]);
    let text = "\u{feff}output = 'only for record'\r\n[Query]\r\nFORMAT = 'csv' # for a spreadsheet\r\n";
    for bytes in [text.into(), Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes))] {
        scratch.write("rocprof-dist.toml", bytes);
        assert_eq!(Vec::from_iter(query().succeed().stdout.lines()), ["n", "7"]);
    }
    assert_eq!(query().env("ROCPROF_DIST_QUERY_FORMAT", "json").succeed().json()[0]["n"], 7);
}

#[test]
fn ranks_get_the_settings_of_the_command_that_launched_them() {
    let scratch = Scratch::new();
    scratch.write("rocprof-dist.toml", "ranks = [0, 2]\n");
    let launch = ["-o", "run", "--", &Mpi::OpenMpi.mpirun(), "-n", "3", "--wdir", "/", "/bin/true"];
    with_home(&scratch, &launch).succeed();
    let ranks = scratch.run("run").rows("SELECT DISTINCT rank FROM processes ORDER BY rank");
    assert_eq!(ranks, serde_json::json!([[0], [2]]));
}

#[test]
fn a_mistake_is_named_with_its_place_before_the_program_starts() {
    let scratch = Scratch::new();
    let refusal = |command: &mut Command| {
        let finished = command.args(["--", "touch", "started"]).finish();
        assert!(finished.code() == 125 && !scratch.path("started").exists(), "{finished}");
        assert_eq!(finished.stderr.lines().count(), 1, "{finished}");
        finished.stderr
    };
    for (text, expected) in [
        (
            "defer = true\nbufer = '1M'",
            "rocprof-dist.toml, line 2: unknown key 'bufer'; did you mean 'buffer'?",
        ),
        ("[qeury]\nformat = 'csv'", "line 1: unknown table [qeury]; did you mean [query]?"),
        ("[query]\nformat = 'csv'\nbuffer = '1M'", "line 3: unknown key 'buffer'; it belongs under [record]"),
        ("buffer = 64M", "line 1: "),
        ("buffer = 'lots'", "line 1: invalid value 'lots'"),
        ("defer = 'maybe'", "line 1: defer is true or false, not 'maybe'"),
        ("max_size = '1G'\nmax-size = '2G'", "max-size is also set in rocprof-dist.toml"),
        (&"# padding\n".repeat(200_000), "larger than 1 MB"),
    ] {
        scratch.write("rocprof-dist.toml", text);
        let line = refusal(&mut with_home(&scratch, &[]));
        assert!(line.contains(expected), "{line}");
    }
    with_home(&scratch, &["record", "--help"]).succeed();

    let only = |path| {
        let mut command = with_home(&scratch, &[]);
        command.env("ROCPROF_DIST_CONFIG", path);
        command
    };
    assert!(refusal(&mut only("absent.toml")).contains("cannot read the settings in absent.toml"));
    assert!(
        refusal(only("/dev/null").env("ROCPROF_DIST_LINGER", "soon"))
            .contains("ROCPROF_DIST_LINGER: invalid")
    );
    let ran = only("/dev/null").env("ROCPROF_DIST_LOSLESS", "1").args(["--defer", "--", "true"]).succeed();
    assert_eq!(ran.stderr.matches("did you mean ROCPROF_DIST_LOSSLESS?").count(), 1, "{ran}");
}

#[test]
fn another_users_file_counts_only_in_a_folder_that_not_everyone_can_write() {
    let scratch = Scratch::new();
    let file = scratch.write("rocprof-dist.toml", "bufer = 1");
    if std::os::unix::fs::chown(file, Some(12345), None).is_err() {
        return skip("giving a file away needs root");
    }
    assert!(with_home(&scratch, &["--", "true"]).refused().contains("bufer"));
    std::fs::set_permissions(scratch.dir(), std::fs::Permissions::from_mode(0o1777)).unwrap();
    with_home(&scratch, &["--defer", "--", "true"]).succeed();
}

#[test]
fn bash_completes_commands_and_options() {
    let scratch = Scratch::new();
    let script = r#"source <("$0" completions bash)
        function=$(complete -p rocprof-dist | grep -oP -- '-F \K\S+')
        COMP_WORDS=(rocprof-dist "$@") COMP_CWORD=$#
        "$function" rocprof-dist "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        echo "${COMPREPLY[@]}""#;
    let complete = |words: &[&str]| {
        scratch.command("bash").args(["-c", script]).arg(rocprof_dist()).args(words).succeed().stdout
    };
    assert_eq!(complete(&["doc"]), "doctor\n");
    assert_eq!(complete(&["record", "--lossl"]), "--lossless\n");
    assert_eq!(complete(&["--lossl"]), "--lossless\n");
    assert_eq!(complete(&["query", "run", "--format", "j"]), "json\n");
}

#[test]
fn every_command_has_a_manual_page_with_examples() {
    let scratch = Scratch::new();
    scratch.rocprof_dist(&["man", "-o", "man1"]).succeed();
    let help = scratch.rocprof_dist(&["--help"]).succeed().stdout;
    let listed =
        help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let commands = Vec::from_iter(listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next()));
    assert!(commands.contains(&"doctor"), "{help}");
    for command in commands.into_iter().filter(|name| !["", "help"].contains(name)) {
        let page = std::fs::read_to_string(scratch.path(&format!("man1/rocprof-dist-{command}.1"))).unwrap();
        assert!(page.contains(".SH EXAMPLES"), "{command} has no examples");
        assert_eq!(scratch.rocprof_dist(&["man", command]).succeed().stdout, page);
    }
    assert!(scratch.rocprof_dist(&["man"]).succeed().stdout.contains("ROCPROF_DIST_CONFIG"));
    assert!(scratch.rocprof_dist(&["man", "nothing"]).refused().contains("no command 'nothing'"));
}
