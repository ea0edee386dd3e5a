//! Streaming readers of the containers that the formats come in: gzip, CSV and JSON.

pub mod input;
pub mod json;
pub mod number;
pub mod table;
