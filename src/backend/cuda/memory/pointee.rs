//! Asks the driver about an address.

use std::ptr;

use crate::backend::cuda::driver::{Current, call};
use crate::backend::cuda::sys;
use crate::error::Result;

/// What the driver knows of an address. All is zero where it knows nothing.
#[derive(Default)]
pub(crate) struct Pointee {
    pub memory_type: u32,
    pub ordinal: i32,
    pub start: u64,
    pub bytes: usize,
}

impl Pointee {
    pub fn at(current: &Current<'_>, address: u64) -> Result<Self> {
        let mut found = Self::default();
        let mut attributes = [
            sys::CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
            sys::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
            sys::CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
            sys::CU_POINTER_ATTRIBUTE_RANGE_SIZE,
        ];
        let mut values = [
            ptr::from_mut(&mut found.memory_type).cast(),
            ptr::from_mut(&mut found.ordinal).cast(),
            ptr::from_mut(&mut found.start).cast(),
            ptr::from_mut(&mut found.bytes).cast(),
        ];
        // SAFETY: the call takes any address, and each value has its attribute's type.
        unsafe {
            call!(
                current,
                cuPointerGetAttributes(4, attributes.as_mut_ptr(), values.as_mut_ptr(), address)
            )
        }?;
        Ok(found)
    }

    /// The driver does not know the host's ordinary memory.
    pub fn is_known(&self) -> bool {
        self.memory_type != 0
    }
}
