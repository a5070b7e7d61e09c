//! A plan as text.

use std::fmt;

use super::Start;
use super::launches::{Form, Fused};
use super::schedule::Action;
use super::{LaneKind, Plan};

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let schedule = &self.schedule;
        let mut signallers = vec![Action::Barrier; schedule.events.len()];

        writeln!(f, "{}", self.counts())?;
        for (number, batch) in schedule.batches.iter().enumerate() {
            let is_hosts = |task: u32| {
                self.target.lane_for(&self.graph, &self.graph.tasks[task as usize])
                    == LaneKind::Host
            };
            let place = match schedule.lanes[schedule.lane_of(batch)] {
                LaneKind::Copy => ", on a copy lane",
                _ if schedule.tasks_of(batch).any(is_hosts) => ", by the host",
                _ => "",
            };
            writeln!(f, "batch {number}{place}")?;
            if let Some(fused) = &batch.fused {
                self.write_launches(f, fused)?;
                writeln!(f, "  or, where each task is timed")?;
            }
            for step in schedule.steps_of(batch) {
                let lane = step.lane;
                for event in schedule.waits_of(step) {
                    write!(f, "  lane {lane}: wait e{}", event.0)?;
                    if let (Action::Task(earlier), Action::Task(later)) =
                        (signallers[event.index()], step.action)
                        && let Some(dependency) =
                            self.graph.recorded_dependency(earlier as usize, later as usize)
                    {
                        write!(f, " ({dependency})")?;
                    }
                    writeln!(f)?;
                }
                match step.action {
                    Action::Task(task) => write!(f, "  lane {lane}: {}", self.label(task))?,
                    Action::Barrier => write!(f, "  lane {lane}: barrier")?,
                }
                if step.start != Start::Ordinary {
                    write!(f, ", launched early (PDL)")?;
                }
                if let Some(event) = step.signal {
                    signallers[event.index()] = step.action;
                    write!(f, ", signal e{}", event.0)?;
                }
                writeln!(f)?;
            }
            if let Some(event) = batch.completion {
                writeln!(f, "  signal e{} to the host", event.0)?;
            }
        }
        let mut variants = self.graph.kernels.iter().filter_map(|kernel| kernel.specialisation());
        variants.try_for_each(|variant| writeln!(f, "{variant}"))?;
        let tilings = self.graph.kernels.iter().filter_map(|it| {
            Some(format!("`{}` {}", it.name().escape_debug(), it.recipe()?.tiling.as_ref()?))
        });
        std::collections::BTreeSet::from_iter(tilings)
            .iter()
            .try_for_each(|it| writeln!(f, "{it}"))?;
        self.graph.obstacles.iter().flat_map(|it| &**it).try_for_each(|it| writeln!(f, "{it}"))?;
        self.refusals.iter().try_for_each(|refusal| writeln!(f, "{refusal}"))?;
        for ((task, _), body) in self.graph.controls().zip(&self.bodies) {
            writeln!(f, "the body of #{}", self.graph.members(task as usize)[0])?;
            body.to_string().lines().try_for_each(|line| writeln!(f, "  {line}"))?;
        }
        Ok(())
    }
}

impl Plan {
    /// Gives a text such as `#3 dot`, or `#0-#2, #4 fused as a+b+c+d`.
    fn label(&self, task: u32) -> String {
        let (mut members, name) = (
            self.graph.members(task as usize),
            self.graph.plain_name_of(&self.graph.tasks[task as usize]),
        );
        members.sort_unstable();
        let numbers = members.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
            [first, .., last] => format!("#{first}-#{last}"),
            _ => format!("#{}", run[0]),
        });
        let verb = if members.len() > 1 || self.graph.inlined_body(task as usize).is_some() {
            "fused as "
        } else {
            ""
        };
        format!("{} {verb}{}", Vec::from_iter(numbers).join(", "), name.path.escape_debug())
    }

    fn write_launches(&self, f: &mut fmt::Formatter<'_>, fused: &Fused) -> fmt::Result {
        for (number, launch) in (0..).zip(&fused.launches) {
            let form = fused.form_of(launch);
            write!(f, "  launch {number}: ")?;
            match form {
                None if launch.assignments.is_empty() => write!(f, "barrier")?,
                None => write!(f, "alone")?,
                Some(Form::Horizontal) => write!(f, "horizontal fusion")?,
                Some(Form::Persistent(workers)) => write!(f, "a persistent kernel on {workers}")?,
            }
            for (index, parent) in fused.order.parents(number).iter().enumerate() {
                write!(f, "{}{parent}", if index == 0 { ", after " } else { " and " })?;
            }
            writeln!(
                f,
                "{}",
                if launch.start == Start::Ordinary { "" } else { ", launched early (PDL)" }
            )?;
            for assignment in fused.assignments_of(launch) {
                write!(f, "    ")?;
                if let Some(Form::Persistent(_)) = form {
                    write!(f, "stage {}: ", assignment.stage)?;
                }
                writeln!(f, "{}", self.label(assignment.task))?;
            }
        }
        Ok(())
    }
}
