//! Whether a kernel starts in the ordinary way, or by programmatic dependent launch (PDL).

/// When a kernel may be launched. An early one waits by itself before it touches memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Start {
    Ordinary,
    Early,
    /// It starts early, and lets the next kernel be launched as soon as it has started itself.
    EarlyAndRelease,
}

/// With no more than these for each thread, an SM holds all the threads that it can.
const FEW_REGISTERS: u32 = 32;

/// In a wider graph the launches of other branches hide the wait, and PDL at forks and joins measured slower.
const FEW_BRANCHES: usize = 4;

/// Returns whether a kernel with so many `parents` gains by PDL where work forks or joins.
pub(super) fn pays_at_forks(parents: usize, parallelism: f32) -> bool {
    (1..=FEW_BRANCHES).contains(&parents) && parallelism <= FEW_BRANCHES as f32
}

/// Code that supports PDL, because it waits for its predecessor by itself.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct CanWait {
    /// Each thread has this many.
    pub registers: u32,
}

impl CanWait {
    /// `share` is the part of the device's threads that the launch has. The bounds were measured on Hopper.
    pub(super) fn start(self, share: f32, parallelism: f32) -> Start {
        // A tiny kernel ends before the next could be launched, and releasing it only adds traffic.
        let releases = share >= 1.0 / 128.0 && self.leaves_room(share, parallelism);
        if releases { Start::EarlyAndRelease } else { Start::Early }
    }

    /// Released blocks hold their threads and registers while they wait, and crowd out the ones that work.
    pub(super) fn leaves_room(self, share: f32, parallelism: f32) -> bool {
        let weight = self.registers.max(FEW_REGISTERS) as f32 / FEW_REGISTERS as f32;
        share * weight * parallelism <= 0.5
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kernel_whose_registers_fill_the_device_releases_no_successor() {
        let start = |registers| CanWait { registers }.start(1.0 / 3.0, 1.0);
        assert_eq!(
            [16, 32, 54].map(start),
            [Start::EarlyAndRelease, Start::EarlyAndRelease, Start::Early]
        );
    }
}
