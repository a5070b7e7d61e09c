//! Launches a run of kernels as one graph.
//!
//! Patching a graph's node costs the host a fifth of what a launch does. So a lane keeps linear graphs of
//! several lengths, which it patches to whatever kernels come.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use super::NativeGraph;
use super::site::{Node, Site};
use crate::backend::cuda::code::KernelCode;
use crate::backend::cuda::driver::Raw;
use crate::backend::cuda::fused::FusedLaunch;
use crate::backend::cuda::launch::Call;
use crate::backend::cuda::sys;
use crate::backend::{Command, Function, Program};
use crate::error::Result;
use crate::graph::Operation;
use crate::plan::Start;
use crate::plan::launches::{Form, Fused};

/// The lengths of linear graphs are the powers of two between these.
const SHORTEST: usize = 4;
const LONGEST: usize = 64;

/// These are keyed by length.
#[derive(Default)]
pub(crate) struct LinearGraphs(BTreeMap<usize, LinearGraph>);

struct LinearGraph {
    graph: NativeGraph,
    nodes: Vec<Node>,
    /// The graph names the functions that it was built with and those that it has now, so their
    /// modules must stay loaded after their programs are gone.
    code: [Code; 2],
}

#[derive(Default)]
struct Code {
    functions: Vec<Option<Function>>,
    fused: Option<Arc<Fused>>,
}

/// Returns how many of the first `commands` make a linear graph, if any do.
pub(crate) fn linear_length_at(program: &Program, commands: &[Command]) -> Option<usize> {
    // A patch cannot give a node a cluster, or make it cooperative.
    let is_plain_kernel = |command: &&Command| match command {
        Command::Task(task) => match program.graph.tasks[*task as usize].operation {
            Operation::Kernel(kernel) => {
                let code = program.function(kernel).code.get::<KernelCode>();
                !(code.needs_cluster || code.is_cooperative)
            }
            operation => matches!(operation, Operation::Fill),
        },
        Command::Fused(fused, launch) => fused
            .kernel_of(&fused.launches[*launch as usize])
            .is_some_and(|it| !matches!(it.form, Form::Persistent(workers) if workers.blocks > 1)),
        _ => false,
    };
    let count = commands.iter().take(LONGEST).take_while(is_plain_kernel).count();
    (count >= SHORTEST).then(|| 1 << count.ilog2())
}

impl LinearGraphs {
    /// A graph that runs just these commands, as many as [`linear_length_at`] gave.
    pub fn graph_of(&mut self, site: Site<'_>, commands: &[Command]) -> Result<&mut NativeGraph> {
        let linear = match self.0.entry(commands.len()) {
            Entry::Vacant(entry) => entry.insert(LinearGraph::build(site, commands)?),
            Entry::Occupied(mut entry) => match entry.get_mut().patch(site, commands) {
                Ok(()) => entry.into_mut(),
                Err(error) => {
                    entry.remove();
                    return Err(error);
                }
            },
        };
        Ok(&mut linear.graph)
    }
}

impl LinearGraph {
    fn build(site: Site<'_>, commands: &[Command]) -> Result<Self> {
        let mut nodes = Vec::<Node>::new();
        let graph = NativeGraph::instantiate(site.translator, site.program, |graph, site| {
            commands.iter().try_for_each(|command| {
                with_kernel(site, command, |kernel| {
                    let parent = nodes.last().map(|node| node.0);
                    let template = graph.template.graph();
                    // SAFETY: the parent is a node of the graph, and the arguments are the kernel's.
                    unsafe { site.add_kernel(template, kernel, Start::Ordinary, parent.as_slice()) }
                        .map(|node| nodes.push(Raw(node)))
                })
            })
        })?;
        let mut linear = Self { graph, nodes, code: Default::default() };
        linear.code[0].keep(site.program, commands);
        Ok(linear)
    }

    fn patch(&mut self, site: Site<'_>, commands: &[Command]) -> Result<()> {
        for (command, &node) in commands.iter().zip(&self.nodes) {
            // SAFETY: the node is in the graph's template, and the arguments are the kernel's.
            with_kernel(site, command, |kernel| unsafe {
                site.set_kernel(self.graph.executable.0, node, kernel)
            })?;
        }
        self.code[1].keep(site.program, commands);
        Ok(())
    }
}

impl Code {
    /// The fused launches of a list are all of one batch.
    fn keep(&mut self, program: &Program, commands: &[Command]) {
        program.bindings.functions[..].clone_into(&mut self.functions);
        self.fused = commands.iter().find_map(|command| match command {
            Command::Fused(fused, _) => Some(fused.clone()),
            _ => None,
        });
    }
}

fn with_kernel(
    Site { translator, program, .. }: Site<'_>,
    command: &Command,
    driver: impl FnOnce(&sys::CUDA_KERNEL_NODE_PARAMS) -> Result<()>,
) -> Result<()> {
    match command {
        Command::Fused(fused, launch) => {
            FusedLaunch::new(program, fused, *launch).translate(program, driver)
        }
        &Command::Task(task) => {
            translator.translate(program, task, Start::Ordinary, |call| match call {
                Call::Kernel(kernel) => driver(kernel),
                _ => unreachable!("a linear graph has only plain kernels"),
            })
        }
        _ => unreachable!("a linear graph has only kernels"),
    }
}
