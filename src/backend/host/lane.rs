//! A queue of lists that borrows a thread only while it has something to run.
//!
//! A lane that must wait gives its thread back, so any number of lanes share the pool without
//! deadlock.

use std::collections::VecDeque;
use std::iter::once;
use std::sync::Arc;

use rayon::ThreadPool;
use smallvec::SmallVec;

use super::chain::{MAX_TASKS, Runner};
use super::event::Event;
use super::team::Demand;
use crate::backend::{Command, Handle, Work};
use crate::sync::{Condvar, Mutex, spawn_on};

/// What the lanes of a device share.
pub(super) struct Pool {
    threads: ThreadPool,
    demand: Arc<Demand>,
    /// The last to be put back is taken first, since its team may still be awake.
    runners: parking_lot::Mutex<Vec<Runner>>,
}

impl Pool {
    pub fn new(threads: ThreadPool) -> Self {
        let demand = Arc::new(Demand::new(threads.current_num_threads()));
        Self { threads, demand, runners: <_>::default() }
    }

    /// # Safety
    ///
    /// The caller must keep the contract of [`Runner::run`].
    unsafe fn run(&self, work: &Work, tasks: &[u32]) {
        let spare = self.runners.lock().pop();
        let mut runner = spare.unwrap_or_else(|| Runner::new(self.demand.clone()));
        // SAFETY: the caller gives the same promise.
        unsafe { runner.run(work, tasks) };
        self.runners.lock().push(runner);
    }
}

#[derive(Clone)]
pub(super) struct Lane(Arc<Shared>);

struct Shared {
    pool: Arc<Pool>,
    state: Mutex<State>,
    went_idle: Condvar,
}

#[derive(Default)]
struct State {
    lists: VecDeque<List>,
    /// Running, about to run, or parked on an event.
    active: bool,
}

struct List {
    commands: std::vec::IntoIter<Command>,
    work: Arc<Work>,
}

impl Lane {
    pub fn new(pool: Arc<Pool>) -> Self {
        Self(Arc::new(Shared { pool, state: Mutex::default(), went_idle: Condvar::default() }))
    }

    /// # Safety
    ///
    /// The caller must keep the contract of `Backend::submit`.
    pub unsafe fn push(&self, commands: Vec<Command>, work: Arc<Work>) {
        let mut state = self.0.state.lock();
        state.lists.push_back(List { commands: commands.into_iter(), work });
        if !std::mem::replace(&mut state.active, true) {
            drop(state);
            self.clone().resume();
        }
    }

    pub fn resume(self) {
        let pool = self.0.pool.clone();
        pool.demand.add();
        spawn_on(&pool.threads, move || {
            self.run();
            self.0.pool.demand.remove();
        });
    }

    pub fn drain(&self) {
        self.0.went_idle.wait_while(&mut self.0.state.lock(), |state| state.active);
    }

    fn run(&self) {
        while let Some(list) = self.next_list() {
            if let Some(event) = self.run_until_blocked(list)
                && event.get::<Event>().park(self)
            {
                return;
            }
        }
    }

    fn next_list(&self) -> Option<List> {
        let mut state = self.0.state.lock();
        let list = state.lists.pop_front();
        if list.is_none() {
            state.active = false;
            self.0.went_idle.notify_all();
        }
        list
    }

    /// Stops at an event that is not signalled, puts the rest of the list back and returns the event.
    fn run_until_blocked(&self, mut list: List) -> Option<Handle> {
        while let Some(command) = list.commands.next() {
            match command {
                Command::Wait(event) if !event.get::<Event>().is_signalled() => {
                    self.0.state.lock().lists.push_front(list);
                    return Some(event);
                }
                Command::Task(first) => {
                    let following = list.commands.as_slice().iter().map_while(|it| match it {
                        &Command::Task(task) => Some(task),
                        _ => None,
                    });
                    let tasks = SmallVec::<[_; 16]>::from_iter(
                        once(first).chain(following).take(MAX_TASKS),
                    );
                    list.commands.by_ref().take(tasks.len() - 1).for_each(drop);
                    // SAFETY: `push` was promised that the list's waits, now passed, order these tasks
                    // after all work that they conflict with.
                    unsafe { self.0.pool.run(&list.work, &tasks) };
                }
                Command::Timed(task, [start, end]) => {
                    start.get::<Event>().stamp();
                    // SAFETY: as for any other task.
                    unsafe { self.0.pool.run(&list.work, &[task]) };
                    end.get::<Event>().stamp();
                }
                Command::Reset(event) => event.get::<Event>().reset(),
                Command::Signal(event) => event.get::<Event>().signal(),
                Command::Complete(event) => {
                    list.work.outcome.inherit(&list.work.upstream);
                    // Whoever sees the signal may count on the memory being released.
                    drop(list);
                    event.get::<Event>().signal();
                    return None;
                }
                Command::Wait(_)
                | Command::Barrier
                | Command::Store(..)
                | Command::Recorded(_)
                | Command::Fused(..)
                | Command::TimedGraph(..) => {}
            }
        }
        None
    }
}
