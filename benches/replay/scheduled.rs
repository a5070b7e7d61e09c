//! The kernweave variants, written as a user would write them.

use kernweave::prelude::*;
use kernweave::{Run, ScalarArg, Update};

use crate::KERNEL_SOURCE;
use crate::case::Case;
use crate::common::Result;
use crate::memory::Memory;
use crate::shapes::Shape;
use crate::updates::Settings;
use crate::variant::{Built, Setup, Variant};

kernels! {
    #[cuda(source = KERNEL_SOURCE)]
    #[block(256)]
    #[args(n = out.len())]
    #[requires(a.len() == out.len(), b.len() == out.len(), c.len() == out.len())]
    unsafe extern {
        safe fn node(a: &[f32], b: &[f32], c: &[f32], out: Out<f32>, n: i32);
        safe fn biased_node(a: &[f32], b: &[f32], c: &[f32], out: Out<f32>, n: i32, bias: f32);
    }
}

/// What the last task of a level does differently.
struct LastTask<B> {
    len: usize,
    bias: Option<B>,
}

#[graph]
fn level(
    shape: Shape,
    from: &Slice<f32>,
    to: &mut Slice<f32>,
    len: usize,
    mut last: Option<LastTask<impl ScalarArg<f32>>>,
) {
    let cell_len = shape.cell_len();
    for (column, cell) in to.chunks_mut(cell_len).enumerate() {
        let LastTask { len, bias } =
            last.take_if(|_| column + 1 == shape.width).unwrap_or(LastTask { len, bias: None });
        let [a, b, c] = shape.sources(column).map(|source| &from[source * cell_len..][..len]);
        match bias {
            None => node(a, b, c, &mut cell[..len]).over(len),
            Some(bias) => biased_node(a, b, c, &mut cell[..len], bias).over(len),
        }
    }
}

#[graph]
fn all_levels(
    case: Case,
    memory: &mut Memory,
    settings: Settings,
    bias: Option<impl ScalarArg<f32>>,
) {
    let (shape, len) = (case.shape, settings.len);
    let [ping, pong, between] = &mut memory.buffers;
    let (mut from, mut output): (&mut Slice<f32>, &mut Slice<f32>) =
        if settings.is_swapped { (pong, ping) } else { (ping, pong) };
    let ordinary = || None::<LastTask<f32>>;
    if case.alternates() {
        for _ in 1..shape.levels {
            level(shape, from, output, len, ordinary());
            (from, output) = (output, from);
        }
    } else {
        for to in between.chunks_mut(shape.level_len()) {
            level(shape, from, to, len, ordinary());
            from = to;
        }
    }
    level(shape, from, output, len, Some(LastTask { len: settings.last_len, bias }));
}

fn record(case: Case, memory: &mut Memory, turn: usize) {
    let settings = case.settings(turn);
    all_levels(case, memory, settings, settings.last_bias);
}

/// Runs an executable as it is.
pub struct Replayed {
    exe: Executable,
    run: Option<Run>,
}

impl Replayed {
    pub fn build<'gpu>(Setup { case, memory, device, .. }: Setup<'_, 'gpu>) -> Built<'gpu> {
        Ok(Box::new(Self::compile(device, || record(case, memory, 0))?))
    }

    fn compile(device: &Device, body: impl FnOnce()) -> Result<Self> {
        Ok(Self { exe: device.compile(body)?, run: None })
    }
}

impl Variant for Replayed {
    fn submit(&mut self, _: &mut Memory, _: usize) -> Result<()> {
        self.run = Some(self.exe.run()?);
        Ok(())
    }

    fn wait(&mut self) -> Result<()> {
        Ok(self.run.take().ok_or("no run was submitted")?.wait()?)
    }
}

/// Sets a [`Param`] before each run.
pub struct WithParam {
    case: Case,
    bias: Param<f32>,
    replayed: Replayed,
}

impl WithParam {
    pub fn build<'gpu>(Setup { case, memory, device, .. }: Setup<'_, 'gpu>) -> Built<'gpu> {
        let bias = Param::new(0.0);
        let replayed =
            Replayed::compile(device, || all_levels(case, memory, case.settings(0), Some(&bias)))?;
        Ok(Box::new(Self { case, bias, replayed }))
    }
}

impl Variant for WithParam {
    fn submit(&mut self, memory: &mut Memory, turn: usize) -> Result<()> {
        self.bias.set(self.case.settings(turn).last_bias.ok_or("the case has no scalar")?);
        self.replayed.submit(memory, turn)
    }

    fn wait(&mut self) -> Result<()> {
        self.replayed.wait()
    }
}

/// Records the whole graph again before each run, and lets kernweave find what changed.
pub struct Rerecorded {
    case: Case,
    replayed: Replayed,
}

impl Rerecorded {
    pub fn build<'gpu>(Setup { case, memory, device, .. }: Setup<'_, 'gpu>) -> Built<'gpu> {
        let replayed = Replayed::compile(device, || record(case, memory, 0))?;
        Ok(Box::new(Self { case, replayed }))
    }
}

impl Variant for Rerecorded {
    fn submit(&mut self, memory: &mut Memory, turn: usize) -> Result<()> {
        match self.replayed.exe.update(|| record(self.case, memory, turn))? {
            Update::Patched(_) => self.replayed.submit(memory, turn),
            other => Err(format!("the update of turn {turn} was {other:?}, not Patched").into()),
        }
    }

    fn wait(&mut self) -> Result<()> {
        self.replayed.wait()
    }
}

/// Knows no graph ahead: submits each task to a queue as it comes, and keeps no handle.
pub struct Queued {
    shape: Shape,
    queue: Queue,
}

impl Queued {
    pub fn build<'gpu>(Setup { case, device, .. }: Setup<'_, 'gpu>) -> Built<'gpu> {
        Ok(Box::new(Self { shape: case.shape, queue: device.queue()? }))
    }

    fn submit_level(&self, from: &Slice<f32>, to: &mut Slice<f32>) -> Result<()> {
        let len = self.shape.cell_len();
        for (column, cell) in to.chunks_mut(len).enumerate() {
            let [a, b, c] = self.shape.sources(column).map(|source| &from[source * len..][..len]);
            self.queue.submit(|| node(a, b, c, cell).over(len))?;
        }
        Ok(())
    }
}

impl Variant for Queued {
    fn submit(&mut self, memory: &mut Memory, _: usize) -> Result<()> {
        let [input, output, between] = &mut memory.buffers;
        let mut from: &Slice<f32> = input;
        for to in between.chunks_mut(self.shape.level_len()) {
            self.submit_level(from, to)?;
            from = to;
        }
        self.submit_level(from, output)
    }

    fn wait(&mut self) -> Result<()> {
        Ok(self.queue.synchronize()?)
    }
}
