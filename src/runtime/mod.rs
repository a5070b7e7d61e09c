//! Devices, buffers, executables and runs, written once for all back ends.

mod binding;
mod buffer;
mod device;
mod engine;
mod events;
mod executable;
mod host_access;
mod host_buffer;
mod ledger;
mod lowering;
mod run;
mod select;

pub use buffer::Buffer;
pub use device::Device;
pub use executable::{Executable, Update};
pub use host_buffer::{HostBuffer, ReadGuard, WriteGuard};
pub use run::Run;
