//! The driver's basic objects: a context, streams and events.

mod context;
mod event;
mod stream;

pub(crate) use context::{
    Context, ContextKind, Current, Raw, call, describe, device_count, driver_version, error,
};
pub(crate) use event::Event;
pub(crate) use stream::Stream;
