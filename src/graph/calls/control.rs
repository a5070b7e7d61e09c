//! Loops and branches on values that are on the device.

use std::panic::Location;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::call::{Call, Control, ControlKind};
use crate::error::Error;
use crate::graph::record::argument::Arguments;
use crate::graph::record::recorder::{self, Pass};
use crate::graph::{Arg, Graph, ScalarArg, Scope, Scratch, Slice, Work, fill, scratch};

/// How a loop went. Make a buffer of one, and give it to [`Repeat::report_to`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct LoopReport {
    iterations: u32,
    is_capped: u32,
}

/// What ended a loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LoopEnd {
    /// The flag was zero.
    Flag,
    /// The flag was still set after the last iteration that the cap allows.
    Cap,
}

impl LoopReport {
    pub(crate) fn new(iterations: u32, end: LoopEnd) -> Self {
        Self { iterations, is_capped: (end == LoopEnd::Cap).into() }
    }

    /// How many iterations of the body ran.
    pub fn turns(self) -> u32 {
        self.iterations
    }

    /// What ended the loop.
    pub fn ended_by(self) -> LoopEnd {
        if self.is_capped == 0 { LoopEnd::Flag } else { LoopEnd::Cap }
    }
}

/// Begins a loop of at most `most_turns` iterations, which may be a [`&Param`](crate::Param).
///
/// ```
/// use kernweave::prelude::*;
/// use kernweave::{LoopEnd, LoopReport};
///
/// #[kernel(block = 1)]
/// fn halve(_: Thread, x: &mut [f32], go_on: &mut [u32]) {
///     x[0] /= 2.0;
///     go_on[0] = (x[0] > 1.0) as u32;
/// }
///
/// let device = Device::host()?;
/// let (mut x, mut go_on) = (device.upload(&[1000.0])?, device.upload(&[1])?);
/// let mut report = device.zeros::<LoopReport>(1)?;
/// let mut exe = device.compile(|| {
///     repeat(100).report_to(&mut report).while_set(&mut go_on, |go_on| halve(&mut x, go_on).over(1));
/// })?;
/// exe.run()?;
/// let report = report.to_vec()?[0];
/// assert_eq!((report.turns(), report.ended_by()), (10, LoopEnd::Flag));
/// # Ok::<(), kernweave::Error>(())
/// ```
pub fn repeat<'a, C: ScalarArg<u32>>(most_turns: C) -> Repeat<'a, C> {
    Repeat { max_iterations: most_turns, report: None }
}

/// A loop that waits for its body. [`repeat`] makes one.
#[derive(Debug)]
#[must_use = "a loop is recorded only by `.each(body)` or `.while_set(flag, body)`"]
pub struct Repeat<'a, C> {
    max_iterations: C,
    report: Option<&'a mut Slice<LoopReport>>,
}

impl<'a, C: ScalarArg<u32>> Repeat<'a, C> {
    /// Has each run write how the loop went to `report`, which must have one element.
    pub fn report_to(self, report: &'a mut Slice<LoopReport>) -> Self {
        Self { report: Some(report), ..self }
    }

    /// Records a loop that runs all of its iterations. The rules for `body` are those of [`while_set`](Self::while_set).
    /// Its report says that it ended at its [`Cap`](LoopEnd::Cap).
    #[track_caller]
    pub fn each(self, mut body: impl FnMut()) {
        let mut always = scratch(1).named("loop flag");
        fill(&mut always, 1);
        self.while_set(&mut always, |_| body());
    }

    /// Records the loop. Before each iteration it reads `flag`, which must have one element, and it
    /// ends when that is zero. `body` gets the flag back, for a task to write.
    ///
    /// An iteration starts when the one before it has ended, and finds the body's own scratch zeroed.
    ///
    /// Every iteration runs the same tasks. So `body` is called twice, and if it launches anything
    /// differently the second time, the recording fails with [`Error::LoopBodyVaries`]. What the
    /// closures of its tasks capture is not compared: every iteration uses those of the first call.
    #[track_caller]
    pub fn while_set(self, flag: &mut Slice<u32>, mut body: impl FnMut(&mut Slice<u32>)) {
        let kind = ControlKind::Repeat;
        // The loop's task comes after its body, but has its cap from here on.
        if let Some(cell) = self.max_iterations.as_arg().param_cell() {
            recorder::note_param_use(cell);
        }
        let Some(iteration) = record_body(kind, Pass::First, || body(flag)) else { return };
        let mut variation = None;
        if !recorder::is_in_second_pass() {
            let Some(second) = record_body(kind, Pass::Second(&iteration), || body(flag)) else {
                return;
            };
            variation = iteration.first_difference(&second);
        }
        let mut own_report = None;
        let report = match self.report {
            Some(report) => report,
            None => own_report.insert(scratch(1).named("loop report")),
        };

        let refusal = match variation {
            Some(problem) => Some(Refusal::Varies(problem)),
            None => one_element("flag", flag.len()).or(one_element("report", report.len())),
        };
        record(
            kind,
            iteration,
            [Arg::read(flag), Arg::out(report), self.max_iterations.as_arg()],
            refusal,
        );
    }
}

/// Records a branch: the tasks of `body` run only if `flag`, which must have one element, is not
/// zero when the branch is reached.
#[track_caller]
pub fn when(flag: &Slice<u32>, body: impl FnOnce()) -> Branch {
    let mut report = branch_report();
    if let Some(body) = record_body(ControlKind::When, Pass::First, body) {
        let head = [Arg::read(flag), Arg::out(&mut report), Arg::scalar(&1u32)];
        record(ControlKind::When, body, head, one_element("flag", flag.len()));
    }
    Branch { report }
}

/// A branch that [`when`] has recorded.
#[derive(Debug)]
pub struct Branch {
    report: Scratch<u32>,
}

impl Branch {
    /// Records tasks that run only if the branch was not taken.
    #[track_caller]
    pub fn otherwise(self, body: impl FnOnce()) {
        let (iterations, mut report) = (&self.report[..1], branch_report());
        if let Some(body) = record_body(ControlKind::Otherwise, Pass::First, body) {
            let head = [Arg::read(iterations), Arg::out(&mut report), Arg::scalar(&1u32)];
            record(ControlKind::Otherwise, body, head, None);
        }
    }
}

#[track_caller]
fn branch_report() -> Scratch<u32> {
    scratch(size_of::<LoopReport>() / size_of::<u32>()).named("branch")
}

enum Refusal {
    Varies(String),
    Misfit(String),
}

fn one_element(what: &str, len: usize) -> Option<Refusal> {
    (len != 1).then(|| Refusal::Misfit(format!("the {what} must have one element, not {len}")))
}

/// Returns `None` if that has failed the enclosing recording.
fn record_body(kind: ControlKind, pass: Pass<'_>, body: impl FnOnce()) -> Option<Graph> {
    recorder::capture_body(pass, || {
        let _scope = Scope::enter(kind.name());
        body();
    })
}

/// `head` is the flag, the report and the cap.
#[track_caller]
fn record(kind: ControlKind, body: Graph, head: [Arg<'_>; 3], refusal: Option<Refusal>) {
    let body = Arc::new(body);
    let call = Call::Control(Control { kind, body: body.clone() });
    let push_all = |to: &mut Arguments<'_>| {
        head.into_iter().for_each(|argument| to.push(argument));
        to.check_overlap();
    };
    recorder::record(Work::Call(&call), Location::caller(), push_all, |recording| match refusal {
        Some(Refusal::Varies(problem)) => {
            recording.refuse(|task| Error::LoopBodyVaries { task, problem })
        }
        Some(Refusal::Misfit(problem)) => {
            recording.refuse(|task| Error::InvalidArguments { task, problem })
        }
        None => recording.push_body(&body),
    });
}
