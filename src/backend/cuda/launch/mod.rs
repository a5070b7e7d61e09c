//! Turns tasks into the driver's calls, and puts lists of them on a stream.

mod list;
mod task;

pub(crate) use list::Lane;
pub(crate) use task::{COOPERATIVE, Call, Translator, kernel_call};
