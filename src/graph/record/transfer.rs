//! Copies and fills.

use std::panic::Location;

use super::argument::Arguments;
use super::recorder;
use super::recording::Recording;
use crate::error::Error;
use crate::graph::Work;
use crate::graph::{Access, Arg, Element, Elements, ElementsMut, Mode, Operation, Region, Window};

/// A GPU stores this many bytes at once.
const VECTOR: usize = 16;
/// It gets a fill's value among a kernel's parameters, repeated to whole vectors. Every GPU takes this much.
const LONGEST_PATTERN: usize = 250 * VECTOR;

/// Records a copy, on the device or in host buffers.
///
/// Two views must have the same shape. A slice must have as many elements as the other side, and
/// holds a view's in row-major order.
#[track_caller]
pub fn copy<T: Element>(
    from: &(impl Elements<Element = T> + ?Sized),
    to: &mut (impl ElementsMut<Element = T> + ?Sized),
) {
    record_copy([from.__read(), to.__read().overwritten()]);
}

#[track_caller]
#[inline(always)]
fn record_copy(sides: [Arg<'_>; 2]) {
    let push_all = |arguments: &mut Arguments<'_>| {
        sides.into_iter().for_each(|side| arguments.push(side));
        arguments.check_overlap();
    };
    recorder::record(Work::Copy, Location::caller(), push_all, |recording| {
        let ([from, to], windows) = (sides.map(Arg::len), sides[0].window().zip(sides[1].window()));
        let misshapen = windows.filter(|(from, to)| from.shape != to.shape);
        if (from != to || misshapen.is_some())
            && let Ok(destination) = sides[1].span().resolve()
        {
            let (buffer, shape) = (destination.name(), |window: &Window| window.own_shape().into());
            recording.refuse(|task| match misshapen {
                Some((from, to)) => {
                    Error::ShapeMismatch { task, buffer, from: shape(from), to: shape(to) }
                }
                None => Error::LengthMismatch { task: Some(task), buffer, from, to },
            });
        }
    });
}

/// Records a task that sets every element of `to`, a slice or a view, to `value`.
///
/// The value cannot be a [`Param`](crate::Param). A kernel can take one, and an update can patch a fill.
/// An element may have any size, but one of more than 250 bytes can take several tasks.
#[track_caller]
pub fn fill<T: Element>(to: &mut (impl ElementsMut<Element = T> + ?Sized), value: T) {
    let parts = [to.__read().overwritten(), Arg::scalar(&value)];
    let push_all =
        |arguments: &mut Arguments<'_>| parts.into_iter().for_each(|part| arguments.push(part));
    recorder::record(Work::Fill, Location::caller(), push_all, |recording| {
        if const { !is_short(size_of::<T>()) } {
            fill_in_pieces(recording, bytemuck::bytes_of(&value));
        }
    });
}

const fn is_short(pattern: usize) -> bool {
    pattern << VECTOR.ilog2().saturating_sub(pattern.trailing_zeros()) <= LONGEST_PATTERN
}

/// Replaces the open fill by fills of the first element's pieces, and copies that double what is there.
fn fill_in_pieces(recording: &mut Recording, value: &[u8]) {
    let Some(to) = recording.take_open_accesses().pop().filter(|it| !it.is_empty()) else { return };
    let is_period = |word: &&[u8]| value.chunks(word.len()).all(|other| other == *word);
    // Most long values are arrays of one number.
    if let Some(word) = [8, 4, 2, 1].into_iter().map(|len| &value[..len]).find(is_period) {
        return recording.put_ahead(Operation::Fill, &[to], word);
    }
    let (vectors, rest) = value.split_at(value.len() / VECTOR * VECTOR);
    let mut start = to.start;
    for piece in vectors.chunks(LONGEST_PATTERN).chain([rest]) {
        let access = Access::of_range(to.buffer, Mode::WRITE, start..start + piece.len());
        recording.put_ahead(Operation::Fill, &[access], piece);
        start = access.end;
    }
    let whole = to.region();
    let (mut done, size) = ([value.len(), 1, 1], [whole.width, whole.rows, whole.planes]);
    for (axis, pitch) in [1, whole.row_pitch, whole.plane_pitch].into_iter().enumerate() {
        while done[axis] < size[axis] {
            let mut part = done;
            part[axis] = done[axis].min(size[axis] - done[axis]);
            let [width, rows, planes] = part;
            let sides = [(0, Mode::READ), (done[axis] * pitch, Mode::WRITE)].map(|(at, mode)| {
                let start = whole.start + at;
                Region { start, width, rows, planes, ..whole }.access(to.buffer, mode)
            });
            recording.put_ahead(Operation::Copy, &sides, &[]);
            done[axis] += part[axis];
        }
    }
}
