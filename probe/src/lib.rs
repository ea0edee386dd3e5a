//! The library that is preloaded into the application.
