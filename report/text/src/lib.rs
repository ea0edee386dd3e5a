//! Text and JSON renderings of an analysis.
