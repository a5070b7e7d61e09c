//! Device memory.

use std::marker::PhantomData;
use std::sync::Arc;

use crate::backend::Memory;
use crate::error::Result;
use crate::graph::{Description, Element, Place, Shaped, Span, Storage, deref_to_slice};
use crate::runtime::device::Allocation;
use crate::runtime::engine::Lease;

/// An array of `T` on a device. It dereferences to a [`Slice`](crate::Slice), which has the methods
/// for reading and writing it.
///
/// Executables and runs keep the memory that they use, so a buffer may be dropped at any time.
pub struct Buffer<T> {
    // This comes first, so that the memory is released before the device.
    pub(crate) storage: Arc<Storage>,
    _engine: Arc<Lease>,
    element: PhantomData<T>,
}

impl<T: Element> Buffer<T> {
    #[track_caller]
    pub(crate) fn zeroed(engine: &Arc<Lease>, place: Place, len: usize) -> Result<Self> {
        let description = Description::of::<T>(place, len);
        let memory = engine.memory.allocate(&description, || description.unnamed())?;
        Self::of_memory(engine, place, len, memory)
    }

    /// Gives it a shape, as [`Slice::view`](crate::Slice::view) does.
    pub fn shaped<const N: usize>(self, shape: [usize; N]) -> Shaped<T, N> {
        Shaped::new(self, shape)
    }

    /// The device must be able to use `memory` as `len` elements in `place`.
    #[track_caller]
    pub(crate) fn of_memory(
        engine: &Arc<Lease>,
        place: Place,
        len: usize,
        memory: Memory,
    ) -> Result<Self> {
        Self::described(engine, Description::of::<T>(place, len), memory)
    }

    pub(crate) fn described(
        engine: &Arc<Lease>,
        description: Description,
        memory: Memory,
    ) -> Result<Self> {
        let allocation = Allocation {
            memory,
            device: Arc::<Lease>::downgrade(engine),
            has_departed: false.into(),
            unfinished: <_>::default(),
        };
        let storage = Storage::register(
            description,
            engine.driver.owner.clone(),
            Some(Box::new(allocation)),
        )?;
        Ok(Self { storage, _engine: engine.clone(), element: PhantomData })
    }
}

impl<T> Buffer<T> {
    /// Gives the buffer a name for plans and errors.
    #[must_use]
    pub fn named(self, name: &str) -> Self {
        self.storage.set_name(name);
        self
    }

    #[inline]
    pub(crate) fn span(&self) -> Span {
        Span::whole(&self.storage)
    }
}

deref_to_slice!(Buffer);
