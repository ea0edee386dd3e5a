//! The `.sql` files that make up a store, and the comments in them.

use crate::quote;

/// The version of the format that this build writes, and the newest that it reads.
pub const FORMAT_VERSION: i64 = 1;

/// In the order in which they are run.
const FILES: &[&str] = &[
    include_str!("../sql/run.sql"),
    include_str!("../sql/mpi.sql"),
    include_str!("../sql/gpu.sql"),
    include_str!("../sql/metrics.sql"),
    include_str!("../sql/samples.sql"),
    include_str!("../sql/blocks.sql"),
    include_str!("../sql/analysis.sql"),
];

/// A public view, as its `.sql` file describes it.
#[derive(Debug)]
pub struct View {
    pub name: &'static str,
    pub comment: String,
    /// Names and comments.
    pub columns: Vec<(&'static str, &'static str)>,
}

/// The public views. In the files, comment lines stand above `CREATE VIEW`, and each column has a
/// line of its own that ends in a comment.
pub fn views() -> Vec<View> {
    let mut views: Vec<View> = Vec::new();
    let mut above: Vec<&str> = Vec::new();
    let mut is_in_view = false;
    for line in FILES.iter().flat_map(|file| file.lines()) {
        if let Some(comment) = line.strip_prefix("-- ") {
            above.push(comment);
            continue;
        }
        if let Some(rest) = line.strip_prefix("CREATE VIEW ") {
            let name = rest.split(' ').next().unwrap_or(rest);
            views.push(View { name, comment: above.join(" "), columns: Vec::new() });
            is_in_view = !name.starts_with("raw.");
        } else if line.starts_with("CREATE ") {
            is_in_view = false;
        } else if is_in_view
            && let Some((code, comment)) = line.split_once(" -- ")
            && let Some(column) = code.trim_end_matches(',').rsplit([' ', '.']).next()
            && let Some(view) = views.last_mut()
        {
            view.columns.push((column.trim_matches('"'), comment));
        }
        above.clear();
    }
    views.retain(|view| !view.name.starts_with("raw."));
    views
}

/// The statements that turn an empty database into an empty store.
pub(crate) fn creation_script() -> String {
    format!("{}INSERT INTO raw.format VALUES ({FORMAT_VERSION});", FILES.concat())
}

/// The statements that copy the comments into the store.
pub(crate) fn comment_script() -> String {
    let mut script = String::new();
    for View { name, comment, columns } in views() {
        script += &format!("COMMENT ON VIEW {name} IS {};", quote(&comment));
        for (column, comment) in columns {
            script += &format!("COMMENT ON COLUMN {name}.\"{column}\" IS {};", quote(comment));
        }
    }
    script
}
