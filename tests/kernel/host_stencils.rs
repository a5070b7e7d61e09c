//! Random stencil programs on the host, divided among threads and tiled, against plain Rust.
//!
//! Each kernel is written once, and `stencils!` also makes an ordinary function of it, in which an index that is
//! out of range panics. So the oracle shares nothing with the host's probes, teams or tiles.

use std::env;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use kernweave::prelude::*;
use kernweave::{CompileOptions, Error, Fusion, Result};

use crate::harness::{assert_same, noise};

compiles_under_nvrtc!(total, shift);

/// Wide elements make a grid outgrow the cache with few threads, which a debug build can afford.
type Cell = [u64; 32];

const BUFFERS: usize = 3;

/// The oracle's thread.
#[derive(Clone, Copy)]
struct Place([usize; 2]);

impl Place {
    fn x(self) -> usize {
        self.0[0]
    }

    fn y(self) -> usize {
        self.0[1]
    }
}

/// The oracle's slice, whose failures print nothing.
struct Plain(Vec<Cell>);

impl std::ops::Index<usize> for Plain {
    type Output = Cell;

    fn index(&self, index: usize) -> &Cell {
        self.0.get(index).unwrap_or_else(|| resume_unwind(Box::new(())))
    }
}

impl std::ops::IndexMut<usize> for Plain {
    fn index_mut(&mut self, index: usize) -> &mut Cell {
        self.0.get_mut(index).unwrap_or_else(|| resume_unwind(Box::new(())))
    }
}

/// The order of its operands matters.
#[helper]
fn mix(a: u64, b: u64) -> u64 {
    a.rotate_left(7).wrapping_mul(31).wrapping_add(b)
}

#[helper]
fn clamped(w: i32, h: i32, x: i32, y: i32) -> usize {
    (y.clamp(0, h - 1) * w + x.clamp(0, w - 1)) as usize
}

type Launcher =
    fn([usize; 2], [i32; 2], &Slice<Cell>, &mut Slice<Cell>) -> kernweave::Launch<'static>;

/// Each gets the grid's size, two offsets, a buffer to read and one to write.
struct Stencil {
    name: &'static str,
    /// Gives the launch's size from the grid's.
    size: fn([usize; 2]) -> [usize; 2],
    launch: Launcher,
    plain: fn(Place, [usize; 2], [i32; 2], &Plain, &mut Plain),
}

macro_rules! stencils {
    (($at:ident, $w:ident, $h:ident, $dx:ident, $dy:ident, $a:ident, $b:ident) $($name:ident over $size:expr => $body:block)*) => {
        $(#[kernel]
        #[allow(unused_variables)]
        fn $name($at: Thread, $w: usize, $h: usize, $dx: i32, $dy: i32, $a: &[Cell], $b: &mut [Cell]) $body)*

        #[allow(unused_variables)]
        const STENCILS: &[Stencil] = &[$(Stencil {
            name: stringify!($name),
            size: |[$w, $h]| $size,
            launch: |[w, h], [dx, dy], a, b| $name(w, h, dx, dy, a, b),
            plain: |$at, [$w, $h], [$dx, $dy], $a, $b| $body,
        }),*];
    };
}

stencils! {
    (at, w, h, dx, dy, a, b)

    shifted over [w, h] => {
        let (x, y) = (at.x() as i32 + dx, at.y() as i32 + dy);
        if at.x() < w && at.y() < h && x >= 0 && y >= 0 && x < w as i32 && y < h as i32 {
            let c = at.y() * w + at.x();
            b[c][0] = mix(b[c][0], a[y as usize * w + x as usize][0]);
        }
    }
    interior over [w - 1, h - 1] => {
        let (j, i) = (at.x() + 1, at.y() + 1);
        if i >= h - 1 || j + 1 >= w {
            return;
        }
        let c = i * w + j;
        b[c][0] = mix(mix(a[c - w][0], a[c + w][0]), mix(a[c - 1][0], a[c + 1][0]));
    }
    window over [w, h] => {
        let (x, y) = (at.x() as i32, at.y() as i32);
        if x < w as i32 && y < h as i32 {
            let mut sum = 0;
            for k in -1..=1 {
                sum = mix(sum, a[clamped(w as i32, h as i32, x + k * dx, y + k * dy)][0]);
            }
            b[at.y() * w + at.x()][0] = sum;
        }
    }
    periodic over [w, h] => {
        let (j, i) = (at.x(), at.y());
        if i < h && j < w {
            let left = (j as i32 + dx).rem_euclid(w as i32) as usize;
            let sum = mix(a[(i + 1) % h * w + (j + w - 1) % w][0], a[(i + h - 1) % h * w + (j + 1) % w][0]);
            b[i * w + j][0] = mix(sum, a[i * w + left][0]);
        }
    }
    edges over [w, h] => {
        let (j, i) = (at.x(), at.y());
        if i < h && j < w {
            let (left, down) = (if j == 0 { w - 1 } else { j - 1 }, (i + 2).min(h - 1));
            let sum = mix(a[i.saturating_sub(1) * w + left][0], a[down * w + (j + 3).min(w - 1)][0]);
            let far = if j > i { a[i * w + j.saturating_sub(2)][0] } else { a[i * w + j.max(1) - 1][0] };
            b[i * w + j][0] = mix(sum, far);
        }
    }
    masked over [w, h] => {
        let (j, i) = (at.x(), at.y());
        if i < h && j < w && a[i * w + j][0] % 4 != 0 && j + 2 < w {
            b[i * w + j][0] = mix(b[i * w + j][0], a[i * w + j + 2][0]);
        }
    }
    tabled over [w, h] => {
        const STEPS: [[i32; 2]; 4] = [[0, -2], [1, 0], [1, 0], [-1, 3]];
        let (x, y, size) = (at.x() as i32, at.y() as i32, [w as i32, h as i32]);
        if x < size[0] && y < size[1] {
            let mut sum = 0;
            for [right, down] in STEPS {
                sum = mix(sum, a[clamped(size[0], size[1], x + right, y + down)][0]);
            }
            for (right, down) in [(dx, 1), (-1, dy), (0, -1)] {
                sum = mix(sum, a[clamped(size[0], size[1], x + right, y + down)][0]);
            }
            let mut changed = [0, 1];
            changed[1] = 9;
            for down in changed {
                sum = mix(sum, a[clamped(size[0], size[1], x, y + down * dx * dy)][0]);
            }
            b[at.y() * w + at.x()][0] = sum;
        }
    }
    line over [w * h, 1] => {
        let k = at.x();
        if at.y() == 0 && k > 0 && k < w * h {
            b[k][0] = mix(b[k][0], a[k - 1][0]);
        }
    }
    flipped over [w, h] => {
        if at.y() < h && at.x() < w {
            b[(h - 1 - at.y()) * w + at.x()][0] = a[at.y() * w + at.x()][0];
        }
    }
    halved over [w, h] => {
        let (j, i) = (at.x(), at.y());
        if i < h && j < w {
            b[i * w + j][0] = mix(b[i * w + j][0], a[i / 2 * w + j / 2][0]);
        }
    }
    sides over [h, 1] => {
        let i = at.x();
        if at.y() == 0 && i < h {
            b[i * w][0] = mix(b[i * w + w - 1][0], 1);
        }
    }
    ends over [w, 1] => {
        let j = at.x();
        if at.y() == 0 && j < w {
            b[(h - 1) * w + j][0] = mix(b[j][0], b[(h - 1) * w + j][0]);
        }
    }
    source over [1, 1] => {
        if at.x() == 0 && at.y() == 0 {
            let c = (h as i32 / 2 + dy).rem_euclid(h as i32) as usize * w;
            b[c][0] = mix(b[c][0], 5);
        }
    }
    // This one comes last, and fails at the top or the bottom unless both offsets are zero.
    unguarded over [w, h] => {
        if at.y() < h && at.x() < w {
            let c = at.y() * w + at.x();
            b[c][0] = a[(c as i32 + dy * w as i32 + dx) as usize][0];
        }
    }
}

struct Step {
    /// Without one it is a copy.
    stencil: Option<&'static Stencil>,
    offsets: [i32; 2],
    buffers: [usize; 2],
}

struct Program {
    size: [usize; 2],
    steps: Vec<Step>,
}

impl Program {
    fn new(seed: usize) -> Self {
        let mut numbers = noise(256 * (seed + 1)).skip(256 * seed);
        let mut below = |end: usize| (numbers.next().unwrap() >> 32) as usize % end;
        let size = match seed % 4 {
            0 => [1 + below(5), 1 + below(5)],
            1 => [1 + below(90), 1 + below(90)],
            _ => [17 + below(16), 300 + below(200)],
        };
        let kinds = STENCILS.len() - usize::from(!seed.is_multiple_of(3));
        let steps = (0..6 + below(12)).map(|_| {
            let (stencil, from) = (STENCILS[..kinds].get(below(kinds + 1)), below(BUFFERS));
            let offsets = [below(9) as i32 - 5, below(7) as i32 - 2];
            Step { stencil, offsets, buffers: [from, (from + 1 + below(BUFFERS - 1)) % BUFFERS] }
        });
        Self { size, steps: steps.collect() }
    }

    fn start(&self) -> [Vec<Cell>; BUFFERS] {
        let len = self.size[0] * self.size[1];
        let mut values = noise(BUFFERS * len).map(|it| [it; _]);
        [(); BUFFERS].map(|()| values.by_ref().take(len).collect())
    }

    /// Returns the buffers, or the step that fails.
    fn expected(&self) -> Result<[Plain; BUFFERS], usize> {
        let mut buffers = self.start().map(Plain);
        for (number, step) in self.steps.iter().enumerate() {
            let [a, b] = buffers.get_disjoint_mut(step.buffers).unwrap();
            let Some(stencil) = step.stencil else {
                b.0.clone_from(&a.0);
                continue;
            };
            let [width, height] = (stencil.size)(self.size);
            let places = (0..height).flat_map(|y| (0..width).map(move |x| Place([x, y])));
            let run = || places.for_each(|at| (stencil.plain)(at, self.size, step.offsets, a, b));
            catch_unwind(AssertUnwindSafe(run)).map_err(|_| number)?;
        }
        Ok(buffers)
    }

    fn record(&self, buffers: &mut [Buffer<Cell>]) {
        for (number, step) in self.steps.iter().enumerate() {
            let [a, b] = buffers.get_disjoint_mut(step.buffers).unwrap();
            match step.stencil {
                Some(stencil) => {
                    let launch = (stencil.launch)(self.size, step.offsets, a, b);
                    launch.named(&format!("step {number}.")).over((stencil.size)(self.size))
                }
                None => copy(a, b),
            }
        }
    }
}

/// `KERNWEAVE_TEST_PROGRAMS=FIRST..END` gives other seeds.
fn seeds() -> Range<usize> {
    let seeds = env::var("KERNWEAVE_TEST_PROGRAMS").unwrap_or("0..24".to_owned());
    let (first, end) = seeds.split_once("..").unwrap();
    first.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn random_stencils_match_plain_rust() -> Result<()> {
    let devices = [1, 2, 5].map(Device::host_with_threads).map(Result::unwrap);
    let choices = [(0, Fusion::AUTO), (1, Fusion::AUTO), (2, Fusion::AUTO), (2, Fusion::OFF)];
    for seed in seeds() {
        let program = Program::new(seed);
        let (expected, start) = (program.expected(), program.start());
        let names =
            Vec::from_iter(program.steps.iter().map(|it| it.stencil.map_or("copy", |it| it.name)));
        for (device, fusion) in choices.map(|(number, fusion)| (&devices[number], fusion)) {
            let what = format!("seed {seed}, {:?}, {names:?}, {fusion}, {device:?}", program.size);
            let mut buffers =
                start.iter().map(|it| device.upload(it)).collect::<Result<Vec<_>>>()?;
            let options = CompileOptions::default().fusion(fusion);
            let mut exe = device.compile_with(options, || program.record(&mut buffers))?;
            match (exe.run().and_then(|run| run.wait()), &expected) {
                (Ok(()), Ok(expected)) => {
                    for (found, expected) in buffers.iter().zip(expected) {
                        let firsts = |cells: &[Cell]| Vec::from_iter(cells.iter().map(|it| it[0]));
                        assert_same(&what, &firsts(&found.to_vec()?), &firsts(&expected.0));
                    }
                }
                (Err(error @ Error::KernelFailed { .. }), Err(step)) => {
                    assert!(
                        error.to_string().contains(&format!("step {step}.")),
                        "{what}: {error}"
                    );
                }
                (found, _) => panic!("{what}: it gives {found:?}"),
            }
        }
    }
    Ok(())
}

#[kernel]
fn total(at: Thread, x: &[f32], sum: Sum<f32>) {
    if at.index() < x.len() {
        sum.add(x[at.index()]);
    }
}

#[kernel]
fn shift(at: Thread, by: &[f32], x: &mut [f32]) {
    if at.index() < x.len() {
        x[at.index()] -= by[0] / x.len() as f32;
    }
}

#[test]
fn a_chain_with_reductions_takes_one_lane_and_has_the_same_bits_on_any_team() -> Result<()> {
    let values = Vec::from_iter(noise(100_003).map(|it| (it >> 40) as f32));
    let run = |threads| -> Result<Vec<u32>> {
        let device = Device::host_with_threads(threads)?;
        let (mut x, mut sums) = (device.upload(&values)?, device.zeros(2)?);
        let mut exe = device.compile(|| {
            for _ in 0..3 {
                sums.chunks_mut(1).for_each(|sum| total(&x, sum).over(values.len()));
                sums.chunks(1).for_each(|sum| shift(sum, &mut x).over(values.len()));
            }
        })?;
        assert_eq!(exe.plan().counts().lanes, 1);
        exe.run()?;
        Ok(x.to_vec()?.into_iter().map(f32::to_bits).collect())
    };
    assert_same("the elements", &run(7)?, &run(1)?);
    Ok(())
}
