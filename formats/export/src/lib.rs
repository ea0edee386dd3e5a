//! Writes a store in other tools' formats.
