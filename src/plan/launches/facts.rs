//! What is known of a plan before any of its batches is fused.

use std::sync::Arc;

use super::estimate::Estimate;
use super::{Fusibility, Member};
use crate::graph::Graph;
use crate::plan::Hardware;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Whole,
    /// All that a loop or a branch runs.
    Body,
}

/// What holds for all batches of a plan.
#[derive(Clone, Copy)]
pub(super) struct Facts<'a> {
    pub graph: &'a Graph,
    /// Each kernel has an entry.
    pub code: &'a [Arc<Fusibility>],
    pub transfers: &'a Fusibility,
    /// Each task has an entry.
    pub estimates: &'a [Estimate],
    pub resident_threads: f32,
    pub hardware: &'a Hardware,
    /// The launches form a native graph. Otherwise they follow one another on a lane.
    pub is_graph: bool,
    /// The batch's launches can use programmatic dependent launch.
    pub has_pdl: bool,
    pub role: Role,
}

impl<'a> Facts<'a> {
    pub fn code_of(&self, member: &Member) -> &'a Fusibility {
        member.kernel.map_or(self.transfers, |kernel| &self.code[kernel as usize])
    }
}
