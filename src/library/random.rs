//! Counter-based random numbers.
//!
//! The generator is Philox4x32-10, of Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3" (2011).

use crate::{Float, KernelType, helper};

/// Gives the four words of Philox4x32-10 for a counter and a key.
#[helper]
pub fn philox(counter: [u32; 4], key: [u32; 2]) -> [u32; 4] {
    let ([mut a, mut b, mut c, mut d], [mut low, mut high]) = (counter, key);
    for _ in 0..10 {
        let (first, second) = (0xd251_1f53 * u64::from(a), 0xcd9e_8d57 * u64::from(c));
        (a, b, c, d) = (
            (second >> 32) as u32 ^ b ^ low,
            second as u32,
            (first >> 32) as u32 ^ d ^ high,
            first as u32,
        );
        (low, high) = (low + 0x9e37_79b9, high + 0xbb67_ae85);
    }
    [a, b, c, d]
}

/// A stream of random numbers, which a kernel makes where it needs one. It is the same on every device, to the bit.
///
/// ```
/// use kernweave::Random;
/// use kernweave::prelude::*;
///
/// #[kernel]
/// fn shake(at: Thread, seed: u64, step: u32, x: &mut [f32]) {
///     let i = at.index();
///     if i < x.len() {
///         x[i] += 0.1 * Random::new(seed, i as u64, step).normal::<f32>();
///     }
/// }
///
/// let device = Device::host()?;
/// let mut x = device.zeros(1000)?;
/// device.compile(|| shake(42, 0, &mut x).over(1000))?.run()?;
/// assert_eq!(x.to_vec()?[7], 0.1 * Random::new(42, 7, 0).normal::<f32>());
/// # Ok::<(), kernweave::Error>(())
/// ```
///
/// It is not for secrets.
#[derive(Clone, Copy, Debug, KernelType)]
pub struct Random {
    key: (u32, u32),
    stream: u64,
    step: u32,
    /// It has drawn so many blocks of four words.
    blocks: u32,
    /// So many of these are still to come. They move to the front, since an index would put them in a GPU's slow memory.
    words: (u32, u32, u32, u32),
    left: u32,
}

#[helper]
impl Random {
    /// Starts the stream for a thread or an element at one step in time. Streams that differ in any of the three numbers
    /// are independent, and each has 2³⁴ words.
    ///
    /// The words are those of [`philox()`] for the counters `[0, step, stream as u32, (stream >> 32) as u32]` and up,
    /// with the key `[seed as u32, (seed >> 32) as u32]`.
    pub fn new(seed: u64, stream: u64, step: u32) -> Self {
        Self {
            key: (seed as u32, (seed >> 32) as u32),
            stream,
            step,
            blocks: 0,
            words: (0, 0, 0, 0),
            left: 0,
        }
    }

    /// Draws 32 bits.
    pub fn next_u32(&mut self) -> u32 {
        if self.left == 0 {
            let counter = [self.blocks, self.step, self.stream as u32, (self.stream >> 32) as u32];
            let [a, b, c, d] = philox(counter, [self.key.0, self.key.1]);
            (self.words, self.left, self.blocks) = ((a, b, c, d), 4, self.blocks + 1);
        }
        let (first, b, c, d) = self.words;
        (self.words, self.left) = ((b, c, d, 0), self.left - 1);
        first
    }

    /// Draws two words, of which the first is the low one.
    pub fn next_u64(&mut self) -> u64 {
        u64::from(self.next_u32()) | (u64::from(self.next_u32()) << 32)
    }

    /// Draws a number from 0 up to but not including 1. An `f32` takes one word, and an `f64` two.
    pub fn uniform<F: Float>(&mut self) -> F {
        fraction(self.digits::<F>())
    }

    /// Draws a normal number with a mean of 0 and a deviation of 1, by the method of Box and Muller. It takes as many words
    /// as two uniform ones.
    pub fn normal<F: Float>(&mut self) -> F {
        let radius = (F::cast(-2) * logarithm(self.digits::<F>())).sqrt();
        // Half a turn serves as well as a whole one, and the sine's series is short there.
        radius * sine((self.uniform::<F>() - F::cast(0.5)) * F::PI)
    }

    /// Draws as many bits as an `F` uses, at the top of the result.
    fn digits<F: Float>(&mut self) -> u64 {
        if is_single::<F>() { u64::from(self.next_u32()) << 32 } else { self.next_u64() }
    }
}

#[helper]
fn is_single<F: Float>() -> bool {
    F::PACKED_SIZE == 4
}

/// Takes the bits as those after the point, as far as they fit.
#[helper]
fn fraction<F: Float>(bits: u64) -> F {
    let half_step = F::EPSILON * F::cast(0.5);
    if is_single::<F>() {
        F::cast((bits >> 40) as u32) * half_step
    } else {
        F::cast(bits >> 11) * half_step
    }
}

// Devices round `ln` and `sin` differently, and GPUs would fuse products with sums. So these two sum series with `mul_add`.

/// Gives the logarithm of a fraction that lies just above the `bits`, and so is not zero.
#[helper]
fn logarithm<F: Float>(bits: u64) -> F {
    let bits = bits | if is_single::<F>() { 1 << 31 } else { 1 };
    let (mut scaled, mut halvings) =
        (fraction::<F>(bits << bits.leading_zeros()), bits.leading_zeros() as i32);
    if scaled < F::cast(std::f64::consts::FRAC_1_SQRT_2) {
        (scaled, halvings) = (scaled + scaled, halvings + 1);
    }
    let ratio = (scaled - F::ONE) / (scaled + F::ONE);
    let terms = if is_single::<F>() { 5 } else { 11 };
    let series = (0..terms)
        .rev()
        .fold(F::ZERO, |sum, k| sum.mul_add(ratio * ratio, F::cast(2) / F::cast(2 * k + 1)));
    F::cast(-halvings).mul_add(F::cast(std::f64::consts::LN_2), ratio * series)
}

/// The angle must lie within a quarter turn of zero.
#[helper]
fn sine<F: Float>(angle: F) -> F {
    let terms = if is_single::<F>() { 6 } else { 11 };
    let factor = |k: i32| -F::ONE / F::cast(2 * k * (2 * k + 1));
    angle * (1..=terms).rev().fold(F::ONE, |sum, k| sum.mul_add(angle * angle * factor(k), F::ONE))
}
