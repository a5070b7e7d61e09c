//! Copies and fills.

use std::panic::Location;

use super::recorder::{self, Draft, Work};
use super::task::Mode;
use super::{Element, Geometry, Slice};
use crate::error::Error;

/// Records a copy between two slices of equal length, on the device or in host buffers.
#[track_caller]
pub fn copy<T: Element>(from: &Slice<T>, to: &mut Slice<T>) {
    let mut draft = Draft::new(Location::caller());
    draft.accesses.extend([(from.span(), Mode::READ), (to.span(), Mode::WRITE)]);
    draft.argument_count = 2;
    // An invalid slice has no length to speak of; recording it reports that instead.
    if from.len() != to.len()
        && from.span().is_valid()
        && let Ok(destination) = to.span().resolve()
    {
        let (buffer, from, to) = (destination.name(), from.len(), to.len());
        return recorder::refuse(Work::Copy, &draft, |task| Error::LengthMismatch {
            task: Some(task),
            buffer,
            from,
            to,
        });
    }
    recorder::record(Work::Copy, Geometry::default(), &draft);
}

/// Records a task that sets every element of `to` to `value`.
#[track_caller]
pub fn fill<T: Element>(to: &mut Slice<T>, value: T) {
    let mut draft = Draft::new(Location::caller());
    draft.accesses.push((to.span(), Mode::WRITE));
    draft.scalars.extend_from_slice(bytemuck::bytes_of(&value));
    recorder::record(Work::Fill, Geometry::default(), &draft);
}
