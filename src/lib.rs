//! kernweave
