//! Lists launches of `by_hand.cu` and `stencils.cu`, and finds the fewest edges that order them.

#[path = "declared.rs"]
mod declared;

use std::any::Any;
use std::collections::BTreeSet;
use std::ops::Range;

use declared::Step;
use kernweave::{Buffer, Device, Element, Slice};

use crate::common::Result;
use crate::comparison::{KernelCall, Module};

pub const SOURCE: &str = concat!(include_str!("by_hand.cu"), include_str!("stencils.cu"));
const BLOCK: usize = 256;
pub const CELL_BLOCK: [usize; 2] = [32, 8];
/// So many blocks fill a large GPU, and a sum needs no more.
const SUM_BLOCKS: usize = 1056;

/// A buffer has its addresses, and a pointer to its `Slice`.
pub enum Argument {
    Word(u64),
    Read(Range<u64>, Box<dyn Any>),
    Write(Range<u64>, Box<dyn Any>),
}

pub fn int(value: usize) -> Result<Argument> {
    Ok(Argument::Word(value as u64))
}

pub fn float(value: f32) -> Result<Argument> {
    Ok(Argument::Word(value.to_bits().into()))
}

pub fn double(value: f64) -> Result<Argument> {
    Ok(Argument::Word(value.to_bits()))
}

pub fn read<T: Element>(slice: &Slice<T>) -> Result<Argument> {
    Ok(Argument::Read(bytes(slice)?, Box::new(std::ptr::from_ref(slice))))
}

pub fn write<T: Element>(slice: &Slice<T>) -> Result<Argument> {
    Ok(Argument::Write(bytes(slice)?, Box::new(std::ptr::from_ref(slice))))
}

fn bytes<T: Element>(slice: &Slice<T>) -> Result<Range<u64>> {
    let start = slice.address()?;
    Ok(start..start + (slice.len() * size_of::<T>()) as u64)
}

/// It also owns the memory that stands in for scratch.
pub struct Launches<'a> {
    device: &'a Device,
    module: Module,
    pub calls: Vec<KernelCall>,
    pub parents: Vec<Vec<usize>>,
    steps: Vec<Step>,
    ancestors: Vec<BTreeSet<usize>>,
    memory: Vec<Box<dyn Any>>,
}

impl<'a> Launches<'a> {
    pub fn new(device: &'a Device, module: Module) -> Self {
        let (calls, parents, steps, ancestors, memory) = <_>::default();
        Self { device, module, calls, parents, steps, ancestors, memory }
    }

    /// The caller must give it back by [`Self::keep`].
    pub fn zeros<T: Element>(&self, len: usize) -> Result<Buffer<T>> {
        Ok(self.device.upload(&vec![T::zeroed(); len])?)
    }

    pub fn keep(&mut self, memory: impl Any) {
        self.memory.push(Box::new(memory));
    }

    /// Launches a thread for each of `n`, which is the kernel's first argument.
    pub fn each<const N: usize>(
        &mut self,
        name: &str,
        n: usize,
        rest: [Result<Argument>; N],
    ) -> Result<()> {
        self.launch(name, [[n.div_ceil(BLOCK), 1], [BLOCK, 1]], [int(n)].into_iter().chain(rest))
    }

    /// Launches a thread for each cell of a grid, whose width and height are the kernel's first arguments.
    pub fn cells<const N: usize>(
        &mut self,
        name: &str,
        [width, height]: [usize; 2],
        rest: [Result<Argument>; N],
    ) -> Result<()> {
        let grid = [width.div_ceil(CELL_BLOCK[0]), height.div_ceil(CELL_BLOCK[1])];
        self.launch(name, [grid, CELL_BLOCK], [int(width), int(height)].into_iter().chain(rest))
    }

    /// Launches a kernel that sums over `n` elements. Each sum has shares of its own, so that sums may overlap.
    pub fn sum<T: Element, const N: usize>(
        &mut self,
        name: &str,
        n: usize,
        inputs: [Result<Argument>; N],
        total: &Slice<T>,
    ) -> Result<()> {
        let (shares, arrivals) = (self.zeros::<T>(SUM_BLOCKS)?, self.zeros::<u32>(1)?);
        let arguments = [int(n)].into_iter().chain(inputs).chain([
            write(&shares),
            write(&arrivals),
            write(total),
        ]);
        self.keep((shares, arrivals));
        self.launch(name, [[n.div_ceil(BLOCK).min(SUM_BLOCKS), 1], [BLOCK, 1]], arguments)
    }

    pub fn launch(
        &mut self,
        name: &str,
        [grid, block]: [[usize; 2]; 2],
        arguments: impl IntoIterator<Item = Result<Argument>>,
    ) -> Result<()> {
        let arguments = arguments.into_iter().collect::<Result<Vec<_>>>()?;
        let (mut parents, mut ancestors) = (Vec::new(), BTreeSet::new());
        for (earlier, theirs) in self.steps.iter().enumerate().rev() {
            let conflicts =
                theirs.arguments.iter().any(|a| arguments.iter().any(|b| conflict(a, b)));
            if conflicts && ancestors.insert(earlier) {
                parents.push(earlier);
                ancestors.extend(&self.ancestors[earlier]);
            }
        }
        let words = arguments.iter().map(|it| match it {
            Argument::Word(word) => *word,
            Argument::Read(bytes, _) | Argument::Write(bytes, _) => bytes.start,
        });
        // SAFETY: each program passes what its kernels declare, with the sizes of its buffers. Those outlast
        // the contest's runs, which come one at a time.
        self.calls.push(unsafe { self.module.function(name)?.call(grid, block, words) });
        self.parents.push(parents);
        self.ancestors.push(ancestors);
        self.steps.push(Step { name: name.to_owned(), size: [grid, block], arguments });
        Ok(())
    }

    /// Records the same launches for kernweave.
    pub fn record(&self) {
        // SAFETY: they are the launches that `launch` has vouched for.
        self.steps.iter().for_each(|step| unsafe { step.record() });
    }
}

fn conflict(first: &Argument, second: &Argument) -> bool {
    use Argument::{Read, Write};
    matches!((first, second), (Write(a, _), Read(b, _) | Write(b, _)) | (Read(a, _), Write(b, _)) if a.start < b.end && b.start < a.end)
}
