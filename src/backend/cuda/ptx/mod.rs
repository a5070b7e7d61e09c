//! Reads PTX, and rewrites it for early launch (programmatic dependent launch).
//!
//! [`lexer`] and [`parser`] build the tree in [`syntax`], which borrows from the text. Rewrites are
//! [`edits`] to that text, so whatever they do not touch reaches the driver byte for byte.

mod cursor;
mod early_launch;
mod edits;
mod eligibility;
mod lexer;
mod parser;
mod signature;
mod syntax;
#[cfg(test)]
mod tests;

// Callers mostly meet these as return values and need not name them all.
#[allow(unused_imports)]
pub(super) use self::{
    early_launch::{EarlyEntries, Rewritten, add_early_launch},
    eligibility::Refusal,
    lexer::ParseError,
    signature::{ParameterClass, Signature},
    syntax::Module,
};
