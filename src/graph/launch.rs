//! A kernel call that waits for its size.

use std::fmt;
use std::marker::PhantomData;
use std::panic::Location;

use super::argument::Arguments;
use super::recorder::{self, Work};
use super::recording::{Recording, Ticket};
use super::{Arg, Element, Extent, Geometry, Kernel, Slice};
use crate::error::Error;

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
    condition: Option<SizeCondition<'a>>,
    this_thread: PhantomData<*const ()>,
}

/// Returns the text of the first condition that the size breaks.
type SizeCondition<'a> = Box<dyn Fn(Geometry) -> Option<&'static str> + 'a>;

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
            launch.refuse(format_args!("the kernel takes {wanted} arguments, not {given}"));
        } else if let Some((parameter, _)) = pairs.find(|(parameter, arg)| !arg.fits(parameter)) {
            launch.refuse(format_args!("the argument does not fit `{parameter}`"));
        }
        launch
    }

    /// For `kernels!`, whose signatures leave nothing to check.
    ///
    /// # Safety
    ///
    /// As for `launch`. Besides, `push_all` must push arguments that fit the parameters, check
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
            condition: None,
            this_thread: PhantomData,
        }
    }
}

impl<'a> Launch<'a> {
    #[inline(always)]
    fn resume(&self, action: impl FnOnce(&mut Recording)) -> bool {
        self.ticket.is_some_and(
            #[inline(always)]
            |ticket| recorder::resume(ticket, self.kernel, self.location, action),
        )
    }

    #[inline(always)]
    fn refuse(&self, problem: fmt::Arguments<'_>) {
        if let Some(ticket) = self.ticket {
            refuse(ticket, self.kernel, self.location, problem);
        }
    }

    /// Sets the threads of a block. The default is 256, as `256`, `[16, 16]` or `[8, 8, 4]`.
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

    /// Declares that the kernel also reads `slice`, which it reaches through a table.
    #[inline]
    pub fn reads<T: Element>(self, slice: &Slice<T>) -> Self {
        self.resume(|recording| Arguments(recording).push(Arg::read(slice)));
        self
    }

    /// Declares that the kernel also reads and writes `slice`, which it reaches through a table.
    #[inline]
    pub fn writes<T: Element>(self, slice: &mut Slice<T>) -> Self {
        self.resume(|recording| Arguments(recording).push(Arg::read_write(slice)));
        self
    }

    /// Tells the planner how long the task takes, in microseconds. Without it, the planner guesses
    /// from the number of threads. It moves tasks between lanes and never changes a result.
    #[inline]
    pub fn cost(self, microseconds: f32) -> Self {
        if microseconds.is_finite() && microseconds >= 0.0 {
            self.resume(|recording| recording.set_cost(microseconds.max(f32::MIN_POSITIVE)));
        } else {
            self.refuse(format_args!("a cost of {microseconds} µs is not a duration"));
        }
        self
    }

    /// Records the task, with enough blocks to cover `threads`. An empty size runs nothing.
    #[inline(always)]
    pub fn over(self, threads: impl Into<Extent>) {
        self.record(threads.into(), blocks_to_cover);
    }

    /// Records the task, with exactly this many blocks. An empty size runs nothing.
    #[inline(always)]
    pub fn grid(self, blocks: impl Into<Extent>) {
        self.record(blocks.into(), |blocks, _| blocks);
    }

    #[inline(always)]
    fn record(self, size: Extent, blocks: impl Fn(usize, usize) -> usize) {
        // Conditions look at buffers, which only the launch's own recording is sure to hold.
        if self.ticket.is_none() || (self.condition.is_some() && !self.resume(|_| ())) {
            return;
        }
        match self.geometry(size, blocks) {
            Ok(geometry) => match self.condition.as_ref().and_then(|broken| broken(geometry)) {
                None => _ = self.resume(|recording| recording.close(geometry)),
                Some(condition) => drop(self.__require(false, condition)),
            },
            Err(problem) => {
                _ = self.resume(|recording| {
                    recording.refuse(|task| Error::InvalidLaunchSize { task, problem });
                })
            }
        }
    }

    #[inline(always)]
    fn geometry(
        &self,
        size: Extent,
        blocks: impl Fn(usize, usize) -> usize,
    ) -> Result<Geometry, String> {
        let block = match (&self.kernel.0.block, &self.block) {
            (Some(fixed), &Some(asked))
                if fixed.size.iter().zip(asked.size).any(|(&a, b)| a != b) =>
            {
                let (fixed, asked) = (fixed.size, asked.size);
                return Err(format!("the kernel's block is {fixed:?}, not {asked:?}"));
            }
            (Some(fixed), _) => fixed.size,
            (None, Some(asked)) => asked.size,
            (None, None) => size.default_block(),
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
        Ok(Geometry {
            grid: [gx as u32, gy as u32, gz as u32],
            block: [x as u32, y as u32, z as u32],
            shared_bytes: shared_bytes as u32,
        })
    }

    /// For `#[requires]`.
    #[doc(hidden)]
    #[inline(always)]
    pub fn __require(mut self, holds: bool, condition: &'static str) -> Self {
        if !holds {
            self.refuse(format_args!("the kernel requires `{condition}`"));
            // A later condition may count on this one.
            self.ticket = None;
        }
        self
    }

    /// For a `#[requires]` that mentions `launch`.
    #[doc(hidden)]
    pub fn __require_of_size(
        mut self,
        holds: impl Fn(&Geometry) -> bool + 'a,
        condition: &'static str,
    ) -> Self {
        let earlier = self.condition.take();
        self.condition = Some(Box::new(move |geometry| {
            let broken = earlier.as_ref().and_then(|broken| broken(geometry));
            broken.or_else(|| (!holds(&geometry)).then_some(condition))
        }));
        self
    }

    /// For an `#[args]` value that its parameter's type cannot hold.
    #[doc(hidden)]
    #[cold]
    pub fn __misfit(self, parameter: &'static str) -> Self {
        self.refuse(format_args!("the value of `{parameter}` does not fit its type"));
        self
    }
}

/// Spares the slow division for a single block, as most axes are.
#[inline(always)]
fn blocks_to_cover(threads: usize, block: usize) -> usize {
    if threads <= block { usize::from(threads > 0) } else { threads.div_ceil(block) }
}

/// Takes the launch in pieces, so that the launch itself can stay in registers.
#[cold]
fn refuse(
    ticket: Ticket,
    kernel: &Kernel,
    location: &'static Location<'static>,
    problem: fmt::Arguments<'_>,
) {
    recorder::resume(ticket, kernel, location, |recording| {
        recording.refuse(|task| Error::InvalidArguments { task, problem: problem.to_string() });
    });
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
