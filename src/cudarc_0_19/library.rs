//! cuBLAS, NCCL and the like as tasks.

use std::fmt;
use std::marker::PhantomData;
use std::mem;
use std::ops::Range;
use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaStream};

use super::lending::{Aliases, Cudarc, Views};
use crate::Device;
use crate::backend::cuda::{Cuda, LibraryStream};
use crate::error::{Error, Result};
use crate::graph::{HostResult, Kinds, Slices};
use crate::runtime::{LibraryMode, OpenLibrary};

/// A CUDA library with a stream of its own, whose calls are tasks. `S` is its handle, with whatever
/// else the calls need.
///
/// Its tasks run one after another, in all graphs and queues, so they may share a workspace or a
/// communicator. Open a second one for calls that should overlap. Clones are the same library, and
/// `S` is dropped, on any thread, after them and all its tasks.
///
/// ```no_run
/// use kernweave::cudarc_0_19::Library;
/// use kernweave::prelude::*;
///
/// let device = Device::cuda(0)?;
/// let library = Library::new(&device, |_stream| Ok(()))?;
/// let (x, mut y) = (device.upload(&[1u32, 2])?, device.zeros::<u32>(2)?);
/// // SAFETY: the closure puts work on the stream alone, and within its views.
/// let mut exe = device.compile(|| unsafe {
///     library.task("copy", (&x, &mut y), |(), stream, (x, mut y)| {
///         Ok(stream.memcpy_dtod(&x, &mut y)?)
///     });
/// })?;
/// exe.run()?;
/// assert_eq!(y.to_vec()?, [1, 2]);
/// # Ok::<(), kernweave::Error>(())
/// ```
pub struct Library<S> {
    open: OpenLibrary,
    state: PhantomData<fn() -> S>,
}

impl<S: Send + 'static> Library<S> {
    /// Calls `open` with a new stream, to which it binds the library, and waits for that stream.
    ///
    /// # Errors
    ///
    /// [`UnsuitableDevice`](Error::UnsuitableDevice) unless it is a CUDA device, and
    /// [`LibraryUnavailable`](Error::LibraryUnavailable) with the error of `open`.
    #[track_caller]
    pub fn new(
        device: &Device,
        open: impl FnOnce(&Arc<CudaStream>) -> Result<S, Box<dyn std::error::Error + Send + Sync>>,
    ) -> Result<Self> {
        let cuda = device.backend_as::<Cuda>("a CUDA device")?;
        let lane = Arc::new(device.observe(cuda.library_stream())?);
        let mut bound = device.observe(lane.run(|| Bound::new(cuda, &lane)).flatten())?;
        let opened = lane.run(|| open(bound.stream()).map(|state| bound.state = Some(state)));
        device
            .observe(opened)?
            .map_err(|cause| Error::LibraryUnavailable { cause: cause.into() })?;
        Ok(Self { open: OpenLibrary::new(device, lane, bound)?, state: PhantomData })
    }

    /// Records a task that does what `body` puts on the stream. `body` gets the slices as [`Views`].
    ///
    /// `body` is called when the graph is compiled, updated or submitted, with the stream capturing,
    /// and runs replay that work without the host. An error or a panic refuses that call and names
    /// the task. If the work cannot be captured, because `body` waits, allocates on the stream, or
    /// copies to or from the host's ordinary memory, the attempt is thrown away and the task becomes a
    /// [`task_between_batches`](Self::task_between_batches). So do later tasks of the same closure.
    ///
    /// # Safety
    ///
    /// - The work must go to the stream, or to streams that follow it and that it follows again.
    /// - It may use only the views, as their types allow, and memory that `S` or `body` owns and
    ///   keeps for as long as the task exists. Their code must stay loaded as long.
    /// - No later call may count on the work of an earlier one having run, or on memory that it
    ///   allocated on the stream.
    #[track_caller]
    pub unsafe fn task<A: Slices>(
        &self,
        name: &str,
        slices: A,
        body: impl for<'a> FnMut(&mut S, &Arc<CudaStream>, Views<'a, A>) -> HostResult + Send + 'static,
    ) {
        self.open.record(
            name,
            LibraryMode::CapturedIfPossible,
            slices,
            lending::<S, A::Kinds, _>(body),
        );
    }

    /// Records a task that calls `body` in each run, on a thread of the device, once all that it
    /// follows has ended. The task ends with the work that `body` puts on the stream.
    ///
    /// As with a [`host_task`](crate::host_task), other work goes on meanwhile, and an error or a panic
    /// fails the run and names the task.
    ///
    /// # Safety
    ///
    /// The work must end with the stream's. It may use only the views, as their types allow, and
    /// memory that no other task uses.
    #[track_caller]
    pub unsafe fn task_between_batches<A: Slices>(
        &self,
        name: &str,
        slices: A,
        body: impl for<'a> FnMut(&mut S, &Arc<CudaStream>, Views<'a, A>) -> HostResult + Send + 'static,
    ) {
        self.open.record(
            name,
            LibraryMode::BetweenBatches,
            slices,
            lending::<S, A::Kinds, _>(body),
        );
    }
}

/// Apart from the methods, so that the closure does not mention the lifetimes of the slices.
fn lending<S: 'static, K: Kinds, F>(
    mut body: F,
) -> impl FnMut(&mut Bound<S>, usize, &[Range<u64>]) -> HostResult + Send + 'static
where
    F: for<'a> FnMut(&mut S, &Arc<CudaStream>, K::Lent<'a, Cudarc>) -> HostResult + Send + 'static,
{
    move |bound, _, ranges| {
        let (Some(state), Some(stream)) = (&mut bound.state, &bound.stream) else {
            unreachable!("the library is open")
        };
        // cudarc keeps some errors for a later call, and this one may be of an abandoned capture.
        _ = stream.context().check_err();
        // SAFETY: the ranges are the task's, and its work runs in the task's place.
        let mut aliases = unsafe { Aliases::new(stream, ranges.iter().cloned()) };
        body(state, stream, aliases.views::<K>())?;
        Ok(stream.context().check_err()?)
    }
}

/// The program's state, and the stream as cudarc has it.
///
/// That comes with a `CudaContext` of its own, in which there is no other stream. So cudarc makes its
/// slices wait for no events, which would break a capture.
struct Bound<S> {
    state: Option<S>,
    stream: Option<Arc<CudaStream>>,
    lane: Arc<LibraryStream>,
}

impl<S> Bound<S> {
    fn new(cuda: &Cuda, lane: &Arc<LibraryStream>) -> Result<Self> {
        let (ordinal, device, context) = lane.context();
        // SAFETY: `drop` keeps cudarc from destroying the context, and keeps the lane, and with it the
        // context, for as long as cudarc has either.
        let stream = unsafe {
            super::checked(
                cuda,
                "cuCtxSetCurrent",
                CudaContext::from_raw_context(ordinal, device, context.cast()),
            )?
            .wrap_borrowed_stream(lane.raw().cast())
        };
        Ok(Self { state: None, stream: Some(stream), lane: lane.clone() })
    }

    fn stream(&self) -> &Arc<CudaStream> {
        self.stream.as_ref().expect("only `drop` takes it")
    }
}

impl<S> Drop for Bound<S> {
    fn drop(&mut self) {
        // Both stay for ever if the state's destructor panics, or if the program has kept a clone.
        let kept = mem::ManuallyDrop::new((self.stream().context().clone(), self.lane.clone()));
        self.lane.close(|| drop((self.state.take(), self.stream.take())));
        let (context, lane) = mem::ManuallyDrop::into_inner(kept);
        match Arc::try_unwrap(context) {
            Ok(context) => mem::forget(context),
            Err(shared) => mem::forget((shared, lane)),
        }
    }
}

impl<S> Clone for Library<S> {
    fn clone(&self) -> Self {
        Self { open: self.open.clone(), state: PhantomData }
    }
}

impl<S> fmt::Debug for Library<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Library").field(&self.open.device).finish()
    }
}
