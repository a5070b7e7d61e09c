//! Copies and fills.

use std::panic::Location;

use super::argument::Arguments;
use super::recorder::{self, Work};
use super::{Arg, Element, Slice};
use crate::error::Error;

/// Records a copy between two slices of equal length, on the device or in host buffers.
#[track_caller]
pub fn copy<T: Element>(from: &Slice<T>, to: &mut Slice<T>) {
    let (destination, lengths) = (to.span(), (from.len(), to.len()));
    let sides = [Arg::read(from), Arg::out(to)];
    let push_all = |arguments: &mut Arguments<'_>| {
        sides.into_iter().for_each(|side| arguments.push(side));
        arguments.check_overlap();
    };
    recorder::record(Work::Copy, Location::caller(), push_all, |recording| {
        let (from, to) = lengths;
        if from != to
            && let Ok(destination) = destination.resolve()
        {
            let buffer = destination.name();
            recording.refuse(|task| Error::LengthMismatch { task: Some(task), buffer, from, to });
        }
    });
}

/// Records a task that sets every element of `to` to `value`.
#[track_caller]
pub fn fill<T: Element>(to: &mut Slice<T>, value: T) {
    let parts = [Arg::out(to), Arg::scalar(&value)];
    let push_all =
        |arguments: &mut Arguments<'_>| parts.into_iter().for_each(|part| arguments.push(part));
    recorder::record(Work::Fill, Location::caller(), push_all, |_| ());
}
