//! Large products on the host. Each tile of the output is a task that calls `matrixmultiply`, so the device's lanes
//! spread them over its threads.

use std::ops::Range;

use matrixmultiply::{dgemm, sgemm};

use super::factor::orient;
use super::{Factor, is_double};
use crate::__kernel::instances::Instances;
use crate::{Arg, Float, HostCall, Kernel, Parameter, View};

/// Each tile packs its parts of both factors again, so there are no more than this.
const MOST_TILES: usize = 64;
/// For the same reason, no side is cut into parts of less than about this.
const SHORTEST_SIDE: usize = 32;
/// A tile with fewer multiplications is not worth another thread's waking.
const LEAST_WORK: usize = 1 << 20;
/// One core does about so many multiplications in a microsecond.
const WORK_PER_MICROSECOND: f32 = 2e4;

#[track_caller]
pub(super) fn record<F: Float>(a: Factor<'_, F>, b: Factor<'_, F>, c: &mut View<F>) {
    let ([m, n], [_, k]) = (c.shape(), a.shape());
    let [height, width] = tile_shape([m, n], k);
    for rows in pieces(m, height) {
        for columns in pieces(n, width) {
            let (a, b) = (a.part([rows.clone(), 0..k]), b.part([0..k, columns.clone()]));
            let mut tile = c.part_mut((rows.clone(), columns));
            let cost = tile.len() as f32 * k as f32 / WORK_PER_MICROSECOND;
            let arguments = [
                Arg::scalar(&a.is_transposed),
                Arg::scalar(&b.is_transposed),
                Arg::read_view(&a.view),
                Arg::read_view(&b.view),
                Arg::out_view(&mut tile),
            ];
            // SAFETY: the kernel's only code keeps within its views.
            unsafe { kernel::<F>().launch(&arguments) }.cost(cost).block(1).grid(1);
        }
    }
}

/// It follows from the shapes alone, so that the bits cannot depend on the number of threads.
fn tile_shape(mut shape: [usize; 2], k: usize) -> [usize; 2] {
    for _ in 0..MOST_TILES.ilog2() {
        let work = shape.into_iter().fold(k, usize::saturating_mul);
        let longer = &mut shape[usize::from(shape[1] > shape[0])];
        if work >= 2 * LEAST_WORK && *longer >= 2 * SHORTEST_SIDE {
            *longer = longer.div_ceil(2);
        }
    }
    shape
}

fn pieces(len: usize, size: usize) -> impl Iterator<Item = Range<usize>> {
    (0..len).step_by(size).map(move |start| start..start + size.min(len - start))
}

fn kernel<F: Float>() -> &'static Kernel {
    static KERNELS: Instances<Kernel> = Instances::new();
    KERNELS.of(|| {
        let mut builder = Kernel::builder("matmul (matrixmultiply)")
            .parameter(Parameter::scalar::<bool>("transposes_a"))
            .parameter(Parameter::scalar::<bool>("transposes_b"))
            .parameter(Parameter::read::<F>("a").view::<2>())
            .parameter(Parameter::read::<F>("b").view::<2>())
            .parameter(Parameter::out::<F>("c").view::<2>())
            .host(multiply::<F>);
        builder.is_trusted = true;
        builder.build()
    })
}

fn multiply<F: Float>(call: &mut HostCall<'_>) {
    let transposes: [bool; 2] = [call.scalar(), call.scalar()];
    let [(a, [m, k], [a_row, a_column]), (b, of_b, [b_row, b_column])] = transposes.map(|it| {
        let view = call.view::<F, 2>();
        let (first, pitches) = view.raw_parts();
        (first, orient(it, view.shape()), orient(it, pitches.map(usize::cast_signed)))
    });
    let (mut tile, n) = (call.view_mut::<F, 2>(), of_b[1]);
    assert!([of_b, tile.shape()] == [[k, n], [m, n]], "the recording has checked the shapes");
    let (c, [c_row, _]) = tile.raw_parts_mut();
    macro_rules! call {
        ($gemm:ident) => {{
            let (a, b, c, c_row) = (a.cast(), b.cast(), c.cast(), c_row.cast_signed());
            $gemm(m, k, n, 1.0, a, a_row, a_column, b, b_row, b_column, 0.0, c, c_row, 1)
        }};
    }
    // SAFETY: the shapes and strides are those of the views, whose elements are of the function's type. It touches
    // nothing between their rows, and the tile overlaps neither factor.
    unsafe { if is_double::<F>() { call!(dgemm) } else { call!(sgemm) } }
}
