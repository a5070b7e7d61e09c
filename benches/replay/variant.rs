//! The ways of running a case. To add one, implement [`Variant`] and list it in [`variants_of`].

use kernweave::Device;

use crate::baselines::{Captured, HandBuilt, Stream};
use crate::case::Case;
use crate::common::Result;
use crate::driver::Gpu;
use crate::memory::Memory;
use crate::scheduled::{Queued, Replayed, Rerecorded, WithParam};
use crate::updates::Change;

const HAND_BUILT: &str = "hand_built";
const STREAM: &str = "stream";
const QUEUE: &str = "queue";

/// What a variant is compared with. A queue is given no graph ahead, so neither is its yardstick.
pub fn yardstick_of(variant: &str) -> &'static str {
    if variant == QUEUE { STREAM } else { HAND_BUILT }
}

pub trait Variant {
    /// Work for the next [`submit`](Self::submit) that is not timed.
    fn prepare(&mut self, _turn: usize) {}

    /// Applies the turn's change, if the case has one, and queues a run.
    fn submit(&mut self, memory: &mut Memory, turn: usize) -> Result<()>;

    /// Blocks until that run has ended.
    fn wait(&mut self) -> Result<()>;
}

/// What a variant is built from. The memory outlives the variant.
pub struct Setup<'a, 'gpu> {
    pub case: Case,
    pub memory: &'a mut Memory,
    pub device: &'a Device,
    pub gpu: &'gpu Gpu,
}

pub type Built<'gpu> = Result<Box<dyn Variant + 'gpu>>;
type Build = for<'gpu> fn(Setup<'_, 'gpu>) -> Built<'gpu>;

pub fn variants_of(case: Case) -> &'static [(&'static str, Build)] {
    match case.change {
        None => &[
            ("kernweave", Replayed::build),
            (HAND_BUILT, HandBuilt::build),
            ("captured", Captured::build),
            (STREAM, Stream::build),
            (QUEUE, Queued::build),
        ],
        Some(Change::Scalar) => &[
            ("kernweave", WithParam::build),
            ("kernweave_record", Rerecorded::build),
            (HAND_BUILT, HandBuilt::build),
        ],
        Some(_) => &[("kernweave", Rerecorded::build), (HAND_BUILT, HandBuilt::build)],
    }
}
