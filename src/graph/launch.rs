//! A kernel call on its way into the recording.

use std::fmt;
use std::marker::PhantomData;
use std::panic::Location;

use super::argument::Value;
use super::recorder::{self, Draft, Work};
use super::slice::Span;
use super::task::Mode;
use super::{Arg, Extent, Geometry, Kernel, Slice};
use crate::error::{Error, TaskName};

/// A kernel with its arguments. It becomes a task when [`over`](Self::over) or
/// [`grid`](Self::grid) gives it a size; one that never gets a size fails the recording.
#[must_use = "a kernel is launched only by `.over(threads)` or `.grid(blocks)`; discarding it fails the recording"]
pub struct Launch<'a> {
    kernel: &'a Kernel,
    draft: Draft,
    /// The first thing found wrong, held until there is a task to name.
    problem: Option<Box<Problem>>,
    block: Option<Extent>,
    shared_bytes: usize,
    conditions: Vec<(&'static str, SizeCondition<'a>)>,
    /// It borrows its buffers, and is counted by this thread's recorder.
    borrows: PhantomData<(&'a mut (), *const ())>,
}

type SizeCondition<'a> = Box<dyn Fn(&Geometry) -> bool + 'a>;

enum Problem {
    Arguments(String),
    Size(String),
}

impl Problem {
    fn of(self, task: TaskName) -> Error {
        match self {
            Self::Arguments(problem) => Error::InvalidArguments { task, problem },
            Self::Size(problem) => Error::InvalidLaunchSize { task, problem },
        }
    }
}

impl Kernel {
    /// Pairs the kernel with its arguments. Ones that do not fit its parameters fail the recording.
    ///
    /// # Safety
    ///
    /// At the size that the launch is given, and for every value that its [`Param`](crate::Param)s
    /// take, the kernel's code must touch no memory but its arguments and the launch's further
    /// accesses, and only as they are declared. The buffers must outlive the returned launch.
    #[track_caller]
    #[inline]
    pub unsafe fn launch<'a>(&'a self, arguments: &[Arg<'_>]) -> Launch<'a> {
        let mut launch = Launch {
            kernel: self,
            draft: Draft::new(Location::caller()),
            problem: None,
            block: None,
            shared_bytes: 0,
            conditions: Vec::new(),
            borrows: PhantomData,
        };
        launch.take_arguments(arguments);
        launch
    }
}

impl<'a> Launch<'a> {
    fn take_arguments(&mut self, arguments: &[Arg<'_>]) {
        recorder::open_launch(self.kernel, self.draft.location);
        let parameters = self.kernel.parameters();
        if arguments.len() != parameters.len() {
            let (wanted, given) = (parameters.len(), arguments.len());
            return self.refuse(format!("the kernel takes {wanted} arguments, not {given}"));
        }
        for (argument, parameter) in arguments.iter().zip(parameters) {
            let fits = argument.type_id == parameter.type_id
                && match (&argument.value, parameter.mode) {
                    (Value::Scalar(bytes), None) => {
                        self.draft.scalars.extend_from_slice(bytes);
                        true
                    }
                    (Value::Param(cell), None) => {
                        self.draft.push_param(cell, parameter.size);
                        true
                    }
                    (&Value::Slice { span, writable }, Some(mode)) => {
                        self.draft.accesses.push((span, mode));
                        writable || mode == Mode::READ
                    }
                    (Value::Absent, Some(_)) => {
                        self.draft.accesses.push((Span::NOWHERE, Mode::empty()));
                        parameter.optional
                    }
                    _ => false,
                };
            if !fits {
                return self.refuse(format!("the argument does not fit `{parameter}`"));
            }
        }
        self.draft.argument_count = self.draft.accesses.len();
    }

    #[cold]
    fn refuse(&mut self, problem: String) {
        self.problem.get_or_insert(Box::new(Problem::Arguments(problem)));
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
    pub fn reads<T>(mut self, slice: &'a Slice<T>) -> Self {
        self.draft.accesses.push((slice.span(), Mode::READ));
        self
    }

    /// Declares that the kernel also reads and writes `slice`, which it reaches through a table.
    #[inline]
    pub fn writes<T>(mut self, slice: &'a mut Slice<T>) -> Self {
        self.draft.accesses.push((slice.span(), Mode::READ | Mode::WRITE));
        self
    }

    /// Tells the planner how long the task takes, in microseconds. Without it, the planner guesses
    /// from the number of threads. It moves tasks between lanes and never changes a result.
    #[inline]
    pub fn cost(mut self, microseconds: f32) -> Self {
        if microseconds.is_finite() && microseconds >= 0.0 {
            self.draft.cost = microseconds.max(f32::MIN_POSITIVE);
        } else {
            self.refuse(format!("a cost of {microseconds} µs is not a duration"));
        }
        self
    }

    /// Records the task, with enough blocks to cover `threads`. An empty size runs nothing.
    #[inline]
    pub fn over(mut self, threads: impl Into<Extent>) {
        self.record(threads.into(), |threads, block| threads.div_ceil(block));
    }

    /// Records the task, with exactly this many blocks. An empty size runs nothing.
    #[inline]
    pub fn grid(mut self, blocks: impl Into<Extent>) {
        self.record(blocks.into(), |blocks, _| blocks);
    }

    #[inline]
    fn record(&mut self, size: Extent, blocks: impl Fn(usize, usize) -> usize) {
        let geometry = self.geometry(size, blocks);
        self.finish(geometry);
    }

    #[inline]
    fn geometry(
        &self,
        size: Extent,
        blocks: impl Fn(usize, usize) -> usize,
    ) -> Result<Geometry, Problem> {
        let block = match (self.kernel.0.block, self.block) {
            (Some(fixed), Some(asked)) if fixed.size != asked.size => {
                let (fixed, asked) = (fixed.size, asked.size);
                return Err(Problem::Size(format!(
                    "the kernel's block is {fixed:?}, not {asked:?}"
                )));
            }
            (Some(block), _) | (None, Some(block)) => block.size,
            (None, None) => size.default_block(),
        };
        if block.contains(&0) {
            return Err(Problem::Size(format!("a block of {block:?} has no threads")));
        }
        let grid: [usize; 3] = std::array::from_fn(|axis| blocks(size.size[axis], block[axis]));
        let shared_bytes = self.shared_bytes;
        if grid.iter().chain(&block).fold(shared_bytes, |all, size| all | size) > u32::MAX as usize
        {
            return Err(Problem::Size(format!(
                "no device takes {grid:?} blocks of {block:?} threads with {shared_bytes} bytes of shared memory"
            )));
        }
        let narrow = |size: [usize; 3]| size.map(|size| size as u32);
        Ok(Geometry { grid: narrow(grid), block: narrow(block), shared_bytes: shared_bytes as u32 })
    }

    fn finish(&mut self, geometry: Result<Geometry, Problem>) {
        let checked = match self.problem.take() {
            Some(problem) => Err(*problem),
            None => geometry.and_then(|geometry| {
                match self.conditions.iter().find(|(_, holds)| !holds(&geometry)) {
                    Some((condition, _)) => Err(Problem::Arguments(broken(condition))),
                    None => Ok(geometry),
                }
            }),
        };
        let work = Work::Kernel(self.kernel);
        match checked {
            Ok(geometry) => recorder::record(work, geometry, &self.draft),
            Err(problem) => recorder::refuse(work, &self.draft, |task| problem.of(task)),
        }
    }

    /// For `#[requires]`.
    #[doc(hidden)]
    #[inline]
    pub fn __require(mut self, holds: bool, condition: &'static str) -> Self {
        if !holds {
            self.refuse(broken(condition));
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
        self.conditions.push((condition, Box::new(holds)));
        self
    }

    /// For an `#[args]` value that its parameter's type cannot hold.
    #[doc(hidden)]
    #[inline]
    pub fn __require_fit(mut self, fits: bool, parameter: &'static str) -> Self {
        if !fits {
            self.refuse(format!("the value of `{parameter}` does not fit its type"));
        }
        self
    }
}

fn broken(condition: &str) -> String {
    format!("the kernel requires `{condition}`")
}

impl fmt::Debug for Launch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Launch").field("kernel", &self.kernel.name()).finish_non_exhaustive()
    }
}
