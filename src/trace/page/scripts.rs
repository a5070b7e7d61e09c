//! The scripts of the HTML page.

/// They share one scope, so each comes after those that it needs while it loads.
pub const SCRIPTS: &[&str] = &[
    include_str!("collections.js"),
    include_str!("format.js"),
    include_str!("dom.js"),
    include_str!("trace.js"),
    include_str!("theme.js"),
    include_str!("header.js"),
    include_str!("main.js"),
];
