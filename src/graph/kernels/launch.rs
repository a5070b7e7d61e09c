//! A kernel call that waits for its size.

use std::fmt;
use std::marker::PhantomData;
use std::panic::Location;

use crate::error::{Error, TaskName};
use crate::graph::Work;
use crate::graph::record::argument::Arguments;
use crate::graph::record::recorder;
use crate::graph::record::recording::{Recording, SizeCondition, Ticket};
use crate::graph::{Arg, Elements, ElementsMut, Extent, Geometry, Kernel, Mode};

/// A kernel with its arguments. It becomes a task when [`over`](Self::over) or
/// [`grid`](Self::grid) gives it a size; one that never gets a size fails the recording.
#[must_use = "a kernel is launched only by `.over(threads)` or `.grid(blocks)`; discarding it fails the recording"]
pub struct Launch<'a> {
    kernel: &'a Kernel,
    location: &'static Location<'static>,
    /// The recording holds the arguments. There is none for a launch that has already failed.
    ticket: Option<Ticket>,
    block: Option<Extent>,
    shared_bytes: usize,
    /// The recording holds those too. A launch with nothing to drop can live in registers.
    has_conditions: bool,
    this_thread: PhantomData<*const ()>,
}

impl Kernel {
    /// Pairs the kernel with its arguments. Ones that do not fit its parameters fail the recording.
    ///
    /// # Safety
    ///
    /// At the size that the launch is given, and for every value that its [`Param`](crate::Param)s
    /// take, the kernel's code must touch no memory but its arguments and the launch's further
    /// accesses, and only as they are declared.
    #[track_caller]
    pub unsafe fn launch(&self, arguments: &[Arg<'_>]) -> Launch<'_> {
        // SAFETY: the caller vouches for the code, and a misfit fails the recording below.
        let launch = unsafe {
            self.__launch(|to| {
                arguments.iter().for_each(|&arg| to.push(arg));
                to.check_overlap();
            })
        };
        let (wanted, given) = (self.parameters().len(), arguments.len());
        let mut pairs = self.parameters().iter().zip(arguments);
        if wanted != given {
            launch.refuse(format!("the kernel takes {wanted} arguments, not {given}"));
        } else if let Some((parameter, _)) = pairs.find(|(parameter, arg)| !arg.fits(parameter)) {
            launch.refuse(format!("the argument does not fit `{parameter}`"));
        }
        launch
    }

    /// `kernels!` calls this when a launch fails before it has all its arguments.
    #[doc(hidden)]
    #[track_caller]
    #[cold]
    pub fn __refuse(&self, buffers: &[Arg<'_>], problem: &str) -> Launch<'_> {
        // SAFETY: the recording fails, so nothing runs.
        let launch =
            unsafe { self.__launch(|to| buffers.iter().for_each(|&buffer| to.push(buffer))) };
        launch.refuse(problem.to_owned());
        Launch { ticket: None, ..launch }
    }

    /// `kernels!` calls this, since its signatures leave nothing to check.
    ///
    /// # Safety
    ///
    /// The contract of `launch` holds. Besides, `push_all` must push arguments that fit the parameters, check
    /// them if they may overlap, and record nothing else.
    #[doc(hidden)]
    #[track_caller]
    #[inline(always)]
    pub unsafe fn __launch(&self, push_all: impl Fn(&mut Arguments<'_>)) -> Launch<'_> {
        let location = Location::caller();
        Launch {
            kernel: self,
            location,
            ticket: recorder::open(Work::Kernel(self), location, push_all),
            block: None,
            shared_bytes: 0,
            has_conditions: false,
            this_thread: PhantomData,
        }
    }
}

impl<'a> Launch<'a> {
    #[inline(always)]
    fn site(&self) -> Option<Site<'a>> {
        self.ticket.map(|ticket| Site { ticket, kernel: self.kernel, location: self.location })
    }

    #[inline(always)]
    fn resume(&self, action: impl FnOnce(&mut Recording)) {
        if let Some(ticket) = self.ticket {
            recorder::resume(ticket, self.kernel, self.location, action);
        }
    }

    #[inline(always)]
    fn refuse(&self, problem: String) {
        if let Some(site) = self.site() {
            site.refuse(|task| Error::InvalidArguments { task, problem });
        }
    }

    /// Fails the recording, unless something was wrong with the arguments already.
    pub(crate) fn fail(self, error: impl FnOnce(TaskName) -> Error) {
        if let Some(site) = self.site() {
            site.refuse(error);
        }
    }

    /// Sets the threads of a block. The default is 256, as `256`, `[16, 16]` or `[8, 8, 4]`. For a
    /// declared kernel, [`over`](Self::over) makes it longer along an axis that would have more than
    /// 65,535 blocks.
    #[inline]
    pub fn block(mut self, threads: impl Into<Extent>) -> Self {
        self.block = Some(threads.into());
        self
    }

    /// Gives each block this much dynamic shared memory. More than 48 KiB needs nothing further.
    #[inline]
    pub fn shared_bytes(mut self, bytes: usize) -> Self {
        self.shared_bytes = bytes;
        self
    }

    /// Declares that the kernel also reads a slice or a view, which it reaches through a table or
    /// as a variable of its code.
    #[inline]
    pub fn reads(self, elements: &(impl Elements + ?Sized)) -> Self {
        let access = elements.__read();
        self.resume(|recording| Arguments(recording).push(access));
        self
    }

    /// Declares that the kernel also reads and writes a slice or a view, likewise.
    #[inline]
    pub fn writes(self, elements: &mut (impl ElementsMut + ?Sized)) -> Self {
        let access = elements.__read().in_mode(Mode::READ | Mode::WRITE);
        self.resume(|recording| Arguments(recording).push(access));
        self
    }

    /// Has plans, errors and traces call the task this, in place of its kernel's name.
    pub fn named(self, name: &str) -> Self {
        self.resume(|recording| recording.set_label(name));
        self
    }

    /// Tells the planner how long the task takes, in microseconds. Without it, the planner guesses
    /// from the number of threads. It moves tasks between lanes and never changes a result.
    #[inline]
    pub fn cost(self, microseconds: f32) -> Self {
        if microseconds.is_finite() && microseconds >= 0.0 {
            self.resume(|recording| recording.set_cost(microseconds.max(f32::MIN_POSITIVE)));
        } else {
            self.refuse(format!("a cost of {microseconds} µs is not a duration"));
        }
        self
    }

    /// Records the task, with enough blocks to cover `threads`. An empty size runs nothing.
    ///
    /// The size is `n`, `[x, y]` or `[x, y, z]`. That is the reverse of a view's `[rows, columns]`, so
    /// cover a view with its [`extent`](crate::View::extent), and not with its shape.
    ///
    /// Blocks are whole: `.over(1)` starts 256 threads by default, and each runs the kernel. For work
    /// that one thread does, declare `#[kernel(block = 1)]`.
    #[inline(always)]
    pub fn over(self, threads: impl Into<Extent>) {
        self.record(threads.into(), blocks_to_cover, Extent::fitting_block);
    }

    /// Records the task, with exactly this many blocks. An empty size runs nothing.
    #[inline(always)]
    pub fn grid(self, blocks: impl Into<Extent>) {
        self.record(blocks.into(), |blocks, _| blocks, Extent::default_block);
    }

    #[inline(always)]
    fn record(
        self,
        size: Extent,
        blocks: impl Fn(usize, usize) -> usize,
        declared_block: impl Fn(Extent) -> [usize; 3],
    ) {
        let Some(site) = self.site() else { return };
        match self.geometry(size, blocks, declared_block) {
            Ok(geometry)
                if self.has_conditions
                    || self.kernel.0.reductions.is_some()
                    || geometry.tall_axis().is_some() =>
            {
                site.close_if_allowed(geometry)
            }
            Ok(geometry) => self.resume(
                #[inline(always)]
                |recording| recording.close_launch(self.kernel, geometry),
            ),
            Err(problem) => site.refuse(|task| Error::InvalidLaunchSize { task, problem }),
        }
    }

    #[inline(always)]
    fn geometry(
        &self,
        size: Extent,
        blocks: impl Fn(usize, usize) -> usize,
        declared_block: impl Fn(Extent) -> [usize; 3],
    ) -> Result<Geometry, String> {
        let block = match (self.kernel.0.block, self.block) {
            (Some(fixed), Some(asked)) => same_block(fixed.size, asked.size)?,
            (Some(only), None) | (None, Some(only)) => only.size,
            (None, None) if self.kernel.0.translation.is_some() => size.default_block(),
            // Code that was not generated here cannot take its grid's axes in another order.
            (None, None) => declared_block(size),
        };
        let ([x, y, z], shared_bytes) = (block, self.shared_bytes);
        if x == 0 || y == 0 || z == 0 {
            return Err(impossible(size.size, [x, y, z], shared_bytes));
        }
        let [gx, gy, gz] =
            [blocks(size.size[0], x), blocks(size.size[1], y), blocks(size.size[2], z)];
        if gx | gy | gz | x | y | z | shared_bytes > u32::MAX as usize {
            return Err(impossible(size.size, [x, y, z], shared_bytes));
        }
        let geometry = Geometry {
            grid: [gx as u32, gy as u32, gz as u32],
            block: [x as u32, y as u32, z as u32],
            shared_bytes: shared_bytes as u32,
        };
        let is_free = || {
            let ignores_blocks =
                self.kernel.0.translation.as_ref().is_some_and(|it| it.ignores_blocks);
            ignores_blocks && self.block.or(self.kernel.0.block).is_none()
        };
        Ok(if z > 1 && is_free() { geometry.with_longer_rows() } else { geometry })
    }

    /// Checks a `#[requires]`.
    #[doc(hidden)]
    #[inline(always)]
    pub fn __require(mut self, holds: bool, condition: &'static str) -> Self {
        // A later condition may count on this one, so a launch that breaks it goes no further.
        if !holds && let Some(site) = self.site() {
            site.refuse_for(condition);
            self.ticket = None;
        }
        self
    }

    /// Checks a `#[requires]` that mentions `launch`.
    #[doc(hidden)]
    pub fn __require_of_size(
        mut self,
        holds: impl Fn(&Geometry) -> bool + 'static,
        text: &'static str,
    ) -> Self {
        self.has_conditions = true;
        self.resume(|recording| {
            recording.add_condition(SizeCondition { holds: Box::new(holds), text })
        });
        self
    }
}

/// Spares the slow division for a single block, as most axes are.
#[inline(always)]
fn blocks_to_cover(threads: usize, block: usize) -> usize {
    if threads <= block { usize::from(threads > 0) } else { threads.div_ceil(block) }
}

/// What the rare paths need of a launch. Passing them a copy keeps the launch itself in registers.
#[derive(Clone, Copy)]
struct Site<'a> {
    ticket: Ticket,
    kernel: &'a Kernel,
    location: &'static Location<'static>,
}

impl Site<'_> {
    fn resume(self, action: impl FnOnce(&mut Recording)) {
        recorder::resume(self.ticket, self.kernel, self.location, action);
    }

    #[cold]
    fn refuse(self, error: impl FnOnce(TaskName) -> Error) {
        self.resume(|recording| recording.refuse(error));
    }

    #[cold]
    fn refuse_for(self, condition: &str) {
        let problem = format!("the kernel requires `{condition}`");
        self.refuse(|task| Error::InvalidArguments { task, problem });
    }

    /// The conditions are the user's code, so they run outside the recorder. They come from the
    /// recording, which holds the buffers that they look at.
    #[inline(never)]
    fn close_if_allowed(self, geometry: Geometry) {
        let mut conditions = None;
        self.resume(|recording| conditions = Some(recording.take_conditions()));
        let Some(conditions) = conditions else { return };
        match conditions.iter().find(|condition| !(condition.holds)(&geometry)) {
            Some(broken) => self.refuse_for(broken.text),
            None => self.close(geometry),
        }
    }

    fn close(self, geometry: Geometry) {
        let translation = self.kernel.0.translation.as_ref();
        let variants = translation.and_then(|it| it.tall_variants.as_ref());
        let tall =
            geometry.tall_axis().zip(variants).map(|(axis, variants)| (&*variants[axis - 1], axis));
        let reductions =
            self.kernel.0.reductions.as_deref().map(|it| (&it.results[..], (it.finish)()));
        self.resume(|recording| {
            let close = |recording: &mut Recording| match tall {
                Some((variant, axis)) => {
                    recording.launch_instead(variant);
                    recording.close_launch(variant, geometry.swapped(axis));
                }
                None => recording.close_launch(self.kernel, geometry),
            };
            match reductions {
                Some(reductions) => {
                    recording.close_reducing(reductions, geometry.block_count(), close)
                }
                None => close(recording),
            }
        });
    }
}

fn same_block(fixed: [usize; 3], asked: [usize; 3]) -> Result<[usize; 3], String> {
    if fixed == asked {
        Ok(fixed)
    } else {
        Err(format!("the kernel's block is {fixed:?}, not {asked:?}"))
    }
}

#[cold]
fn impossible(size: [usize; 3], block: [usize; 3], shared_bytes: usize) -> String {
    if block.contains(&0) {
        return format!("a block of {block:?} has no threads");
    }
    format!(
        "no device takes a size of {size:?} in blocks of {block:?} threads with {shared_bytes} bytes of shared memory"
    )
}

impl fmt::Debug for Launch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Launch").field("kernel", &self.kernel.name()).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use crate::graph::{Graph, Kernel};

    #[test]
    fn only_a_count_of_threads_reshapes_the_default_block() {
        let kernel = Kernel::builder("declared").build();
        // SAFETY: the kernel has no code.
        let launch = || unsafe { kernel.launch(&[]) };
        let graph = Graph::record(|| {
            launch().over([16, 2_000_000]);
            launch().grid([16, 2_000_000]);
        });
        let blocks = Vec::from_iter(graph.unwrap().tasks.iter().map(|task| task.geometry.block));
        assert_eq!(blocks, [[8, 32, 1], [16, 16, 1]]);
    }
}
