//! The crate's one error type.

mod names;

use std::fmt;
use std::ops::Range;
use std::panic::Location;
use std::sync::Arc;

pub use names::{BufferName, TaskName};
use names::{details, prefix};

/// `Result` with [`Error`] as its default error.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation was refused, or why a run failed.
///
/// Every variant above [`InvalidPlan`](Self::InvalidPlan) refuses a call, and leaves buffers,
/// executables and queues as they were. The rest can also be why queued work failed.
///
/// `Debug` prints the message, as `Display` does, because that is what `unwrap` and `main` show.
#[derive(Clone, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message explains its fields")]
pub enum Error {
    /// The device that was asked for is not there, or the name means no device.
    #[error("device `{requested}` is not available: {missing}")]
    #[non_exhaustive]
    DeviceUnavailable { requested: String, missing: String },

    /// A range, in elements, does not lie within the slice that it was taken from.
    #[error("{}range {range:?} is out of range for a slice of {buffer}, which has {len} elements", prefix(.task))]
    #[non_exhaustive]
    OutOfRange { task: Option<TaskName>, buffer: BufferName, range: Range<usize>, len: usize },

    /// A view's shape does not fit its slice, or a part, plane or row does not lie within its view.
    #[error("{}invalid view of {buffer}: {problem}", prefix(.task))]
    #[non_exhaustive]
    InvalidView { task: Option<TaskName>, buffer: BufferName, problem: String },

    /// One task was given two overlapping slices and writes at least one of them.
    #[error("{task}: arguments `{first}` and `{second}` overlap in {buffer}, at {} and {}, and one is written", .elements[0], .elements[1])]
    #[non_exhaustive]
    OverlappingArguments {
        task: TaskName,
        buffer: BufferName,
        first: String,
        second: String,
        elements: Box<[String; 2]>,
    },

    /// The two sides of a copy differ in length.
    #[error("{}cannot copy {from} elements into {to} ({buffer})", prefix(.task))]
    #[non_exhaustive]
    LengthMismatch { task: Option<TaskName>, buffer: BufferName, from: usize, to: usize },

    /// The two views of a copy differ in shape.
    #[error("{task}: cannot copy a view of shape {from:?} into one of {to:?} ({buffer})")]
    #[non_exhaustive]
    ShapeMismatch { task: TaskName, buffer: BufferName, from: Box<[usize]>, to: Box<[usize]> },

    /// The shapes of a [`matmul`](crate::matmul), after its transposes, are not `[m, k]`, `[k, n]` and `[m, n]`.
    #[error(
        "{task}: cannot multiply a matrix of shape {a:?} by one of {b:?} into one of {c:?}; after any `.t()` they must be [m, k], [k, n] and [m, n]"
    )]
    #[non_exhaustive]
    ProductMismatch { task: TaskName, a: [usize; 2], b: [usize; 2], c: [usize; 2] },

    /// A task uses a buffer of another device.
    #[error(
        "{task}: {buffer} belongs to another `Device` than this {device}; to share a device, clone it"
    )]
    #[non_exhaustive]
    ForeignBuffer { task: TaskName, buffer: BufferName, device: String },

    /// Scratch memory was used anywhere but in a task of the recording that made it.
    #[error("{}{buffer} is scratch memory, which only the tasks of its own recording can use", prefix(.task))]
    #[non_exhaustive]
    ScratchMisused { task: Option<TaskName>, buffer: BufferName },

    /// The arguments do not fit the kernel's declaration, or break one of its conditions.
    #[error("{task}: {problem}")]
    #[non_exhaustive]
    InvalidArguments { task: TaskName, problem: String },

    /// The grid, block or shared memory size is impossible for this kernel or device.
    #[error("{task}: impossible launch size: {problem}")]
    #[non_exhaustive]
    InvalidLaunchSize { task: TaskName, problem: String },

    /// A launch was dropped or forgotten without `.over()` or `.grid()`.
    #[error("{task} was never given a size: end it with `.over(threads)` or `.grid(blocks)`")]
    #[non_exhaustive]
    MissingLaunchSize { task: TaskName },

    /// A task was launched on a thread that was not recording, so it did not run.
    #[error(
        "{task} was launched outside a recording: launch it on the thread that runs the closure given to `compile`, `run`, `update` or `submit`"
    )]
    #[non_exhaustive]
    NotRecording { task: TaskName },

    /// The host touched a buffer from inside a graph, where it would happen once and not each run.
    #[error(
        "{buffer} cannot be read or written by the host while a graph is being recorded: use `copy` with a host buffer"
    )]
    #[non_exhaustive]
    HostAccessWhileRecording { buffer: BufferName },

    /// Work was queued from inside a graph, where that would happen once and not each run.
    #[error(
        "work cannot be queued while a graph is being recorded: call its `#[graph]` function instead"
    )]
    QueuedWhileRecording,

    /// A loop's body differed when it was recorded again, so no one graph serves every iteration.
    #[error("{task}: the body must be the same in every iteration, but {problem}")]
    #[non_exhaustive]
    LoopBodyVaries { task: TaskName, problem: String },

    /// A [`Param`](crate::Param) was changed inside a recording that had used it. Every task gets the
    /// value that it has when a run is queued, so the earlier one would be lost. The `Param` keeps its new value.
    #[error(
        "the `Param` set at {location} is already used by this recording, whose tasks all get its latest value: use one `Param` for each value"
    )]
    #[non_exhaustive]
    ParamChanged { location: &'static Location<'static> },

    /// A task's closure used the device that runs it, which could wait for the task itself.
    #[error(
        "a host task or library task cannot use {device}, which runs it: give it the buffers as arguments"
    )]
    #[non_exhaustive]
    CalledFromHostTask { device: String },

    /// A run or the host needs a host buffer of which the program holds a guard, or a buffer that is lent to cudarc.
    #[error(
        "{buffer} is borrowed by the host: drop the guard from `read` or `write`, or return from `lend`, first"
    )]
    #[non_exhaustive]
    BufferBorrowed { buffer: BufferName },

    /// An executable has memory that was cudarc's for a while, or has been released to it.
    #[error("{buffer} has gone back to cudarc: update the executable with other buffers")]
    #[non_exhaustive]
    BufferReturned { buffer: BufferName },

    /// Memory cannot pass between the device and other code.
    #[error("{buffer} cannot be shared: {problem}")]
    #[non_exhaustive]
    UnshareableMemory { buffer: BufferName, problem: String },

    /// A stream, slice or function is of another CUDA context than the device.
    #[error(
        "{what} is of another CUDA context than {device}: open the device with `cudarc_0_19::device`"
    )]
    #[non_exhaustive]
    ForeignContext { what: String, device: String },

    /// The program's stream is capturing, and the device's work cannot join that graph.
    #[error("the stream is capturing a graph, of which the device's work cannot be a part")]
    StreamCapturing,

    /// A bridge or a library was asked for on a device of another kind.
    #[error("this needs {needed}, not {device}")]
    #[non_exhaustive]
    UnsuitableDevice { device: String, needed: &'static str },

    /// The closure that opens a library returned an error, or cuBLAS did not start for a [`matmul`](crate::matmul).
    #[error("the library did not open: {cause}")]
    #[non_exhaustive]
    LibraryUnavailable { cause: Arc<dyn std::error::Error + Send + Sync> },

    /// The kernel has no code for this device.
    #[error("{task}: the kernel has no code for {device}: add {attribute} to its declaration")]
    #[non_exhaustive]
    MissingKernel { task: TaskName, device: String, attribute: &'static str },

    /// The kernel's code did not compile or load.
    #[error("{task}: the kernel did not build: {log}")]
    #[non_exhaustive]
    KernelBuild { task: TaskName, log: String },

    /// The kernel's code needs something that the device lacks, such as `f64`.
    #[error("{task}: the kernel needs {feature}, which {device} does not have")]
    #[non_exhaustive]
    Unsupported { task: TaskName, device: String, feature: &'static str },

    /// The declaration disagrees with the kernel that was loaded.
    #[error("{task}: the declaration does not match the kernel: {problem}")]
    #[non_exhaustive]
    SignatureMismatch { task: TaskName, problem: String },

    /// The device or the host could not provide the memory. For scratch, these are the bytes of the
    /// whole arena and its largest buffer.
    #[error("out of memory on {device}: {buffer} needs {bytes} bytes")]
    #[non_exhaustive]
    OutOfMemory { buffer: BufferName, bytes: u128, device: String },

    /// A graph's scratch buffers do not fit its memory budget. One of `needed` bytes can be met.
    #[error(
        "scratch memory needs {needed} bytes, and the budget is {budget}; the largest is {largest}"
    )]
    #[non_exhaustive]
    OverBudget { budget: usize, needed: usize, largest: BufferName },

    /// An option is out of range, or a call needs one that is not set.
    #[error("`{option}` {problem}")]
    #[non_exhaustive]
    InvalidOption { option: &'static str, problem: String },

    /// A queue was asked to wait for a run of another device.
    #[error("the run belongs to another `Device` than this {device}; wait for it on the host")]
    #[non_exhaustive]
    ForeignRun { device: String },

    /// A plan was asked about a task that it does not have.
    #[error("there is no task #{index}: the graph has {tasks}")]
    #[non_exhaustive]
    NoSuchTask { index: usize, tasks: usize },

    /// A trace could not be started or saved. `?` makes this of a [`TraceError`](crate::trace::TraceError).
    #[error("{problem}")]
    #[non_exhaustive]
    Trace { problem: String },

    /// One of the crate's own limits was exceeded.
    #[error("too many {what}: the limit is {limit}")]
    #[non_exhaustive]
    Limit { what: &'static str, limit: u64 },

    /// The checker rejected a plan. This is a bug in the planner.
    #[error("the plan is wrong: {violation}")]
    #[non_exhaustive]
    InvalidPlan { violation: String },

    /// A `#[kernel]` met an index out of range, a division by zero or the like. The device stays usable.
    ///
    /// The message also has the task's number, and the elements of each of its buffer arguments.
    #[error("{task} failed: {problem}{}", details(.task))]
    #[non_exhaustive]
    KernelFailed { task: TaskName, problem: String },

    /// A task's closure returned an error. The device stays usable.
    #[error("{task} failed: {cause}{}", details(.task))]
    #[non_exhaustive]
    TaskFailed { task: TaskName, cause: Arc<dyn std::error::Error + Send + Sync> },

    /// A host kernel or a task's closure panicked. The device stays usable.
    #[error("{task} panicked: {message}{}", details(.task))]
    #[non_exhaustive]
    TaskPanicked { task: TaskName, message: String },

    /// The device faulted. Every pending run fails, and so does all later use of the device.
    #[error("{device} faulted: {cause}")]
    #[non_exhaustive]
    DeviceFault { device: String, cause: String },

    /// The driver refused a call. The device stays usable.
    #[error("{}{call} failed: {cause}", prefix(.task))]
    #[non_exhaustive]
    Driver { task: Option<TaskName>, call: &'static str, cause: String },
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
