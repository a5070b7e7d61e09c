//! How long a task runs, counted in the instructions of one thread.

use std::cell::Cell;

use crate::graph::{Geometry, Graph, Kernel, Task};

/// A GPU runs about so many threads in the time of one.
pub(super) const PARALLEL_THREADS: f32 = 32_768.0;
/// A thread runs about so many instructions in a microsecond.
pub(super) const PER_MICROSECOND: f32 = 400.0;

/// `None` unless the task's kernel is a `#[kernel]` whose trip counts are known.
pub(crate) fn instructions(graph: &Graph, task: &Task) -> Option<f32> {
    let (kernel, arguments) = (&graph.kernel_of(task)?.0, graph.device_arguments(task));
    let argument = |word: usize| {
        arguments.fixed(kernel.abi.words[word].source).map_or(f32::INFINITY, |it| it as f32)
    };
    let effort = kernel.translation.as_ref()?.effort.as_ref()?;
    Some(effort.instructions.value(&task.geometry, &argument)).filter(|it| it.is_finite())
}

/// Whether this word of the kernel's ABI has a part in its trip counts.
pub(super) fn decides_length(kernel: &Kernel, word: usize) -> bool {
    let (effort, is_read) =
        (kernel.0.translation.as_ref().and_then(|it| it.effort.as_ref()), Cell::new(false));
    let argument = |it: usize| {
        is_read.set(is_read.get() || it == word);
        1.0
    };
    let geometry = Geometry { grid: [1; 3], block: [1; 3], shared_bytes: 0 };
    effort.iter().for_each(|it| _ = it.instructions.value(&geometry, &argument));
    is_read.get()
}

/// How often so many threads fill a GPU.
pub(super) fn waves(threads: f32) -> f32 {
    (threads / PARALLEL_THREADS).max(1.0)
}
