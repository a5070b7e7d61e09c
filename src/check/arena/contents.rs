//! Proves that no task finds what the arena held before this run, or before this iteration of its loop.

use rustc_hash::{FxHashMap, FxHashSet};

use super::written::Written;
use crate::check::Violation;
use crate::graph::{Access, Call, Graph, Launched, Mode, Operation, Region, Storage, Task};

/// A loop's accesses are its flag, its report, and then those of its body.
const REPORT: usize = 1;

/// The buffers that `is_new` picks begin with any contents.
pub(super) fn check(graph: &Graph, is_new: &dyn Fn(&Storage) -> bool) -> Result<(), Violation> {
    let mut written =
        Vec::from_iter(graph.buffers.iter().map(|it| is_new(it).then(Written::default)));
    for (index, task) in graph.tasks.iter().enumerate() {
        let body = match graph.call_of(task) {
            Some(Call::Control(control)) => Some(&*control.body),
            _ => None,
        };
        let (mut uses, mut left_to_body) = (Vec::new(), FxHashSet::default());
        for (position, access) in graph.accesses_of(task).iter().enumerate() {
            if access.is_empty() || written[access.buffer as usize].is_none() {
            } else if body.is_some() && position > REPORT && access.mode == Mode::WRITE {
                left_to_body.insert(graph.buffers[access.buffer as usize].id);
            } else {
                uses.push((access.buffer as usize, Use::of(graph, task, position, access)));
            }
        }
        if let Some(body) = body.filter(|_| !left_to_body.is_empty()) {
            check(body, &|storage| left_to_body.contains(&storage.id))?;
        }
        // All reads come first, as the task may read what it also overwrites.
        for has_written in [false, true] {
            for (buffer, used) in &uses {
                let written = written[*buffer].as_mut().expect("it was chosen for that");
                if has_written {
                    used.overwritten.iter().for_each(|&region| written.add(region));
                }
                let needed = if has_written { &used.touched } else { &used.read };
                if !needed.iter().all(|&region| written.covers(region)) {
                    let (task, buffer) = (graph.name_of(task), graph.buffers[*buffer].name());
                    return Err(Violation::OldContents { task, index, buffer });
                }
            }
        }
    }
    Ok(())
}

/// Sees that the `tasks` read nothing of the `chosen` buffers but what they have written, and returns what that is.
/// A loop's body is left out. The error is a task's number.
pub(in crate::check) fn reads_only_own_writes(
    graph: &Graph,
    tasks: &[u32],
    chosen: &dyn Fn(&Storage) -> bool,
) -> Result<FxHashMap<u32, Written>, usize> {
    let mut written = FxHashMap::<u32, Written>::default();
    for (index, task) in tasks.iter().map(|&it| (it as usize, &graph.tasks[it as usize])) {
        let count = if graph.call_of(task).and_then(Call::control).is_some() {
            REPORT + 1
        } else {
            usize::MAX
        };
        let storage = |access: &Access| &*graph.buffers[access.buffer as usize];
        let accesses = graph.accesses_of(task).iter().enumerate().take(count);
        let accesses = accesses.filter(|(_, it)| !it.is_empty() && chosen(storage(it)));
        let uses =
            Vec::from_iter(accesses.map(|(position, it)| (it, Use::of(graph, task, position, it))));
        for (access, used) in &uses {
            let written = written.entry(access.buffer).or_default();
            used.read.iter().all(|&it| written.covers(it)).then_some(()).ok_or(index)?;
        }
        for (access, used) in uses {
            used.overwritten
                .into_iter()
                .for_each(|it| written.entry(access.buffer).or_default().add(it));
        }
    }
    Ok(written)
}

#[derive(Default)]
struct Use {
    read: Vec<Region>,
    overwritten: Vec<Region>,
    /// These must have a value afterwards: the task may write them, or claims to.
    touched: Vec<Region>,
}

impl Use {
    /// An `Out` is only a promise. It counts as far as the kernel's access maps bear it out.
    fn of(graph: &Graph, task: &Task, position: usize, access: &Access) -> Self {
        let whole = vec![access.region()];
        if graph.kernel_of(task).is_some_and(|it| it.recipe().is_some()) {
            // Only a queue's batch is checked without its recorded tasks, and a fused kernel has no maps.
            return Self {
                overwritten: if access.writes() { whole } else { Vec::new() },
                ..Self::default()
            };
        }
        let is_overwritten = match task.operation {
            Operation::Copy | Operation::Fill => true,
            Operation::Call(call) => match graph.calls[call as usize] {
                Call::Control(_) => position == REPORT,
                // Only the crate's own library tasks can claim to overwrite.
                Call::Library(_) => true,
                Call::Host(_) => false,
            },
            Operation::Kernel(kernel) => {
                let kernel = &graph.kernels[kernel as usize];
                if let Some(launch) =
                    Launched::new(kernel, graph.device_arguments(task), task.geometry)
                    && let Some(word) = launch.word_of(position)
                {
                    return Self {
                        read: launch.may_read(word).into_vec(),
                        overwritten: launch.must_write(word).into_vec(),
                        touched: if access.mode == Mode::WRITE {
                            whole
                        } else {
                            launch.may_write(word).into_vec()
                        },
                    };
                }
                kernel.0.is_trusted
            }
        };
        match is_overwritten && access.mode == Mode::WRITE {
            true => Self { overwritten: whole, ..Self::default() },
            false => Self { read: whole, ..Self::default() },
        }
    }
}
