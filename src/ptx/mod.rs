//! Reads PTX, and rewrites it for programmatic dependent launch (PDL) and for [`fusion`].
//!
//! [`lexer`] and [`parser`] build the tree in [`syntax`], which borrows from the text. Rewrites are
//! [`edits`] to that text, so whatever they do not touch reaches the driver byte for byte.

mod cursor;
mod declarations;
mod edits;
mod eligibility;
pub(crate) mod fusion;
#[cfg(fuzzing)]
pub(crate) mod fuzzing;
mod lexer;
mod parser;
mod pdl;
mod prologue;
mod signature;
mod syntax;
#[cfg(test)]
pub(crate) mod tests;
mod version;

pub(crate) use eligibility::Refusal;
pub(crate) use pdl::{PdlEntries, add_pdl};
pub(crate) use signature::ParameterClass;
pub(crate) use syntax::Module;
pub(crate) use version::for_driver;
