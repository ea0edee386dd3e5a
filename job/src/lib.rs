//! What all parts of a launch agree on: identities, host lists and the run folder.
