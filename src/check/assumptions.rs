//! Proves that each task meets what its kernel's code takes for granted.

use super::Violation;
use crate::graph::{Graph, Passed, ScalarBytes, Task};

pub(super) fn check(graph: &Graph) -> Result<(), Violation> {
    let params = graph.param_values();
    match graph.tasks.iter().position(|task| !is_met(graph, task, &params)) {
        Some(index) => {
            Err(Violation::WrongVariant { task: graph.name_of(&graph.tasks[index]), index })
        }
        None => Ok(()),
    }
}

fn is_met(graph: &Graph, task: &Task, params: &[ScalarBytes]) -> bool {
    let Some(kernel) = graph.kernel_of(task) else { return true };
    let Some(assumed) = kernel.specialisation().map(|it| &it.assumptions) else { return true };
    let passed = Vec::from_iter(graph.device_arguments(task).passed(&kernel.0.abi, params));
    let is_fixed =
        |word: usize| graph.device_arguments(task).fixed(kernel.0.abi.words[word].source).is_some();
    let has_value = |&(word, bits): &(usize, u64)| match passed[word] {
        // A `Param` meets no assumption.
        _ if !is_fixed(word) => false,
        Passed::Count(count) => count == bits,
        Passed::Scalar(bytes) => {
            bytes.len() <= 8
                && bytes.iter().rfold(0, |all, &byte| all << 8 | u64::from(byte)) == bits
        }
        _ => false,
    };
    let geometry = kernel.geometry_within(task.geometry);
    assumed.block.is_none_or(|block| block == geometry.block)
        && assumed.grid.is_none_or(|grid| grid == geometry.grid)
        && assumed.words.iter().all(has_value)
}
