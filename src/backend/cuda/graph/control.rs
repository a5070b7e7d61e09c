//! A loop or a branch as a conditional node, with the kernel that sets its condition.

use std::ptr;

use super::nodes::Nodes;
use super::site::{Node, Site};
use crate::backend::Program;
use crate::backend::cuda::builtin::Builtin;
use crate::backend::cuda::driver::{Raw, call};
use crate::backend::cuda::launch::kernel_call;
use crate::backend::cuda::sys;
use crate::error::Result;
use crate::graph::{Control, ControlKind, Geometry};
use crate::plan::Start;
use crate::ptx::fusion::table::Iterations;

const ONE_THREAD: Geometry = Geometry { grid: [1; 3], block: [1; 3], shared_bytes: 0 };

pub(crate) struct Conditional {
    condition: sys::CUgraphConditionalHandle,
    /// They decide before the first iteration, and in a loop after each.
    deciders: [Option<Node>; 2],
    body: Nodes,
}

impl Conditional {
    /// Returns the conditional and the node that ends it.
    pub fn add(
        site: Site<'_>,
        graph: sys::CUgraph,
        (task, control): (u32, &Control),
        parents: &[sys::CUgraphNode],
    ) -> Result<(Self, sys::CUgraphNode)> {
        let (current, body) = (site.current, site.program.body(task));
        let (context, mut condition) = (current.context.raw.0, 0);
        // SAFETY: the graph is alive, and the call writes only the handle.
        unsafe {
            call!(current, cuGraphConditionalHandleCreate(&mut condition, graph, context, 0, 0))
        }?;
        let add_decider = |graph, parents: &[sys::CUgraphNode], is_first| {
            // SAFETY: the parents are nodes of the graph, and the arguments are the kernel's.
            with_decider(site, task, condition, is_first, |kernel| unsafe {
                site.add_kernel(graph, kernel, Start::Ordinary, parents)
            })
        };
        let first = add_decider(graph, parents, true)?;

        let is_loop = control.kind == ControlKind::Repeat;
        let conditional = sys::CUDA_CONDITIONAL_NODE_PARAMS {
            handle: condition,
            r#type: if is_loop {
                sys::CU_GRAPH_COND_TYPE_WHILE
            } else {
                sys::CU_GRAPH_COND_TYPE_IF
            },
            size: 1,
            phGraph_out: ptr::null_mut(),
            ctx: context,
        };
        let r#type = sys::CU_GRAPH_NODE_TYPE_CONDITIONAL;
        let mut params = sys::CUgraphNodeParams { r#type, conditional, ..<_>::default() };
        let mut node = ptr::null_mut();
        // SAFETY: the parent is a node of the graph. The call leaves the one body that was asked for
        // behind `phGraph_out`, and the node owns it.
        let mut inner = Nodes::in_graph(unsafe {
            call!(current, cuGraphAddNode(&mut node, graph, &first, 1, &mut params))?;
            *params.conditional.phGraph_out
        });
        let ends =
            inner.add_schedule(Site { program: &body.program, ..site }, &body.schedule, None)?;
        if ends.is_empty() {
            inner.add_join(current, &[])?;
        }
        let later = is_loop.then(|| add_decider(inner.graph(), &ends, false)).transpose()?;
        Ok((
            Self { condition, deciders: [Some(first), later].map(|it| it.map(Raw)), body: inner },
            node,
        ))
    }

    pub fn patch(&mut self, site: Site<'_>, executable: sys::CUgraphExec, task: u32) -> Result<()> {
        for (node, is_first) in self.deciders.iter().flatten().zip([true, false]) {
            // SAFETY: the node is in the executable's template, and the arguments are the kernel's.
            with_decider(site, task, self.condition, is_first, |kernel| unsafe {
                site.set_kernel(executable, *node, kernel)
            })?;
        }
        let body = site.program.body(task);
        self.body.patch_tasks(Site { program: &body.program, ..site }, executable, &body.changed)
    }
}

/// Returns what decides about the iterations of the loop or branch that is `number`.
pub(crate) fn iterations_of(program: &Program, number: u32) -> Iterations {
    let Program { graph, bindings, .. } = program;
    let task = &graph.tasks[number as usize];
    let ([flag, report, ..], Some(control)) =
        (graph.accesses_of(task), graph.call_of(task).and_then(|call| call.control()))
    else {
        unreachable!("a loop has a flag and a report")
    };
    Iterations {
        flag: program.address(flag),
        report: program.address(report),
        failures: bindings.report.get().map_or(0, |report| report.address()),
        most: program.body(number).max_iterations,
        is_negated: control.kind.is_negated().into(),
    }
}

/// The pointers are valid for the call that receives them.
fn with_decider<T>(
    Site { translator, program, .. }: Site<'_>,
    number: u32,
    condition: sys::CUgraphConditionalHandle,
    is_first: bool,
    driver: impl FnOnce(&sys::CUDA_KERNEL_NODE_PARAMS) -> Result<T>,
) -> Result<T> {
    let Iterations { flag, report, failures, most, is_negated, .. } =
        iterations_of(program, number);
    let (wide, narrow) = ([condition, flag, report, failures], [most, is_first.into(), is_negated]);
    let wide = wide.iter().map(|value| ptr::from_ref(value).cast());
    let mut values: Vec<_> = wide.chain(narrow.iter().map(|it| ptr::from_ref(it).cast())).collect();
    driver(&kernel_call(translator.builtins.function(Builtin::Decide)?, ONE_THREAD, &mut values))
}
