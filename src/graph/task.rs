//! The flat records of which a graph is made.

use std::ops::Range;
use std::panic::Location;

use bytemuck::{Pod, Zeroable};

use super::Geometry;
use crate::graph::ScalarBytes;
use crate::graph::deps::region::{Pitches, Region};

bitflags::bitflags! {
    /// How a task uses a range. `WRITE` alone overwrites all of it.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
    #[repr(transparent)]
    pub(crate) struct Mode: u32 {
        const READ = 1;
        const WRITE = 2;
    }
}

/// One range or box that one task uses. It is plain data, so that updates compare many at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Access {
    /// Index into the graph's buffers, or [`Access::ABSENT`]'s.
    pub buffer: u32,
    pub mode: Mode,
    /// These count bytes. A view's gaps lie between these too, and belong to other tasks.
    pub start: usize,
    pub end: usize,
    pub pitches: Pitches,
}

impl Access {
    /// An optional buffer that was left out.
    pub const ABSENT: Self = Self::of_range(u32::MAX, Mode::empty(), 0..0);

    #[inline]
    pub const fn of_range(buffer: u32, mode: Mode, Range { start, end }: Range<usize>) -> Self {
        Self { buffer, mode, start, end, pitches: Pitches::NONE }
    }

    #[inline]
    pub fn is_absent(&self) -> bool {
        self.mode.is_empty()
    }

    /// Empty and absent accesses take part in no hazard.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.start == self.end
    }

    #[inline]
    pub fn writes(&self) -> bool {
        self.mode.contains(Mode::WRITE)
    }

    #[inline]
    pub fn is_view(&self) -> bool {
        self.pitches != Pitches::NONE
    }

    #[inline]
    pub fn has_gaps(&self) -> bool {
        self.is_view() && self.region().has_gaps()
    }

    /// Returns the range from the first byte to the last, with the gaps of a view.
    #[inline]
    pub fn range(&self) -> Range<usize> {
        self.start..self.end
    }

    /// Exactly the bytes that it uses.
    #[inline]
    pub fn region(&self) -> Region {
        Region::within(self.range(), self.pitches)
    }

    /// Returns whether they share a byte, if they are of one buffer.
    #[inline]
    pub fn meets(&self, other: &Self) -> bool {
        self.start.max(other.start) < self.end.min(other.end)
            && (!(self.is_view() || other.is_view()) || self.region().meets(&other.region()))
    }
}

impl Region {
    /// It must have the pitches of some access.
    pub fn access(&self, buffer: u32, mode: Mode) -> Access {
        let plane = self.plane_pitch.checked_div(self.row_pitch).unwrap_or(0);
        let pitches = Pitches { row: self.row_pitch as u32, plane: plane as u32 };
        Access { pitches, ..Access::of_range(buffer, mode, self.hull()) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operation {
    /// Index into the graph's kernels. Its accesses are the buffer parameters in order, then the
    /// further ones; its scalars are the scalar parameters, packed.
    Kernel(u32),
    /// Its accesses are the source and the destination.
    Copy,
    /// Its one access is the destination, and its scalars are the pattern.
    Fill,
    /// Index into the graph's calls.
    Call(u32),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Task {
    pub operation: Operation,
    pub geometry: Geometry,
    pub accesses: Range<u32>,
    pub scalars: Range<u32>,
    /// The author's estimate, in microseconds; 0 for none.
    pub cost: f32,
    /// Index into the graph's scopes, plus one; 0 outside all of them.
    pub scope: u32,
    /// Index into the graph's labels, plus one; 0 if it goes by its kernel's name.
    pub label: u32,
    pub location: &'static Location<'static>,
}

/// One call of a `#[graph]` function.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct ScopeRecord {
    pub name: &'static str,
    pub parent: u32,
}

/// A place among a graph's scalars that a [`Param`](crate::Param) stands in for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ParamUse {
    pub offset: u32,
    pub task: u32,
    pub param: u32,
    /// It takes so many bytes of the value, after those that it skips. A fused kernel takes a struct's fields apart.
    pub size: u32,
    pub skipped: u32,
}

impl ParamUse {
    #[inline]
    pub fn value(self, params: &[ScalarBytes]) -> &[u8] {
        &params[self.param as usize][self.skipped as usize..][..self.size as usize]
    }
}
