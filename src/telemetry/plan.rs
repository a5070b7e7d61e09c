//! Describes plans: their tasks, arguments, barriers and edges.

use tracing::{Level, debug, trace};

use super::fusion::{self, Membership};
use super::{is_heard, value};
use crate::backend::Info;
use crate::graph::{
    Access, Call, Control, ControlKind, Dag, Graph, Mode, Node, Operation, Parameter, ScalarBytes,
    Task, Value, describe_part,
};
use crate::plan::{Action, LaneKind, Plan, Start, Step};

const TARGET: &str = "kernweave::plan";

/// Whose plan it is.
#[derive(Clone, Copy, Default)]
pub(crate) struct Setting<'a> {
    pub device: Option<(u64, &'a Info)>,
    pub executable: Option<u64>,
    pub stretch: Option<Stretch<'a>>,
}

/// A queue's plan is for a stretch of its tasks.
#[derive(Clone, Copy)]
pub(crate) struct Stretch<'a> {
    pub queue: u64,
    pub first_task: u64,
    pub after_barrier: Option<&'static str>,
    /// This maps each planned lane to the queue's lane.
    pub lanes: &'a [usize],
}

/// `params` are the values of the graph's parameters. Returns whether anyone took note.
#[inline]
pub(crate) fn describe(plan: &Plan, params: &[ScalarBytes], setting: Setting<'_>) -> bool {
    let (Setting { device, executable, stretch }, counts) = (setting, &plan.counts);
    let is_heard = is_heard!(
        name: "planned", target: TARGET, Level::DEBUG,
        plan = plan.id,
        executable,
        queue = stretch.map(|stretch| stretch.queue),
        first_task = stretch.map(|stretch| stretch.first_task),
        after_barrier = stretch.and_then(|stretch| stretch.after_barrier),
        tasks = counts.tasks,
        edges = counts.needed_edges,
        lanes = counts.lanes,
        batches = counts.batches,
        barriers = counts.barriers,
        waits = counts.waits,
        early_launches = counts.early_launches,
        fusion = tracing::field::display(plan.fusion()),
        launches = counts.launches,
        fused_tasks = counts.fused_tasks,
        device_id = device.map(|(id, _)| id),
        device = device.map(|(_, info)| &*info.name),
        hardware = device.map(|(_, info)| &*info.hardware),
        "planned"
    );
    if is_heard {
        fusion::describe_refusals(plan);
        if wants_details(plan) {
            Details { plan, params, lanes: stretch.map(|stretch| stretch.lanes) }.of_all();
        }
    }
    is_heard
}

/// Later runs of an executable's plan have new arguments in `tasks`.
#[inline]
pub(crate) fn describe_patch(plan: &Plan, params: &[ScalarBytes], tasks: &[u32]) {
    if !tasks.is_empty() {
        debug!(name: "patched", target: TARGET, plan = plan.id, tasks = tasks.len(), "patched");
        if wants_details(plan) {
            let details = Details { plan, params, lanes: None };
            let places = details.places();
            tasks.iter().for_each(|&task| details.of_task(task, places[task as usize]));
        }
    }
}

#[inline]
fn wants_details(plan: &Plan) -> bool {
    is_heard!(name: "describing", target: TARGET, Level::TRACE, plan = plan.id, "its tasks follow")
}

struct Details<'a> {
    plan: &'a Plan,
    params: &'a [ScalarBytes],
    lanes: Option<&'a [usize]>,
}

#[derive(Clone, Copy, Default)]
struct Place {
    batch: usize,
    step: usize,
    /// Only a task in a fused batch has one.
    membership: Option<Membership>,
}

impl Details<'_> {
    fn steps(&self) -> impl Iterator<Item = (Place, &Step)> {
        let schedule = &*self.plan.schedule;
        schedule.batches.iter().enumerate().flat_map(move |(batch, steps)| {
            let place = move |step| Place { batch, step, membership: None };
            steps.steps.clone().map(move |step| (place(step), &schedule.steps[step]))
        })
    }

    /// Returns the place of each task.
    fn places(&self) -> Vec<Place> {
        let mut places = vec![Place::default(); self.plan.graph.len()];
        for (place, step) in self.steps() {
            if let Action::Task(task) = step.action {
                places[task as usize] = place;
            }
        }
        for (task, membership) in fusion::memberships(&self.plan.schedule) {
            places[task as usize].membership = Some(membership);
        }
        places
    }

    fn lane(&self, place: Place) -> usize {
        let planned = self.plan.schedule.steps[place.step].lane as usize;
        self.lanes.map_or(planned, |lanes| lanes[planned])
    }

    #[cold]
    fn of_all(&self) {
        let (plan, places) = (self.plan.id, self.places());
        for (scope, record) in (1u32..).zip(&self.plan.graph.scopes) {
            let (parent, name) = (record.parent, record.name);
            trace!(name: "scope", target: TARGET, plan, scope, parent, name, "scope");
        }
        fusion::describe_groups(self.plan);
        (0..).zip(&places).for_each(|(task, &place)| self.of_task(task, place));
        for (place, _) in self.steps().filter(|(_, step)| step.action == Action::Barrier) {
            let (lane, Place { batch, step, .. }) = (self.lane(place), place);
            trace!(name: "barrier", target: TARGET, plan, lane, batch, step, "barrier");
        }
        self.plan.with_needed_edges(|dag| self.of_edges(dag, &places));
    }

    #[cold]
    fn of_task(&self, number: u32, place: Place) {
        let Plan { graph, schedule, target, id: plan, .. } = self.plan;
        let (task, step) = (&graph.tasks[number as usize], &schedule.steps[place.step]);
        let (kind, launch) = match task.operation {
            Operation::Kernel(_) if task.label == 0 => ("kernel", value::launch(task.geometry)),
            Operation::Kernel(_) => {
                let kernel = graph.own_name(task.operation, 0);
                ("kernel", format!("{kernel}, on {}", value::launch(task.geometry)))
            }
            Operation::Copy => ("copy", String::new()),
            Operation::Fill => ("fill", String::new()),
            Operation::Call(call) => match &graph.calls[call as usize] {
                Call::Host(_) => ("host", String::new()),
                Call::Library(task) if task.is_between_batches() => {
                    ("library", "between batches".to_owned())
                }
                Call::Library(_) => ("library", "captured".to_owned()),
                Call::Control(Control { kind, body }) => {
                    let kind = if *kind == ControlKind::Repeat { "loop" } else { "branch" };
                    (kind, format!("a body of {} tasks", body.len()))
                }
            },
        };
        trace!(
            name: "task", target: TARGET,
            plan,
            task = number,
            name = graph.own_name(task.operation, task.label),
            kind,
            launch,
            file = task.location.file(),
            line = task.location.line(),
            scope = task.scope,
            lane = self.lane(place),
            copy_lane = schedule.lanes[step.lane as usize] == LaneKind::Copy,
            batch = place.batch,
            step = place.step,
            group = place.membership.and_then(|it| it.group),
            stage = place.membership.and_then(|it| it.stage),
            early = place.membership.map_or(step.start != Start::Ordinary, |it| it.is_early),
            cost_us = (f64::from(target.cost(graph, task)) * 1e3).round() / 1e3,
            "task"
        );
        self.of_arguments(number, task);
    }

    fn of_arguments(&self, number: u32, task: &Task) {
        let (plan, graph) = (self.plan.id, &*self.plan.graph);
        let scalar = |parameter: &str, value: &str| {
            trace!(name: "argument", target: TARGET, plan, task = number, parameter, value, "argument");
        };
        let buffer = |parameter: &str, access: &Access| {
            let Some(storage) = graph.buffers.get(access.buffer as usize) else {
                return scalar(parameter, "None");
            };
            let size = storage.description.element_size;
            trace!(
                name: "argument", target: TARGET,
                plan,
                task = number,
                parameter,
                mode = match access.mode {
                    Mode::READ => "read",
                    Mode::WRITE => "write",
                    _ => "read-write",
                },
                buffer = storage.name().brief(),
                start = access.start / size,
                end = access.end / size,
                part = describe_part(&access.region().coordinates(size)),
                pitch = access.is_view().then(|| access.pitches.row as usize / size),
                plane_rows = Some(access.pitches.plane).filter(|&rows| rows > 0),
                buffer_id = storage.id,
                "argument"
            );
        };
        let accesses = graph.accesses_of(task);
        match task.operation {
            Operation::Copy => ["from", "to"]
                .into_iter()
                .zip(accesses)
                .for_each(|(side, access)| buffer(side, access)),
            Operation::Call(_) => {
                let named = accesses.iter().enumerate();
                named.for_each(|(index, access)| buffer(&graph.argument_name(task, index), access));
            }
            Operation::Fill => {
                buffer("to", &accesses[0]);
                scalar("value", &value::scalar(None, graph.scalars_of(task)));
            }
            Operation::Kernel(kernel) => {
                let mut arguments = graph.arguments(task, kernel, self.params);
                for (Parameter { name, type_id, .. }, argument) in &mut arguments {
                    match argument {
                        Value::Scalar(bytes) => scalar(name, &value::scalar(Some(*type_id), bytes)),
                        Value::Buffer(access) | Value::View(access, _) => buffer(name, access),
                        Value::Table(slices) => {
                            slices.iter().enumerate().for_each(|(index, access)| {
                                buffer(&format!("{name}[{index}]"), access)
                            })
                        }
                    }
                }
                let further = arguments.next_unclaimed_access()..task.accesses.end as usize;
                graph.accesses[further].iter().for_each(|access| buffer("(further)", access));
            }
        }
    }

    fn of_edges(&self, dag: &Dag, places: &[Place]) {
        let graph: &Graph = &self.plan.graph;
        let task_at = |node| match dag.node(node) {
            Node::Task(task) => Some(task as usize),
            Node::Join => None,
        };
        for node in 0..dag.node_count() as u32 {
            for &parent in dag.parents(node) {
                let (from, to) = (task_at(parent), task_at(node));
                let reason = from.zip(to).and_then(|(from, to)| graph.dependency(from, to));
                let reason = reason.as_ref();
                let sharers = || from.zip(to).and_then(|(from, to)| graph.shared_memory(from, to));
                let hazard = reason.map(|reason| reason.hazard.to_string());
                let hazard = hazard.or_else(|| sharers().map(|_| "memory-reuse".to_owned()));
                trace!(
                    name: "edge", target: TARGET,
                    plan = self.plan.id,
                    from,
                    from_join = from.is_none().then_some(parent),
                    to,
                    to_join = to.is_none().then_some(node),
                    hazard,
                    buffer = reason.map(|reason| reason.buffer.brief()),
                    start = reason.map(|reason| reason.range.start),
                    end = reason.map(|reason| reason.range.end),
                    part = reason.and_then(|reason| describe_part(&reason.part)),
                    crosses_lanes = from.zip(to).map(|(a, b)| self.lane(places[a]) != self.lane(places[b])),
                    "edge"
                );
            }
        }
    }
}
