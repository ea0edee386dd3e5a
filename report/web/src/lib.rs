//! The HTML report, and the server that adds a timeline and an SQL box to it.

mod chart;
mod data;
mod grid;
mod http;
mod page;
mod sections;
mod server;
mod sql;
mod timeline;

pub use page::standalone;
pub use server::Viewer;
