//! Launches made on a thread that is not recording.
//!
//! `over` has no result to carry an error, so the error is left with whoever owns the launch's
//! buffers, and that owner's next fallible call returns it.

use std::sync::Arc;

use parking_lot::Mutex;

use super::storage::Storage;
use crate::error::{Error, Result, TaskName};

/// The identity of a device or a recording, and the stray launch that it has yet to report.
#[derive(Debug, Default)]
pub(crate) struct Owner {
    stray: Mutex<Option<TaskName>>,
}

/// Takes the stray launches that use no buffer; any recording reports them.
pub(super) static NOBODY: Owner = Owner { stray: Mutex::new(None) };

impl Owner {
    pub fn take_stray(&self) -> Result<()> {
        match self.stray.lock().take() {
            Some(task) => Err(Error::NotRecording { task }),
            None => Ok(()),
        }
    }
}

#[cold]
pub(super) fn report(task: TaskName, buffers: &[Arc<Storage>]) {
    tracing::error!(%task, "launched outside a recording");

    // A recording may have ended, so only a device is sure to be asked.
    let heard = buffers.iter().find(|buffer| !buffer.is_scratch());
    let owner = heard.map_or(&NOBODY, |buffer| &*buffer.owner);
    owner.stray.lock().get_or_insert(task);
}
