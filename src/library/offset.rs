//! Parts of a slice whose offset changes between runs.

use crate::{KernelElement, ScalarArg, Scratch, Slice, Thread, helper, kernel, scratch};

#[helper]
fn fits(offset: usize, part: usize, all: usize) -> bool {
    offset <= all && part <= all - offset
}

#[kernel]
fn read_at<T: KernelElement>(at: Thread, offset: usize, all: &[T], part: Out<T>) {
    if at.index() < part.len() {
        assert!(
            fits(offset, part.len(), all.len()),
            "the offset puts the part beyond the slice's end"
        );
        part[at.index()] = all[offset + at.index()];
    }
}

#[kernel]
fn write_at<T: KernelElement>(at: Thread, offset: usize, part: &[T], all: &mut [T]) {
    if at.index() < part.len() {
        // A GPU's thread goes on after a failure, and must then write nothing.
        let is_within = fits(offset, part.len(), all.len());
        assert!(is_within, "the offset puts the part beyond the slice's end");
        if is_within {
            all[offset + at.index()] = part[at.index()];
        }
    }
}

impl<T: KernelElement> Slice<T> {
    /// Records a copy of the `len` elements from `offset` on, which may be a [`&Param`](crate::Param), as for a minibatch.
    ///
    /// ```
    /// use kernweave::prelude::*;
    ///
    /// let device = Device::host()?;
    /// let (data, mut batch) = (device.upload(&[1, 2, 3, 4, 5, 6])?, device.zeros(2)?);
    /// let offset = Param::new(0);
    /// let mut exe = device.compile(|| copy(&data.read_at(&offset, 2), &mut batch))?;
    /// offset.set(4);
    /// exe.run()?;
    /// assert_eq!(batch.to_vec()?, [5, 6]);
    /// # Ok::<(), kernweave::Error>(())
    /// ```
    ///
    /// The task depends on the whole slice, and fails the run if any element lies outside it. On a GPU it fuses like any
    /// kernel, and then a reader of its own element needs no copy.
    #[track_caller]
    pub fn read_at(&self, offset: impl ScalarArg<usize>, len: usize) -> Scratch<T> {
        let mut part = scratch(len).named("part");
        read_at(offset, self, &mut part).over(len);
        part
    }

    /// Records a copy of `part` to the elements from `offset` on. It is the reverse of [`read_at`](Self::read_at),
    /// and writes nothing unless all of the part fits.
    #[track_caller]
    pub fn write_at(&mut self, offset: impl ScalarArg<usize>, part: &Self) {
        write_at(offset, part, self).over(part);
    }
}
