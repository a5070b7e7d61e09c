//! Upload, filter and download, with three frames in flight.
//!
//! The host waits for each frame, checks its first pixel and changes that for the next. It writes no
//! whole frames, which would make it the slowest stage.

use std::time::Instant;

use cudarc::driver::{CudaContext, sys};
use kernweave::DeviceKind;
use kernweave::prelude::*;

use crate::Times;
use crate::common::{Result, median};
use crate::filter::{filter, noise, verify};

const IN_FLIGHT: usize = 3;
const FRAMES: usize = 90;
const ROUNDS: usize = 5;

struct Slot {
    input: HostBuffer<u32>,
    output: HostBuffer<u32>,
}

#[graph]
fn process(taps: usize, slot: &mut Slot) {
    let pixels = slot.input.len();
    let (mut raw, mut filtered) = (scratch(pixels), scratch(pixels));
    copy(&slot.input, &mut raw);
    filter(taps, &raw, &mut filtered).over(pixels);
    copy(&filtered, &mut slot.output);
}

pub fn measure(device: &Device, pixels: usize, taps: usize) -> Result<Times> {
    let (noise, mut slots) = (noise(pixels), Vec::new());
    for _ in 0..IN_FLIGHT {
        let mut input = device.host_buffer(pixels)?;
        input.copy_from(&noise)?;
        slots.push(Slot { input, output: device.host_buffer(pixels)? });
    }
    let (mut raw, mut filtered) = (device.zeros(pixels)?, device.zeros(pixels)?);
    let Slot { input, output } = &mut slots[0];
    let mut variants = vec![
        ("upload alone", stage(device, || copy(input, &mut raw))?),
        ("filter alone", stage(device, || filter(taps, &raw, &mut filtered).over(pixels))?),
        ("download alone", stage(device, || copy(&filtered, output))?),
    ];
    let yardstick = variants.iter().map(|&(_, us)| us).fold(0.0, f64::max);
    if device.kind() == DeviceKind::Cuda {
        let both = [[input.address()?, raw.address()?], [filtered.address()?, output.address()?]];
        // SAFETY: the four buffers have as many pixels and outlive the call, and no work is in flight.
        variants
            .push(("both copies, by hand", unsafe { at_once(both, pixels * size_of::<u32>()) }?));
    }

    let compiled = slots.iter_mut().map(|slot| device.compile(|| process(taps, slot)));
    let mut executables = compiled.collect::<Result<Vec<_>, _>>()?;
    let queue = device.queue()?;
    variants.extend([
        ("executables", stream(taps, &mut slots, |number, _| executables[number].run())?),
        ("queue", stream(taps, &mut slots, |_, slot| queue.submit(|| process(taps, slot)))?),
        ("device.run", stream(taps, &mut slots, |_, slot| device.run(|| process(taps, slot)))?),
    ]);
    let variants = variants.into_iter().map(|(name, us)| (name.to_owned(), us)).collect();
    Ok(Times { variants, yardstick })
}

/// The median microseconds of a frame, where `round` does [`FRAMES`] of them. The first warms up.
fn per_frame(mut round: impl FnMut() -> Result<()>) -> Result<f64> {
    round()?;
    let sample = |_| {
        let start = Instant::now();
        round().map(|()| start.elapsed().as_secs_f64() * 1e6 / FRAMES as f64)
    };
    Ok(median((0..ROUNDS).map(sample).collect::<Result<Vec<_>>>()?))
}

/// One task, back to back.
fn stage(device: &Device, mut task: impl FnMut()) -> Result<f64> {
    // Fusion would make one kernel of the repeats.
    let options = kernweave::CompileOptions::default().fusion(kernweave::Fusion::OFF);
    let mut executable = device.compile_with(options, || (0..FRAMES).for_each(|_| task()))?;
    per_frame(|| Ok(executable.run()?.wait()?))
}

/// Filling the pipeline and draining it are part of the time.
fn stream(
    taps: usize,
    slots: &mut [Slot],
    mut start: impl FnMut(usize, &mut Slot) -> kernweave::Result<kernweave::Run>,
) -> Result<f64> {
    slots.iter_mut().try_for_each(|slot| slot.output.write().map(|mut output| output.fill(0)))?;
    let check = |slot: &Slot, stride| {
        let output = slot.output.read()?;
        verify(taps, &slot.input.read()?, &output, stride)
    };
    let us = per_frame(|| {
        for frame in 0..FRAMES + IN_FLIGHT {
            let slot = &mut slots[frame % IN_FLIGHT];
            if frame >= IN_FLIGHT {
                check(slot, usize::MAX)?;
            }
            if frame < FRAMES {
                slot.input.write()?[0] = frame as u32;
                start(frame % IN_FLIGHT, slot)?;
            }
        }
        Ok(())
    })?;
    slots.iter().try_for_each(|slot| check(slot, 1009))?;
    Ok(us)
}

/// What the link allows: each `[from, to]` back to back on a stream of its own, with no filter and no
/// order between them.
///
/// # Safety
///
/// The addresses must be of `bytes` bytes that the first GPU can reach and that nothing else uses.
unsafe fn at_once(copies: [[u64; 2]; 2], bytes: usize) -> Result<f64> {
    let context = CudaContext::new(0)?;
    let streams = [context.new_stream()?, context.new_stream()?];
    per_frame(|| {
        for (stream, [from, to]) in streams.iter().zip(copies).cycle().take(2 * FRAMES) {
            // SAFETY: the caller vouches for the memory.
            unsafe { sys::cuMemcpyAsync(to, from, bytes, stream.cu_stream()) }.result()?;
        }
        Ok(streams.iter().try_for_each(|stream| stream.synchronize())?)
    })
}
