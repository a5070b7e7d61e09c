//! A buffer's identity, and the table through which a slice finds it.

use std::any::Any;
use std::panic::Location;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::{Name, Owner};
use crate::error::{BufferName, Error, Result};

/// A slice's address holds its first element and its buffer's slot in this many bits.
pub(super) const OFFSET_BITS: u32 = 40;
pub(super) const SLOT_BITS: u32 = 23;
pub(super) const MAX_ELEMENTS: usize = (1 << OFFSET_BITS) - 1;
/// One value is kept back, so that no address is null.
const MAX_SLOT: usize = (1 << SLOT_BITS) - 2;

/// A type that buffers can hold: any plain data, such as numbers, `f16`, `bf16`, arrays and
/// `#[repr(C)]` structs that derive [`KernelType`](macro@crate::KernelType) or [`bytemuck::Pod`].
/// It must not be empty or aligned to more than 256 bytes.
#[diagnostic::on_unimplemented(
    message = "a buffer cannot hold `{Self}`",
    note = "use a number, or a `#[repr(C)]` struct that derives `KernelType` or `bytemuck::Pod`"
)]
pub trait Element: bytemuck::Pod + Send + Sync {}

#[diagnostic::do_not_recommend]
impl<T: bytemuck::Pod + Send + Sync> Element for T {}

/// Every back end aligns its allocations to at least this.
pub(crate) const ALIGNMENT: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Device,
    Pinned,
    Scratch,
}

/// What is known of a buffer before it has memory.
#[derive(Debug)]
pub(crate) struct Description {
    pub place: Place,
    /// It is a variable of some code, whose kernels reach it by its name.
    pub is_variable: bool,
    pub len: usize,
    pub element_size: usize,
    pub location: &'static Location<'static>,
}

impl Description {
    #[track_caller]
    pub fn of<T: Element>(place: Place, len: usize) -> Self {
        const {
            assert!(size_of::<T>() > 0, "buffer elements must not be zero-sized");
            assert!(
                align_of::<T>() <= ALIGNMENT,
                "buffer elements must be aligned to at most 256 bytes"
            );
        }
        Self {
            place,
            is_variable: false,
            len,
            element_size: size_of::<T>(),
            location: Location::caller(),
        }
    }

    /// The result is wide, so that an absurd request can be reported instead of wrapping.
    pub fn bytes(&self) -> u128 {
        self.len as u128 * self.element_size as u128
    }

    pub fn unnamed(&self) -> BufferName {
        BufferName { name: None, location: self.location }
    }
}

/// One buffer, as graphs see it. Holding it keeps the memory and the slot.
#[derive(Debug)]
pub(crate) struct Storage {
    pub slot: u32,
    /// An id is never reused, unlike a slot.
    pub id: u64,
    pub description: Description,
    /// The device, or for scratch the recording.
    pub owner: Arc<Owner>,
    /// The runtime's allocation. Scratch has none: each executable binds its own.
    pub memory: Option<Box<dyn Any + Send + Sync>>,
    name: Mutex<Option<Name>>,
}

struct Slots {
    /// Slot `n` is entry `n - 1`; slot 0 stands for no buffer.
    entries: Vec<Weak<Storage>>,
    free: Vec<u32>,
}

static SLOTS: Mutex<Slots> = Mutex::new(Slots { entries: Vec::new(), free: Vec::new() });

impl Storage {
    pub const TOO_MANY: Error = Error::Limit { what: "live buffers", limit: MAX_SLOT as u64 };

    pub fn register(
        description: Description,
        owner: Arc<Owner>,
        memory: Option<Box<dyn Any + Send + Sync>>,
    ) -> Result<Arc<Self>> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        if description.len > MAX_ELEMENTS || description.bytes() > isize::MAX as u128 {
            return Err(Error::Limit { what: "elements in a buffer", limit: MAX_ELEMENTS as u64 });
        }
        let mut slots = SLOTS.lock();
        let slot = match slots.free.pop() {
            Some(slot) => slot,
            None if slots.entries.len() < MAX_SLOT => {
                slots.entries.push(Weak::new());
                slots.entries.len() as u32
            }
            None => return Err(Self::TOO_MANY),
        };
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        let name = Mutex::new(None);
        let storage = Arc::new(Self { slot, id, description, owner, memory, name });
        slots.entries[slot as usize - 1] = Arc::downgrade(&storage);
        Ok(storage)
    }

    pub fn in_slot(slot: u32) -> Option<Arc<Self>> {
        SLOTS.lock().entries.get((slot as usize).checked_sub(1)?)?.upgrade()
    }

    /// Lists the live buffers of all devices.
    pub fn all() -> Vec<Arc<Self>> {
        SLOTS.lock().entries.iter().filter_map(Weak::upgrade).collect()
    }

    pub fn set_name(&self, name: &str) {
        *self.name.lock() = Some(name.into());
    }

    pub fn name(&self) -> BufferName {
        BufferName {
            name: self.name.lock().as_deref().map(Box::from),
            location: self.description.location,
        }
    }

    pub(super) fn share_of_name_bytes(&self) -> usize {
        self.name.lock().as_ref().map_or(0, Name::share_of_bytes)
    }

    pub fn bytes(&self) -> usize {
        self.description.len * self.description.element_size
    }

    pub fn is_scratch(&self) -> bool {
        self.description.place == Place::Scratch
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        let mut slots = SLOTS.lock();
        slots.entries[self.slot as usize - 1] = Weak::new();
        slots.free.push(self.slot);
    }
}
