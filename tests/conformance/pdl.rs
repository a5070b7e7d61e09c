//! Chains whose kernels start before their predecessors end must still give the serial bits.

use kernweave::prelude::*;
use kernweave::{Fusion, Result, Update};

use crate::harness::{Open, assert_same, pattern};

conformance! {
    on [cuda],
    a_chain_of_1_block_is_exact,
    a_chain_of_256_blocks_is_exact,
    a_chain_of_4096_blocks_is_exact,
    a_kernel_that_returns_at_once_does_not_break_the_chain,
    pdl_variants_share_their_modules_variables,
}

const BLOCK: usize = 256;

const SOURCE: &str = r#"
    // `const __restrict__` makes loads that the compiler may move above a wait.
    extern "C" __global__ void stir(
        unsigned n, unsigned salt, const unsigned* __restrict__ x, unsigned* __restrict__ y
    ) {
        unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < n) y[i] = x[i] * 3 + x[n - 1 - i] * 2 + salt;
    }

    extern "C" __global__ void idle(unsigned* held) {}

    __device__ unsigned counter = 100;

    extern "C" __global__ void count(unsigned* seen) { *seen = counter++; }
    extern "C" __global__ void double_count(unsigned* seen) { *seen = counter *= 2; }"#;

kernels! {
    #[cuda(source = SOURCE)]
    unsafe extern {
        #[args(n = y.len())]
        #[requires(x.len() == y.len(), launch.threads()[0] >= y.len())]
        safe fn stir(n: u32, salt: u32, x: &[u32], y: Out<u32>);

        safe fn idle(held: &mut [u32]);

        /// All launches must be of one thread and on one buffer, which then orders their counting.
        fn count(seen: &mut [u32]);

        /// It works as `count` does.
        fn double_count(seen: &mut [u32]);
    }
}

/// Where each link of a chain adds its number and `salt`. Elements meet only their mirror images,
/// so a few pairs can be followed without the rest.
fn stirred(mut pair: [u32; 2], links: u32, salt: u32) -> [u32; 2] {
    for link in 0..links {
        let next = |own: u32, mirror: u32| {
            own.wrapping_mul(3).wrapping_add(mirror.wrapping_mul(2)).wrapping_add(link + salt)
        };
        pair = [next(pair[0], pair[1]), next(pair[1], pair[0])];
    }
    pair
}

/// The input repeats with this period, which is prime so that blocks differ.
const PERIOD: usize = 251;

fn input(len: usize) -> Vec<u32> {
    pattern(1, PERIOD).into_iter().cycle().take(len).collect()
}

fn expected(len: usize, links: u32, salt: u32) -> Vec<u32> {
    let start = pattern(1, PERIOD);
    let mirror = |index: usize| start[(len - 1 - index) % PERIOD];
    let period: Vec<_> =
        (0..PERIOD).map(|index| stirred([start[index], mirror(index)], links, salt)[0]).collect();
    period.into_iter().cycle().take(len).collect()
}

/// An even number of links leaves the result in `x`.
fn chain<'a>(links: u32, salt: u32, mut x: &'a mut Slice<u32>, mut y: &'a mut Slice<u32>) {
    for link in 0..links {
        stir(link + salt, x, y).over(x.len());
        (x, y) = (y, x);
    }
}

/// Fusion would leave no chain.
fn unfused(open: Open) -> Device {
    let device = open();
    device.set_fusion(Fusion::OFF);
    device
}

#[track_caller]
fn assert_uses_pdl(exe: &Executable) {
    let counts = exe.plan().counts();
    assert_eq!(counts.early_launches > 0, crate::hopper::is_hopper_or_later(), "{counts}");
}

fn check_chain(open: Open, blocks: usize) -> Result<()> {
    const LINKS: u32 = 200;
    let (device, len) = (unfused(open), blocks * BLOCK);
    let (mut x, mut y) = (device.zeros(len)?, device.zeros(len)?);
    let mut exe = device.compile(|| chain(LINKS, 0, &mut x, &mut y))?;
    assert_uses_pdl(&exe);
    // The same graph, then other scalars, another size, and swapped buffers.
    for (salt, len, swap) in [(0, len, false), (7, len, false), (7, len - 3, false), (9, len, true)]
    {
        if swap {
            std::mem::swap(&mut x, &mut y);
        }
        let update = exe.update(|| chain(LINKS, salt, &mut x[..len], &mut y[..len]))?;
        assert!(matches!(update, Update::Patched(_)));
        x[..len].copy_from(&input(len))?;
        exe.run()?;
        assert_same(&x[..len].to_vec()?, &expected(len, LINKS, salt));
    }
    Ok(())
}

fn a_chain_of_1_block_is_exact(open: Open) -> Result<()> {
    check_chain(open, 1)
}

fn a_chain_of_256_blocks_is_exact(open: Open) -> Result<()> {
    check_chain(open, 256)
}

fn a_chain_of_4096_blocks_is_exact(open: Open) -> Result<()> {
    check_chain(open, 4096)
}

/// Order passes through an early kernel only if it waits, even when it has nothing to do.
fn a_kernel_that_returns_at_once_does_not_break_the_chain(open: Open) -> Result<()> {
    const LEN: usize = 256 * BLOCK;
    let device = unfused(open);
    let (mut x, mut y) = (device.upload(&input(LEN))?, device.zeros(LEN)?);
    let mut exe = device.compile(|| {
        let (mut x, mut y) = (&mut x, &mut y);
        for link in 0..100 {
            stir(link, x, y).over(LEN);
            idle(y).over(1);
            (x, y) = (y, x);
        }
    })?;
    assert_uses_pdl(&exe);
    exe.run()?;
    assert_same(&x.to_vec()?, &expected(LEN, 100, 0));
    Ok(())
}

fn pdl_variants_share_their_modules_variables(open: Open) -> Result<()> {
    let device = unfused(open);
    let mut seen = device.zeros(1)?;
    // SAFETY: each launch has one thread, and all write `seen`.
    let mut exe = device.compile(|| unsafe {
        for _ in 0..3 {
            count(&mut seen).block(1).grid(1);
        }
        double_count(&mut seen).block(1).grid(1);
    })?;
    assert_uses_pdl(&exe);
    exe.run()?;
    assert_eq!(seen.to_vec()?, [206]);
    exe.run()?;
    // SAFETY: as above.
    device.compile(|| unsafe { count(&mut seen) }.block(1).grid(1))?.run()?;
    assert_eq!(seen.to_vec()?, [418]);
    Ok(())
}
