//! The procedural macros of kernweave.
