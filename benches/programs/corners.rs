//! Harris's corner detector on a few frames, in ten launches each, with indices clamped at the edges.

use kernweave::prelude::*;

use crate::by_hand::{Launches, read, write};
use crate::common::Result;
use crate::comparison::random_fractions;
use crate::program::{Program, State};

pub const FRAMES: usize = 4;

#[derive(Clone, Copy, KernelType)]
struct Size {
    width: i32,
    height: i32,
}

#[helper]
impl Size {
    fn has(self, x: i32, y: i32) -> bool {
        x < self.width && y < self.height
    }

    fn index(self, x: i32, y: i32) -> usize {
        (y * self.width + x) as usize
    }

    fn clamped(self, x: i32, y: i32) -> usize {
        self.index(x.clamp(0, self.width - 1), y.clamp(0, self.height - 1))
    }
}

#[kernel]
fn to_grey(at: Thread, colours: &[[f32; 3]], grey: Out<f32>) {
    let i = at.index();
    if i < grey.len() {
        let [red, green, blue] = colours[i];
        grey[i] = 0.299 * red + 0.587 * green + 0.114 * blue;
    }
}

#[kernel]
fn sobel_x(at: Thread, size: Size, image: &[f32], slope: Out<f32>) {
    let (x, y) = (at.x() as i32, at.y() as i32);
    if size.has(x, y) {
        let pixel = |x, y| image[size.clamped(x, y)];
        let above = pixel(x + 1, y - 1) - pixel(x - 1, y - 1);
        let level = pixel(x + 1, y) - pixel(x - 1, y);
        let below = pixel(x + 1, y + 1) - pixel(x - 1, y + 1);
        slope[size.index(x, y)] = above + 2.0 * level + below;
    }
}

#[kernel]
fn sobel_y(at: Thread, size: Size, image: &[f32], slope: Out<f32>) {
    let (x, y) = (at.x() as i32, at.y() as i32);
    if size.has(x, y) {
        let pixel = |x, y| image[size.clamped(x, y)];
        let left = pixel(x - 1, y + 1) - pixel(x - 1, y - 1);
        let middle = pixel(x, y + 1) - pixel(x, y - 1);
        let right = pixel(x + 1, y + 1) - pixel(x + 1, y - 1);
        slope[size.index(x, y)] = left + 2.0 * middle + right;
    }
}

#[kernel]
fn multiply(at: Thread, a: &[f32], b: &[f32], product: Out<f32>) {
    let i = at.index();
    if i < product.len() {
        product[i] = a[i] * b[i];
    }
}

#[kernel]
fn sum_window(at: Thread, size: Size, image: &[f32], sums: Out<f32>) {
    let (x, y) = (at.x() as i32, at.y() as i32);
    if size.has(x, y) {
        let pixel = |x, y| image[size.clamped(x, y)];
        let mut sum = 0.0;
        for dy in -1..=1 {
            for dx in -1..=1 {
                sum += pixel(x + dx, y + dy);
            }
        }
        sums[size.index(x, y)] = sum;
    }
}

#[kernel]
fn respond(at: Thread, xx: &[f32], yy: &[f32], xy: &[f32], response: Out<f32>) {
    let i = at.index();
    if i < response.len() {
        let trace = xx[i] + yy[i];
        response[i] = xx[i] * yy[i] - xy[i] * xy[i] - 0.04 * trace * trace;
    }
}

pub struct Corners {
    size: [usize; 2],
    /// Each frame has its colours, and the detector's response to them.
    frames: Vec<(Buffer<[f32; 3]>, State<f32>)>,
}

impl Corners {
    pub fn new(device: &Device, size @ [width, height]: [usize; 2]) -> Result<Self> {
        let n = width * height;
        let values = random_fractions(FRAMES * n * 3);
        let frames = values.as_chunks().0.chunks(n);
        let frames = frames.map(|it| Ok((device.upload(it)?, State::new(device, &vec![0.0; n])?)));
        Ok(Self { size, frames: frames.collect::<Result<_>>()? })
    }
}

impl Program for Corners {
    fn steps(&self) -> usize {
        FRAMES
    }

    fn record(&mut self) {
        let [width, height] = self.size.map(|it| it as i32);
        let size = Size { width, height };
        for (colours, response) in &mut self.frames {
            let n = colours.len();
            let (mut grey, mut dx, mut dy) = (scratch(n), scratch(n), scratch(n));
            to_grey(colours, &mut grey).over(n);
            sobel_x(size, &grey, &mut dx).over(self.size);
            sobel_y(size, &grey, &mut dy).over(self.size);
            let [xx, yy, xy] = [(&dx, &dx), (&dy, &dy), (&dx, &dy)].map(|(a, b)| {
                let (mut product, mut sums) = (scratch(n), scratch(n));
                multiply(a, b, &mut product).over(n);
                sum_window(size, &product, &mut sums).over(self.size);
                sums
            });
            respond(&xx, &yy, &xy, &mut response.now).over(n);
        }
    }

    fn by_hand(&self, launches: &mut Launches<'_>) -> Result<()> {
        let (size, n) = (self.size, self.size.iter().product());
        let three = || -> Result<[Buffer<f32>; 3]> {
            Ok([launches.zeros(n)?, launches.zeros(n)?, launches.zeros(n)?])
        };
        let ([grey, dx, dy], products, sums) = (three()?, three()?, three()?);
        for (colours, response) in &self.frames {
            launches.each("to_grey", n, [read(colours), write(&grey)])?;
            launches.cells("sobel_x", size, [read(&grey), write(&dx)])?;
            launches.cells("sobel_y", size, [read(&grey), write(&dy)])?;
            for (k, (a, b)) in [(&dx, &dx), (&dy, &dy), (&dx, &dy)].into_iter().enumerate() {
                launches.each("multiply_pixels", n, [read(a), read(b), write(&products[k])])?;
                launches.cells("sum_window", size, [read(&products[k]), write(&sums[k])])?;
            }
            let [xx, yy, xy] = sums.each_ref().map(|it| read(it));
            launches.each("respond", n, [xx, yy, xy, write(&response.now)])?;
        }
        launches.keep((grey, dx, dy, products, sums));
        Ok(())
    }

    fn reset(&mut self) -> Result<()> {
        self.frames.iter_mut().try_for_each(|(_, response)| response.reset())
    }

    fn result(&self) -> Result<Vec<f64>> {
        let responses = self.frames.iter().map(|(_, response)| response.values());
        Ok(responses.collect::<Result<Vec<_>>>()?.concat())
    }
}
