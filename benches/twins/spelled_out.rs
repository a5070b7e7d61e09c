//! The same kernels, with only numbers, arrays and counted loops.

use kernweave::prelude::*;

#[kernel]
pub fn attract(at: Thread, step: f32, bodies: &[[f32; 6]], next: Out<[f32; 6]>) {
    let i = at.index();
    if i < bodies.len() {
        let [x, y, z, u, v, w] = bodies[i];
        let (mut ax, mut ay, mut az) = (0.0, 0.0, 0.0);
        for j in 0..bodies.len() {
            let (dx, dy, dz) = (bodies[j][0] - x, bodies[j][1] - y, bodies[j][2] - z);
            let square = dx * dx + dy * dy + dz * dz + 0.01;
            let strength = (square * square.sqrt()).recip();
            ax += dx * strength;
            ay += dy * strength;
            az += dz * strength;
        }
        next[i] = [x, y, z, u + ax * step, v + ay * step, w + az * step];
    }
}

#[kernel]
pub fn drift(at: Thread, step: f32, bodies: &mut [[f32; 6]]) {
    let i = at.index();
    if i < bodies.len() {
        bodies[i][0] += bodies[i][3] * step;
        bodies[i][1] += bodies[i][4] * step;
        bodies[i][2] += bodies[i][5] * step;
    }
}

#[kernel]
pub fn blur(at: Thread, rows: usize, columns: usize, weight: f32, from: &[f32], to: &mut [f32]) {
    let (i, j) = (at.y(), at.x());
    if i >= 1 && i < rows - 1 && j >= 1 && j < columns - 1 {
        let k = i * columns + j;
        to[k] = weight * (from[k - columns] + from[k - 1] + from[k + 1] + from[k + columns]);
    }
}

#[kernel]
pub fn multiply(at: Thread, a: &View<f32>, x: &[f32], y: Out<f32>) {
    let i = at.index();
    if i < y.len() {
        let mut sum = 0.0;
        for k in 0..x.len() {
            sum += a[[i, k]] * x[k];
        }
        y[i] = sum;
    }
}

#[helper]
fn slope(is_lorenz: bool, x: f32, y: f32, z: f32) -> [f32; 3] {
    if is_lorenz { [10.0 * (y - x), x * (28.0 - z) - y, x * y - z - z] } else { [-x, -y, -z] }
}

#[kernel]
pub fn integrate(
    at: Thread,
    is_lorenz: bool,
    step: f32,
    steps: u32,
    from: &[[f32; 3]],
    to: Out<[f32; 3]>,
) {
    let i = at.index();
    if i < from.len() {
        let [mut x, mut y, mut z] = from[i];
        for _ in 0..steps {
            let ([u, v, w], half) = (slope(is_lorenz, x, y, z), step * 0.5);
            let [u, v, w] = slope(is_lorenz, x + half * u, y + half * v, z + half * w);
            x += step * u;
            y += step * v;
            z += step * w;
        }
        to[i] = [x, y, z];
    }
}
