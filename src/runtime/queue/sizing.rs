//! How many tasks fill a batch.

const SMALLEST: usize = 8;
const LARGEST: usize = 256;

/// Small batches get an idle device going soon, and large ones cost least for each task.
pub(super) struct BatchSize {
    tasks: usize,
    adapts: bool,
}

impl BatchSize {
    pub fn new(fixed: Option<usize>) -> Self {
        Self { tasks: fixed.unwrap_or(SMALLEST), adapts: fixed.is_none() }
    }

    pub fn tasks(&self) -> usize {
        self.tasks
    }

    /// A batch was sealed with `len` tasks.
    pub fn learn(&mut self, len: usize) {
        if self.adapts && len >= self.tasks {
            self.tasks = (self.tasks * 2).min(LARGEST);
        } else if self.adapts && len < self.tasks / 4 {
            self.tasks = (self.tasks / 2).max(SMALLEST);
        }
    }

    /// The queue has run dry.
    pub fn restart(&mut self) {
        if self.adapts {
            self.tasks = SMALLEST;
        }
    }
}
