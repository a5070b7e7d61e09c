//! A view without its type and lifetime.

use std::ops::{Bound, Range};

use crate::error::{Error, TaskName};
use crate::graph::record::recorder;
use crate::graph::storage::MAX_ELEMENTS;
use crate::graph::{Extent, Pitches, Span, Storage};

const AXIS_NAMES: [&str; 3] = ["planes", "rows", "columns"];

/// A window counts in elements. A window of two axes has one plane.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Window {
    /// The slice that was given a shape.
    pub whole: Span,
    /// This counts from the start of `whole`.
    offset: usize,
    pub axes: usize,
    pub shape: [usize; 3],
    /// These are the pitches of planes and of rows.
    pub pitches: [usize; 2],
    /// The number is how many axes it had then.
    flaw: Option<(Flaw, u8)>,
}

/// The first mistake on the way to a window.
#[derive(Clone, Copy, Debug)]
enum Flaw {
    Shape,
    Cut { axis: usize, start: usize, end: usize },
}

impl Window {
    #[inline]
    pub fn new<const N: usize>(whole: Span, given: [usize; N]) -> Self {
        const { assert!(N == 2 || N == 3, "a view has two or three axes") };
        let mut shape = [1; 3];
        shape[3 - N..].copy_from_slice(&given);
        let pitches = [shape[1].saturating_mul(shape[2]), shape[2]];
        let window = Self { whole, offset: 0, axes: N, shape, pitches, flaw: None };
        // An axis of length zero would let the others be as long as they like.
        let is_modest = shape.iter().chain(&pitches).all(|&len| len <= MAX_ELEMENTS);
        let fits = is_modest && window.len() == whole.range().len();
        if fits { window } else { window.spoiled(Flaw::Shape) }
    }

    /// The pairs of bounds are for its axes, outermost first.
    #[inline]
    pub fn cut(self, bounds: &[(Bound<usize>, Bound<usize>)]) -> Self {
        if self.flaw.is_some() {
            return self;
        }
        let mut part = self;
        for (axis, &bounds) in (3 - self.axes..).zip(bounds) {
            let Range { start, end } = Span::bounded(bounds, self.shape[axis]);
            if start > end || end > self.shape[axis] {
                return self.spoiled(Flaw::Cut { axis, start, end });
            }
            part.shape[axis] = end - start;
            part.offset += start * self.pitches.get(axis).unwrap_or(&1);
        }
        part
    }

    /// Keeps only `index` along its outermost axis.
    #[inline]
    fn layer(self, index: usize) -> Self {
        self.cut(&[(Bound::Included(index), Bound::Included(index))])
    }

    /// It must have three axes.
    #[inline]
    pub fn plane(self, index: usize) -> Self {
        Self { axes: 2, ..self.layer(index) }
    }

    /// It must have two axes.
    #[inline]
    pub fn row(self, index: usize) -> Span {
        let row = self.layer(index);
        match row.flaw {
            None => row.whole.cut(row.offset..row.offset + row.shape[2]),
            Some(_) => row.invalid_row(index),
        }
    }

    /// A span cannot carry the flaw to its task, so the recording fails at once.
    #[cold]
    fn invalid_row(self, index: usize) -> Span {
        if let Ok(storage) = self.whole.resolve() {
            recorder::fail(self.error(&storage, None));
        }
        let start = index.saturating_mul(self.pitches[1]).saturating_add(self.offset);
        self.whole.invalidate(start..start.saturating_add(self.shape[2]))
    }

    #[cold]
    fn spoiled(self, flaw: Flaw) -> Self {
        let spoiled = Self { flaw: Some((flaw, self.axes as u8)), ..self };
        recorder::note_invalid_view(&spoiled);
        spoiled
    }

    pub fn len(&self) -> usize {
        self.shape.into_iter().fold(1, usize::saturating_mul)
    }

    #[inline]
    pub fn extent(&self) -> Extent {
        let [planes, rows, columns] = self.shape;
        if self.axes == 2 { [columns, rows].into() } else { [columns, rows, planes].into() }
    }

    /// Leaves out the plane that a window of two axes is given.
    pub fn own_shape(&self) -> &[usize] {
        &self.shape[3 - self.axes..]
    }

    pub fn own_pitches(&self) -> &[usize] {
        &self.pitches[3 - self.axes..]
    }

    /// Returns the span from its first element to its last and the pitches for elements of `size`
    /// bytes, or `None` if it has a flaw or the pitches are too long.
    pub fn locate(&self, size: usize) -> Option<(Span, Pitches)> {
        let ([planes, rows, columns], [plane_pitch, pitch]) = (self.shape, self.pitches);
        if self.flaw.is_some() {
            return None;
        } else if self.len() == 0 {
            return Some((self.whole.cut(..0), Pitches::NONE));
        }
        let len = (planes - 1) * plane_pitch + (rows - 1) * pitch + columns;
        let plane = if self.axes == 3 { u32::try_from(plane_pitch / pitch).ok()? } else { 0 };
        let row = u32::try_from(pitch.checked_mul(size)?).ok()?;
        Some((self.whole.cut(self.offset..self.offset + len), Pitches { row, plane }))
    }

    /// Why it cannot be located.
    pub fn error(&self, storage: &Storage, task: Option<TaskName>) -> Error {
        let shape = &self.shape[3 - self.flaw.map_or(self.axes, |(_, axes)| axes.into())..];
        let problem = match self.flaw.map(|(flaw, _)| flaw) {
            Some(Flaw::Shape) => {
                format!("the shape {shape:?} does not fit {} elements", self.whole.range().len())
            }
            Some(Flaw::Cut { axis, start, end }) => {
                format!(
                    "{} {start}..{end} are out of range for the shape {shape:?}",
                    AXIS_NAMES[axis]
                )
            }
            None => "a row must be shorter than 4 GiB, and a plane have fewer than 2³² rows".into(),
        };
        Error::InvalidView { task, buffer: storage.name(), problem }
    }
}
