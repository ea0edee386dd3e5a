//! Turns a run's journals into its store.
