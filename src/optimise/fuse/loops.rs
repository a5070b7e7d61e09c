//! Makes a kernel of each loop whose body has become one kernel of one block, which then runs all the iterations.

use std::mem;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::graph::{Access, Call, Graph, Kernel, Mode, Operation, ParamUse, Task};

fn looping_body(call: &Call) -> Option<(&Arc<Graph>, &Kernel)> {
    let body = &call.control()?.body;
    let kernel = body.kernel_of(body.tasks.first()?)?;
    // A loop within the body has its own.
    (kernel.recipe()?.flag.is_some() && body.inlined_body(0).is_none()).then_some((body, kernel))
}

/// Returns those tasks, each with its body.
pub(super) fn inline(graph: &mut Graph) -> Vec<(usize, Arc<Graph>)> {
    if !graph.calls.iter().any(|it| looping_body(it).is_some()) {
        return Vec::new();
    }
    let buffers = FxHashMap::from_iter(graph.buffers.iter().map(|it| it.id).zip(0..));
    let (accesses, scalars, calls) = (
        mem::take(&mut graph.accesses),
        mem::take(&mut graph.scalars),
        mem::take(&mut graph.calls),
    );
    let (all_uses, mut loops) = (mem::take(&mut graph.param_uses), Vec::new());
    let mut later_uses = &all_uses[..];
    for (number, mut task) in (0..).zip(mem::take(&mut graph.tasks)) {
        let own_accesses = &accesses[task.accesses.start as usize..task.accesses.end as usize];
        let own_scalars = &scalars[task.scalars.start as usize..task.scalars.end as usize];
        let uses;
        (uses, later_uses) =
            later_uses.split_at(later_uses.partition_point(|it| it.task == number));
        let (first_access, first_scalar) =
            (graph.accesses.len() as u32, graph.scalars.len() as u32);
        let call = if let Operation::Call(call) = task.operation {
            Some(&calls[call as usize])
        } else {
            None
        };
        // These are the scalars that stay, at the end, and their parameters.
        let (mut kept_scalars, mut kept_uses) = (own_scalars, uses);
        if let Some((body, kernel)) = call.and_then(looping_body) {
            let (inner, pointers) =
                (&body.tasks[0], kernel.recipe().map_or(0, |it| it.pointer_count));
            // The loop's own accesses declare all that these reach.
            let pointers = body.accesses_of(inner)[..pointers - 2].iter().map(|it| {
                Access::of_range(
                    buffers[&body.buffers[it.buffer as usize].id],
                    Mode::READ,
                    it.start..it.start,
                )
            });
            let (own, of_body) = own_accesses.split_at(2);
            graph
                .accesses
                .extend(own.iter().copied().chain(pointers).chain(of_body.iter().copied()));
            let of_params;
            (kept_uses, of_params) = uses.split_at(uses.len() - body.params.len());
            graph.param_uses.extend(body.param_uses.iter().map(|it| ParamUse {
                offset: first_scalar + it.offset,
                task: number,
                param: of_params[it.param as usize].param,
                ..*it
            }));
            graph.scalars.extend(body.scalars_of(inner));
            kept_scalars = &own_scalars[..size_of::<u32>()];
            let known = graph.kernels.iter().position(|it| it.id() == kernel.id());
            task.operation = Operation::Kernel(known.unwrap_or(graph.kernels.len()) as u32);
            graph.kernels.extend(known.is_none().then(|| kernel.clone()));
            task.geometry = inner.geometry;
            loops.push((number as usize, body.clone()));
        } else {
            graph.accesses.extend(own_accesses);
            if let Some(call) = call {
                task.operation = Operation::Call(graph.calls.len() as u32);
                graph.calls.push(call.clone());
            }
        }
        let start = graph.scalars.len() as u32;
        graph.param_uses.extend(
            kept_uses
                .iter()
                .map(|it| ParamUse { offset: it.offset - task.scalars.start + start, ..*it }),
        );
        graph.scalars.extend(kept_scalars);
        let (accesses, scalars) =
            (first_access..graph.accesses.len() as u32, first_scalar..graph.scalars.len() as u32);
        graph.tasks.push(Task { accesses, scalars, ..task });
    }
    loops
}
