//! The store: its tables and public views, and the only code that opens DuckDB.
