//! The page around the sections.

use analysis::{Analysis, units};
use anyhow::Result;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use schemas::Store;

use crate::sections::{self, Context, Section, text};

const STYLE: &str = include_str!("../assets/page.css");
pub const GRID_SCRIPT: &str = include_str!("../assets/grid.js");

/// The report as one file that needs nothing else.
pub fn standalone(store: &Store, analysis: &Analysis) -> Result<String> {
    let context = Context { store, analysis, has_timeline: false };
    let head = html! {
        meta http-equiv="Content-Security-Policy"
            content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";
        script type="module" { (PreEscaped(GRID_SCRIPT)) }
    };
    Ok(frame(&context, head, details(&context)?).into_string())
}

/// The page that `view` serves. It fetches [`details`] once the timeline is up.
pub fn served(context: &Context) -> String {
    let head = html! { script type="module" src="view.js" {} };
    let body = html! {
        section #timeline {
            h2 { "Timeline" }
            form.tools #timeline-tools {
                input #search type="search" placeholder="Find a call, kernel or region" aria-label="Search";
                button type="submit" { "Next" }
                output #found {}
                span.spacer {}
                label { input #show-arrows type="checkbox" checked; "Messages" }
                label { input #show-path type="checkbox" checked; "Critical path" }
                label { input #compact type="checkbox"; "Compact" }
                button #zoom-in type="button" aria-label="Zoom in" { "+" }
                button #zoom-out type="button" aria-label="Zoom out" { "−" }
                button #zoom-all type="button" { "Whole run" }
            }
            div #lanes tabindex="0" { canvas aria-label="Timeline of all ranks" {} div #lanes-height {} }
            p.legend {
                span.key.transfer {} "in MPI" span.key.wait {} "waiting for another rank" span.key.gpu {} "on the GPU"
                span.key.compute {} "region" span.key.copy {} "GPU runtime call" span.key.path {} "critical path"
                span.spacer {} output #span {}
            }
            p.note {
                "Blank is the program's own work. Drag to pan; double-click, Ctrl+wheel or W and S to zoom; "
                "click for details. Pale bars stand for events too short to draw."
            }
            dl #details {}
        }
        div #sections { p.note { "Drawing the rest of the report…" } }
        section #sql {
            h2 { "Ask in SQL" }
            form #sql-form {
                textarea #sql-text rows="3" spellcheck="false" aria-label="SQL" { "SHOW TABLES" }
                p.tools { button type="submit" { "Run" } output #sql-status {} }
            }
            div.scroll #sql-result {}
        }
    };
    frame(context, head, body).into_string()
}

/// Everything after the findings.
pub fn details(context: &Context) -> Result<Markup> {
    let sections = sections::details(context)?;
    Ok(html! {
        nav { @for section in &sections { a href={ "#" (section.id) } { (section.title) } } }
        @for Section { id, title, body } in &sections { section id=(id) { h2 { (title) } (body) } }
    })
}

fn frame(context: &Context, head: Markup, body: Markup) -> Markup {
    let Analysis { run, ranks, hosts, window, .. } = context.analysis;
    let command = text(run.command.as_deref().unwrap_or("Imported run"));
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="color-scheme" content="light dark";
                title { (command) " · rocprof-dist" }
                link rel="icon" href="data:,";
                style { (PreEscaped(STYLE)) }
                (head)
            }
            body {
                header {
                    p.facts { b { "rocprof-dist" } code { (command) } }
                    h1 { (sections::prose(&context.analysis.verdict)) }
                    p.facts {
                        span { (units::counted(ranks.len() as i64, "rank")) " on " (units::counted(hosts.len() as i64, "host")) }
                        span { (units::duration(window.elapsed_ns)) ", " (text(&window.basis)) }
                        @if let Some(job) = &run.job { span { "job " (text(job)) } }
                        @if let Some(started) = &run.started_utc {
                            span { (started.chars().take(19).collect::<String>().replace('T', " ")) " UTC" }
                        }
                    }
                }
                main { (sections::opening(context)) (body) }
            }
        }
    }
}
