//! V-cycles for Poisson's equation on a grid of cells. Each level's solution has a ring of ghost cells, and its
//! other arrays have none.

use kernweave::prelude::*;

use crate::by_hand::{Launches, float, read, write};
use crate::common::Result;
use crate::comparison::random_fractions;
use crate::program::{Program, State};

const CYCLES: usize = 4;
pub const COARSEST: usize = 4;
/// The coarsest grid is solved by so many pairs of sweeps.
pub const COARSEST_PAIRS: usize = 4;

/// Differences come first, since a sum of the neighbours would lose most of its digits.
#[helper]
fn laplacian(u: &View<f32>, i: usize, j: usize) -> f32 {
    let centre = u[[i, j]];
    (u[[i - 1, j]] - centre)
        + (u[[i + 1, j]] - centre)
        + (u[[i, j - 1]] - centre)
        + (u[[i, j + 1]] - centre)
}

/// Makes the solution zero on the walls, which lie between the ghost cells and their neighbours.
#[kernel]
fn set_ghosts(at: Thread, n: usize, u: &mut View<f32>) {
    let k = at.index() + 1;
    if k <= n {
        u[[0, k]] = -u[[1, k]];
        u[[n + 1, k]] = -u[[n, k]];
        u[[k, 0]] = -u[[k, 1]];
        u[[k, n + 1]] = -u[[k, n]];
    }
}

/// A sweep of Jacobi's method with a weight of 4/5. `area` is that of a cell.
#[kernel]
fn jacobi(at: Thread, area: f32, f: &View<f32>, u: &View<f32>, next: &mut View<f32>) {
    let (i, j) = (at.y() + 1, at.x() + 1);
    if i <= f.rows() && j <= f.columns() {
        next[[i, j]] = u[[i, j]] + 0.2 * (laplacian(u, i, j) - area * f[[i - 1, j - 1]]);
    }
}

#[kernel]
fn residual(at: Thread, area: f32, f: &View<f32>, u: &View<f32>, r: Out<View<f32>>) {
    let (i, j) = (at.y(), at.x());
    if i < r.rows() && j < r.columns() {
        r[[i, j]] = f[[i, j]] - laplacian(u, i + 1, j + 1) / area;
    }
}

#[kernel]
fn restrict(at: Thread, fine: &View<f32>, coarse: Out<View<f32>>) {
    let (i, j) = (at.y(), at.x());
    if i < coarse.rows() && j < coarse.columns() {
        let upper = fine[[2 * i, 2 * j]] + fine[[2 * i, 2 * j + 1]];
        let lower = fine[[2 * i + 1, 2 * j]] + fine[[2 * i + 1, 2 * j + 1]];
        coarse[[i, j]] = 0.25 * (upper + lower);
    }
}

/// Adds the plane through the three nearest coarse cells.
#[kernel]
fn prolong(at: Thread, n: usize, coarse: &View<f32>, fine: &mut View<f32>) {
    let (y, x) = (at.y(), at.x());
    if y < n && x < n {
        let (i, j) = (y / 2 + 1, x / 2 + 1);
        let near_i = if y % 2 == 0 { i - 1 } else { i + 1 };
        let near_j = if x % 2 == 0 { j - 1 } else { j + 1 };
        fine[[y + 1, x + 1]] +=
            0.5 * coarse[[i, j]] + 0.25 * (coarse[[near_i, j]] + coarse[[i, near_j]]);
    }
}

fn smooth_twice(area: f32, f: &View<f32>, u: &mut View<f32>, spare: &mut View<f32>) {
    let n = f.rows();
    jacobi(area, f, u, spare).over(f);
    set_ghosts(n, spare).over(n);
    jacobi(area, f, spare, u).over(f);
    set_ghosts(n, u).over(n);
}

fn cycle(area: f32, f: &View<f32>, u: &mut View<f32>) {
    let (n, half) = (f.rows(), f.rows() / 2);
    let mut spare = scratch_shaped(u.shape());
    if n <= COARSEST {
        return (0..COARSEST_PAIRS).for_each(|_| smooth_twice(area, f, u, &mut spare));
    }
    // Scratch begins as zero, which is the first guess at the error.
    let [mut r, mut coarse_f, mut error] =
        [n, half, half + 2].map(|side| scratch_shaped([side; 2]));
    smooth_twice(area, f, u, &mut spare);
    residual(area, f, u, &mut r).over(&r);
    restrict(&r, &mut coarse_f).over(&coarse_f);
    cycle(4.0 * area, &coarse_f, &mut error);
    prolong(n, &error, u).over(f);
    set_ghosts(n, u).over(n);
    smooth_twice(area, f, u, &mut spare);
}

/// What the hand-built graph keeps for a level in place of scratch.
struct Level {
    n: usize,
    spare: Buffer<f32>,
    r: Buffer<f32>,
    coarse_f: Buffer<f32>,
    error: Buffer<f32>,
}

fn cycle_by_hand(
    launches: &mut Launches<'_>,
    levels: &[Level],
    area: f32,
    f: &Slice<f32>,
    u: &Slice<f32>,
) -> Result<()> {
    let Level { n, ref spare, ref r, ref coarse_f, ref error } = levels[0];
    let smooth_twice = |launches: &mut Launches<'_>| {
        [(u, &**spare), (spare, u)].into_iter().try_for_each(|(from, to)| {
            launches.cells("jacobi", [n, n], [float(area), read(f), read(from), write(to)])?;
            launches.each("set_ghosts", n, [write(to)])
        })
    };
    if n <= COARSEST {
        return (0..COARSEST_PAIRS).try_for_each(|_| smooth_twice(launches));
    }
    smooth_twice(launches)?;
    launches.cells("residual", [n, n], [float(1.0 / area), read(f), read(u), write(r)])?;
    launches.cells("restrict_to", [n / 2, n / 2], [read(r), write(coarse_f)])?;
    launches.each("set", error.len(), [float(0.0), write(error)])?;
    cycle_by_hand(launches, &levels[1..], 4.0 * area, coarse_f, error)?;
    launches.cells("prolong", [n, n], [read(error), write(u)])?;
    launches.each("set_ghosts", n, [write(u)])?;
    smooth_twice(launches)
}

pub struct Multigrid {
    n: usize,
    f: Buffer<f32>,
    u: State<f32>,
}

impl Multigrid {
    /// `n` must stay even until halving has brought it down to the coarsest grid.
    pub fn new(device: &Device, n: usize) -> Result<Self> {
        let f = Vec::from_iter(random_fractions(n * n).iter().map(|it| it - 0.5));
        Ok(Self { n, f: device.upload(&f)?, u: State::new(device, &vec![0.0; (n + 2).pow(2)])? })
    }
}

impl Program for Multigrid {
    fn steps(&self) -> usize {
        CYCLES
    }

    fn record(&mut self) {
        let n = self.n;
        let (f, mut u) = (self.f.view([n, n]), self.u.now.view_mut([n + 2, n + 2]));
        for _ in 0..CYCLES {
            cycle(1.0, &f, &mut u);
        }
    }

    fn by_hand(&self, launches: &mut Launches<'_>) -> Result<()> {
        let square = |side: usize| launches.zeros(side * side);
        let sides = std::iter::successors(Some(self.n), |&n| (n > COARSEST).then_some(n / 2));
        let levels = sides.map(|n| {
            let (spare, r) = (square(n + 2)?, square(n)?);
            Ok(Level { n, spare, r, coarse_f: square(n / 2)?, error: square(n / 2 + 2)? })
        });
        let levels = levels.collect::<Result<Vec<_>>>()?;
        for _ in 0..CYCLES {
            cycle_by_hand(launches, &levels, 1.0, &self.f, &self.u.now)?;
        }
        launches.keep(levels);
        Ok(())
    }

    fn reset(&mut self) -> Result<()> {
        self.u.reset()
    }

    fn result(&self) -> Result<Vec<f64>> {
        self.u.values()
    }
}
