//! Why a kernel cannot be fused, or cannot be part of a persistent kernel.

use super::super::Refusal;
use super::super::lexer::ParseError;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Obstacle {
    #[error("its code is not PTX")]
    NoPtx,
    #[error("its launch is cooperative")]
    Cooperative,
    #[error(transparent)]
    Unreadable(#[from] ParseError),
    #[error(transparent)]
    Unsafe(#[from] Refusal),
    #[error("it is too large or too intricate to be checked")]
    TooIntricate,
    #[error("its use of `{0}` is not understood")]
    NotUnderstood(String),
    #[error("it uses `{0}`, which depends on the block having a launch of its own")]
    OwnLaunch(String),
    #[error("it uses the module's variable `{0}`, which a copy would not share")]
    ModuleState(String),
    #[error("it takes the address of a function, or calls through one")]
    FunctionPointer,
    #[error("`{0}`, which it calls, is recursive, so its stack has no bound")]
    Recursion(String),
    #[error("`{function}`, which it calls, uses `{what}`")]
    InCallee { function: String, what: String },
    #[error("a loop polls memory on PTX line {0}, so its blocks may wait on one another")]
    Polls(usize),
    #[error("`{what}` on PTX line {line} may not be reached by all the threads that it waits for")]
    Divergent { what: String, line: usize },
    #[error("it uses `{0}`, which depends on the block having its threads to itself")]
    OwnThreads(String),
}
