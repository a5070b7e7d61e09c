//! Threads that stay together along a chain of tasks.
//!
//! The thread that runs a lane leads, and has seat 0. Each other seat may have a helper, which spins for a
//! moment after a job and then goes back to the pool. A seat gets the same pieces of every job, so their data stays
//! in one core's cache. Whoever is free takes the pieces that are left, so nobody waits for a helper that is
//! absent or has no core, unless it is in the middle of a piece.

use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;
use parking_lot::{Condvar, Mutex};

/// A thread that has waited so long offers its core to others between its looks.
const SPIN: Duration = Duration::from_micros(10);
/// It then gives up. This outlasts a chain's small tasks, and the step from one run to the next.
const PATIENCE: Duration = Duration::from_micros(200);
/// A thread wakes no more helpers than this, which wake the others.
const RECRUITS: usize = 2;

/// Counts the lanes and helpers that have or await a thread of the pool. Lanes come first.
pub(super) struct Demand {
    pub threads: usize,
    count: CachePadded<AtomicUsize>,
}

impl Demand {
    pub fn new(threads: usize) -> Self {
        Self { threads, count: <_>::default() }
    }

    pub fn add(&self) {
        self.count.fetch_add(1, Relaxed);
    }

    pub fn remove(&self) {
        self.count.fetch_sub(1, Relaxed);
    }

    fn add_if_spare(&self) -> bool {
        self.count.try_update(Relaxed, Relaxed, |it| (it < self.threads).then(|| it + 1)).is_ok()
    }

    fn remove_if_short(&self) -> bool {
        self.count.try_update(Relaxed, Relaxed, |it| (it > self.threads).then(|| it - 1)).is_ok()
    }
}

pub(super) struct Team(Arc<Shared>);

struct Shared {
    demand: Arc<Demand>,
    seats: Box<[CachePadded<Seat>]>,
    /// It is valid from the claim of a piece until that is counted as finished.
    job: CachePadded<AtomicPtr<Job<'static>>>,
    unfinished: CachePadded<AtomicUsize>,
    sleep: CachePadded<(Mutex<()>, Condvar)>,
}

#[derive(Default)]
struct Seat {
    unclaimed: AtomicUsize,
    is_taken: AtomicBool,
}

pub(super) struct Job<'a> {
    pub seats: usize,
    pub pieces_per_seat: usize,
    /// It is worth the helpers' while to look for the pieces of other seats.
    pub is_long: bool,
    /// It takes the number of a piece, and must not unwind.
    pub run: &'a (dyn Fn(usize) + Sync),
}

impl Team {
    pub fn new(demand: Arc<Demand>) -> Self {
        let seats = (0..demand.threads).map(|_| <_>::default()).collect();
        let (job, unfinished, sleep) = <_>::default();
        Self(Arc::new(Shared { demand, seats, job, unfinished, sleep }))
    }

    pub fn seats(&self) -> usize {
        self.0.seats.len()
    }

    /// Returns whether a job would find a helper without waking one.
    pub fn is_awake(&self) -> bool {
        self.0.seats.get(1).is_some_and(|seat| seat.is_taken.load(Relaxed))
    }

    /// Runs each piece once, and returns how long one thread would have taken, as far as this one can tell.
    /// It must be a thread of the pool.
    pub fn run(&mut self, job: &Job<'_>) -> Option<Duration> {
        let (shared, pieces) = (&self.0, job.seats * job.pieces_per_seat);
        shared.job.store(std::ptr::from_ref(job).cast_mut().cast(), Relaxed);
        shared.unfinished.store(pieces, Relaxed);
        for seat in &shared.seats[..job.seats] {
            seat.unclaimed.store(job.pieces_per_seat, Release);
        }
        shared.recruit(job.seats);
        let started = Instant::now();
        let own = shared.work(0, 1);
        let time = started.elapsed().checked_div(own as u32).map(|it| it * pieces as u32);
        let is_finished = || shared.unfinished.load(Acquire) == 0;
        if !is_finished() {
            shared.work(0, job.seats);
        }
        if !spin_until(is_finished) {
            shared.sleep.1.wait_while(&mut shared.sleep.0.lock(), |()| !is_finished());
        }
        time
    }
}

impl Shared {
    fn recruit(self: &Arc<Self>, seats: usize) {
        let vacant = (1..seats).filter(|&seat| !self.seats[seat].is_taken.load(Relaxed));
        for seat in vacant.take(RECRUITS) {
            if !self.demand.add_if_spare() {
                return;
            }
            if self.seats[seat].is_taken.swap(true, Relaxed) {
                self.demand.remove();
            } else {
                let shared = self.clone();
                rayon::spawn(move || shared.help(seat, seats));
            }
        }
    }

    fn help(self: Arc<Self>, seat: usize, seats: usize) {
        self.recruit(seats);
        self.work(seat, seats);
        let (own, mut is_dismissed) = (&self.seats[seat], false);
        while spin_until(|| {
            is_dismissed = self.demand.remove_if_short();
            is_dismissed || own.unclaimed.load(Relaxed) > 0
        }) && !is_dismissed
        {
            self.work(seat, 1);
        }
        own.is_taken.store(false, Relaxed);
        if !is_dismissed {
            self.demand.remove();
        }
    }

    /// Runs the unclaimed pieces of so many `seats` from `first` on, or of all in a long job. Returns their number.
    fn work(&self, first: usize, mut seats: usize) -> usize {
        let (mut done, mut visited) = (0, 0);
        while visited < seats {
            let seat = (first + visited) % seats.max(first + 1);
            let claim =
                self.seats[seat].unclaimed.try_update(Acquire, Relaxed, |it| it.checked_sub(1));
            let Ok(left) = claim else {
                visited += 1;
                continue;
            };
            // SAFETY: the leader stored the job before it offered the piece, and stays in `run` until
            // the piece is counted below.
            let job = unsafe { &*self.job.load(Relaxed) };
            (job.run)((seat + 1) * job.pieces_per_seat - left);
            done += 1;
            if job.is_long {
                seats = seats.max(job.seats);
            }
        }
        if done > 0 && self.unfinished.fetch_sub(done, AcqRel) == done && first != 0 {
            drop(self.sleep.0.lock());
            self.sleep.1.notify_one();
        }
        done
    }
}

/// Returns false if it runs out of patience.
fn spin_until(mut is_ready: impl FnMut() -> bool) -> bool {
    const LOOKS_PER_CLOCK: usize = 16;
    let mut started = None;
    loop {
        for _ in 0..LOOKS_PER_CLOCK {
            if is_ready() {
                return true;
            }
            std::hint::spin_loop();
        }
        match started.get_or_insert_with(Instant::now).elapsed() {
            waited if waited > PATIENCE => return false,
            waited if waited > SPIN => std::thread::yield_now(),
            _ => {}
        }
    }
}
