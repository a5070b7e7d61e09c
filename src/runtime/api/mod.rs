//! The public handles, but for executables and queues, which have folders of their own.

mod buffer;
mod device;
mod host_access;
mod host_buffer;
mod offline;
mod run;
mod select;
mod sending;
mod simulator;
#[cfg(feature = "cuda-driver")]
mod variables;

pub use buffer::Buffer;
pub use device::Device;
pub use host_buffer::{HostBuffer, ReadGuard, WriteGuard};
pub use run::Run;
pub use simulator::Simulator;
