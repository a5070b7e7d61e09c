//! Training steps of a network of three layers, with a squared loss and momentum.

use kernweave::matmul;
use kernweave::prelude::*;

use crate::by_hand::{Launches, int, read, write};
use crate::common::Result;
use crate::comparison::random_fractions;
use crate::program::{Program, State};

const STEPS: usize = 8;
const WIDTHS: [usize; 4] = [32, 64, 64, 10];
const LAYERS: usize = WIDTHS.len() - 1;

#[kernel]
fn add_bias(at: Thread, bias: &[f32], x: &mut [f32]) {
    let i = at.index();
    if i < x.len() {
        x[i] += bias[i % bias.len()];
    }
}

#[kernel]
fn rectify(at: Thread, x: &mut [f32]) {
    let i = at.index();
    if i < x.len() {
        x[i] = x[i].max(0.0);
    }
}

#[kernel]
fn mean_square(at: Thread, y: &[f32], target: &[f32], loss: Sum<f32>) {
    let i = at.index();
    if i < y.len() {
        loss.add((y[i] - target[i]) * (y[i] - target[i]) / y.len() as f32);
    }
}

#[kernel]
fn errors(at: Thread, y: &[f32], target: &[f32], slope: Out<f32>) {
    let i = at.index();
    if i < y.len() {
        slope[i] = 2.0 * (y[i] - target[i]) / y.len() as f32;
    }
}

#[kernel]
fn gate(at: Thread, x: &[f32], slope: &mut [f32]) {
    let i = at.index();
    if i < x.len() {
        slope[i] = if x[i] > 0.0 { slope[i] } else { 0.0 };
    }
}

#[kernel]
fn column_sums(at: Thread, x: &View<f32>, sums: Out<f32>) {
    let j = at.index();
    if j < sums.len() {
        let mut sum = 0.0;
        for i in 0..x.rows() {
            sum += x[[i, j]];
        }
        sums[j] = sum;
    }
}

#[kernel]
fn gain_speed(at: Thread, gradient: &[f32], speed: &mut [f32]) {
    let i = at.index();
    if i < speed.len() {
        speed[i] = 0.9 * speed[i] + gradient[i];
    }
}

#[kernel]
fn learn(at: Thread, speed: &[f32], values: &mut [f32]) {
    let i = at.index();
    if i < values.len() {
        values[i] -= 0.01 * speed[i];
    }
}

/// Parameters, and then their speeds.
type Trained = [State<f32>; 2];

pub struct Mlp {
    batch: usize,
    inputs: Shaped<f32>,
    targets: Buffer<f32>,
    /// Each layer has its weights, and then its bias.
    layers: Vec<[Trained; 2]>,
    loss: State<f32>,
}

fn optimise(gradient: &Slice<f32>, [values, speed]: &mut Trained) {
    gain_speed(gradient, &mut speed.now).over(gradient.len());
    learn(&speed.now, &mut values.now).over(gradient.len());
}

impl Mlp {
    pub fn new(device: &Device, batch: usize) -> Result<Self> {
        let noise = |len, scale: f32| {
            Vec::from_iter(random_fractions(len).iter().map(|it| (it - 0.5) * scale))
        };
        let trained = |len, scale| -> Result<_> {
            Ok([State::new(device, &noise(len, scale))?, State::new(device, &vec![0.0; len])?])
        };
        let layer = |it: &[usize]| Ok([trained(it[0] * it[1], 0.5)?, trained(it[1], 0.1)?]);
        Ok(Self {
            batch,
            inputs: device.upload(&noise(batch * WIDTHS[0], 2.0))?.shaped([batch, WIDTHS[0]]),
            targets: device.upload(&noise(batch * WIDTHS[LAYERS], 2.0))?,
            layers: WIDTHS.windows(2).map(layer).collect::<Result<_>>()?,
            loss: State::new(device, &[0.0])?,
        })
    }

    fn step(&mut self) {
        let (batch, mut outputs) = (self.batch, Vec::<Shaped<f32>>::new());
        for (layer, [[weights, _], [bias, _]]) in self.layers.iter().enumerate() {
            let (x, to) = (outputs.last().unwrap_or(&self.inputs), WIDTHS[layer + 1]);
            let mut y = scratch_shaped([batch, to]);
            matmul(x, &weights.now.view([x.columns(), to]), &mut y);
            add_bias(&bias.now, y.flat_mut()).over(y.len());
            if layer + 1 < LAYERS {
                rectify(y.flat_mut()).over(y.len());
            }
            outputs.push(y);
        }
        let y = outputs.pop().expect("there are layers");
        let mut slope = scratch_shaped(y.shape());
        mean_square(y.flat(), &self.targets, &mut self.loss.now).over(y.len());
        errors(y.flat(), &self.targets, slope.flat_mut()).over(y.len());
        for (layer, [weights, bias]) in self.layers.iter_mut().enumerate().rev() {
            let output = outputs.pop();
            let x = output.as_ref().unwrap_or(&self.inputs);
            let shape = [x.columns(), slope.columns()];
            let (mut of_weights, mut of_bias, mut earlier) =
                (scratch_shaped(shape), scratch(slope.columns()), scratch_shaped(x.shape()));
            if layer > 0 {
                matmul(&slope, weights[0].now.view(shape).t(), &mut earlier);
                gate(x.flat(), earlier.flat_mut()).over(x.len());
            }
            matmul(x.t(), &slope, &mut of_weights);
            column_sums(&slope, &mut of_bias).over(&of_bias);
            optimise(of_weights.flat(), weights);
            optimise(&of_bias, bias);
            slope = earlier;
        }
    }
}

fn multiply(
    launches: &mut Launches<'_>,
    name: &str,
    [rows, columns, depth]: [usize; 3],
    [a, b, c]: [&Slice<f32>; 3],
) -> Result<()> {
    let arguments = [int(rows), int(columns), int(depth), read(a), read(b), write(c)];
    launches.launch(name, [[columns.div_ceil(16), rows.div_ceil(16)], [16, 16]], arguments)
}

impl Program for Mlp {
    fn steps(&self) -> usize {
        STEPS
    }

    fn record(&mut self) {
        (0..STEPS).for_each(|_| self.step());
    }

    fn by_hand(&self, launches: &mut Launches<'_>) -> Result<()> {
        let batch = self.batch;
        let for_layers = |len: &dyn Fn(&[usize]) -> usize| {
            WIDTHS.windows(2).map(|it| launches.zeros::<f32>(len(it))).collect::<Result<Vec<_>>>()
        };
        let (outputs, slopes) =
            (for_layers(&|it| batch * it[1])?, for_layers(&|it| batch * it[1])?);
        let (of_weights, of_bias) = (for_layers(&|it| it[0] * it[1])?, for_layers(&|it| it[1])?);
        let input =
            |layer: usize| layer.checked_sub(1).map_or(self.inputs.flat(), |it| &outputs[it]);
        for _ in 0..STEPS {
            for (layer, [[weights, _], [bias, _]]) in self.layers.iter().enumerate() {
                let (from, to, y) = (WIDTHS[layer], WIDTHS[layer + 1], &*outputs[layer]);
                multiply(
                    launches,
                    "product_nn",
                    [batch, to, from],
                    [input(layer), &weights.now, y],
                )?;
                launches.each("add_bias", y.len(), [int(to), read(&bias.now), write(y)])?;
                if layer + 1 < LAYERS {
                    launches.each("rectify", y.len(), [write(y)])?;
                }
            }
            let y = input(LAYERS);
            launches.sum("mean_square", y.len(), [read(y), read(&self.targets)], &self.loss.now)?;
            launches.each(
                "errors",
                y.len(),
                [read(y), read(&self.targets), write(&slopes[LAYERS - 1])],
            )?;
            for (layer, trained) in self.layers.iter().enumerate().rev() {
                let (from, to, x, slope) =
                    (WIDTHS[layer], WIDTHS[layer + 1], input(layer), &*slopes[layer]);
                if layer > 0 {
                    multiply(
                        launches,
                        "product_nt",
                        [batch, from, to],
                        [slope, &trained[0][0].now, &slopes[layer - 1]],
                    )?;
                    launches.each("gate", x.len(), [read(x), write(&slopes[layer - 1])])?;
                }
                multiply(
                    launches,
                    "product_tn",
                    [from, to, batch],
                    [x, slope, &of_weights[layer]],
                )?;
                launches.launch(
                    "column_sums",
                    [[1, 1], [to, 1]],
                    [int(batch), int(to), read(slope), write(&of_bias[layer])],
                )?;
                for ([values, speed], gradient) in
                    trained.iter().zip([&of_weights[layer], &of_bias[layer]])
                {
                    launches.each(
                        "gain_speed",
                        gradient.len(),
                        [read(gradient), write(&speed.now)],
                    )?;
                    launches.each(
                        "learn",
                        gradient.len(),
                        [read(&speed.now), write(&values.now)],
                    )?;
                }
            }
        }
        launches.keep((outputs, slopes, of_weights, of_bias));
        Ok(())
    }

    fn reset(&mut self) -> Result<()> {
        self.layers
            .iter_mut()
            .flatten()
            .flatten()
            .chain([&mut self.loss])
            .try_for_each(State::reset)
    }

    fn result(&self) -> Result<Vec<f64>> {
        Ok([self.loss.values()?, self.layers[0][0][0].values()?].concat())
    }
}
