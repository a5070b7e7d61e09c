//! The way back from a graph whose kernels are fused to the tasks that the user has recorded.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{Dependency, Graph, Task};
use crate::error::TaskName;
use crate::graph::Call;

#[derive(Clone)]
pub(crate) struct Origin {
    pub recorded: Arc<Graph>,
    /// Each task stands for these recorded ones, in their order.
    pub members: Arc<[SmallVec<[u32; 2]>]>,
    /// These tasks are loops that have become kernels, in order. Each comes with its fused body, which has one task.
    pub loops: Vec<(usize, Arc<Graph>)>,
}

impl Graph {
    /// The graph as it was before its kernels were fused.
    pub(crate) fn recorded(&self) -> &Self {
        self.origin.as_ref().map_or(self, |it| &it.recorded)
    }

    /// The numbers of the recorded tasks that a task stands for.
    pub(crate) fn members(&self, task: usize) -> SmallVec<[u32; 2]> {
        self.origin.as_ref().map_or([task as u32][..].into(), |it| it.members[task].clone())
    }

    /// The task that stands for a recorded one.
    pub(crate) fn task_for(&self, recorded: usize) -> Option<usize> {
        match &self.origin {
            Some(it) => it.members.iter().position(|it| it.contains(&(recorded as u32))),
            None => (recorded < self.len()).then_some(recorded),
        }
    }

    /// Works like [`Self::dependency`], and gives the numbers of recorded tasks.
    pub(crate) fn recorded_dependency(&self, earlier: usize, later: usize) -> Option<Dependency> {
        self.dependency(earlier, later)?;
        let (firsts, seconds) = (self.members(earlier), self.members(later));
        let mut pairs = seconds.iter().flat_map(|&b| firsts.iter().rev().map(move |&a| (a, b)));
        pairs
            .find_map(|(a, b)| self.recorded().dependency(a as usize, b as usize).filter(|_| a < b))
    }

    /// `task` must be one of this graph's own, and not a copy of it.
    pub(crate) fn number_of(&self, task: &Task) -> Option<usize> {
        self.tasks.iter().position(|it| std::ptr::eq(it, task))
    }

    /// The body of a loop that has become this task's kernel.
    pub(crate) fn inlined_body(&self, task: usize) -> Option<&Self> {
        let loops = &self.origin.as_ref()?.loops;
        Some(&loops[loops.binary_search_by_key(&task, |it| it.0).ok()?].1)
    }

    /// The body of a loop or a branch, also if that has become a kernel.
    pub(crate) fn body_of(&self, task: usize) -> Option<&Self> {
        let control = self.call_of(&self.tasks[task]).and_then(Call::control);
        control.map(|it| &*it.body).or_else(|| self.inlined_body(task))
    }

    /// Names the recorded task that is the `member`th of those which `task` runs.
    pub(crate) fn name_of_member(&self, task: &Task, member: usize) -> Option<TaskName> {
        let Some(Origin { recorded, members, .. }) = &self.origin else {
            let number = self.number_of(task);
            let mut parts = self.fused_parts.iter().filter_map(|(first, part)| {
                Some((part, part.tasks.get(number?.checked_sub(*first)?)?))
            });
            return parts.next().map_or(Some(self.name_of(task)), |(part, task)| {
                part.name_of_member(task, member)
            });
        };
        let number = self.number_of(task)?;
        match self.inlined_body(number) {
            Some(body) => body.name_of_member(&body.tasks[0], member),
            None => Some(recorded.name_of(&recorded.tasks[*members[number].get(member)? as usize])),
        }
    }
}
