//! Times a program through each way of running it, beside an executable with no fusion.

use std::time::Instant;

use kernweave::{CompileOptions, Device, Fusion, Run};

use crate::Case;
use crate::common::{Result, median};
use crate::comparison::same_bits;
use crate::program::Program;

const WARM_UP_CALLS: usize = 6;
const SAMPLES: usize = 9;
/// So many calls follow one another before the wait, as in a loop that reads nothing back.
const CALLS: usize = 4;

type Call<'a> = &'a mut dyn FnMut(&mut dyn Program) -> kernweave::Result<Run>;

pub fn print_header() {
    println!(
        "µs a step\n{:16}{:>10}{:>10}{:>10}{:>12}{:>10}{:>12}",
        "case", "unfused", "run", "update", "device.run", "queue", "compile, s"
    );
}

pub fn measure(case: &Case, device: &Device) -> Result<()> {
    let (mut program, queue, mut has_same_bits) =
        ((case.make)(device)?, device.queue()?, same_bits());
    let mut unfused =
        device.compile_with(CompileOptions::default().fusion(Fusion::OFF), || program.record())?;
    let (start, mut exe) = (Instant::now(), device.compile(|| program.record())?);
    let compile_seconds = start.elapsed().as_secs_f64();
    let mut time = |call: Call<'_>| -> Result<f64> {
        (0..WARM_UP_CALLS).try_for_each(|_| call(&mut *program)?.wait())?;
        let samples = (0..SAMPLES).map(|_| -> Result<f64> {
            program.reset()?;
            let start = Instant::now();
            (0..CALLS).try_for_each(|_| call(&mut *program).map(drop))?;
            device.synchronize()?;
            Ok(start.elapsed().as_secs_f64() * 1e6 / (CALLS * program.steps()) as f64)
        });
        let time = median(samples.collect::<Result<Vec<_>>>()?);
        has_same_bits(program.result()?).map(|()| time)
    };
    let [unfused, run, update, once, queued] = [
        time(&mut |_| unfused.run())?,
        time(&mut |_| exe.run())?,
        time(&mut |it| exe.update(|| it.record()).and_then(|_| exe.run()))?,
        time(&mut |it| device.run(|| it.record()))?,
        time(&mut |it| queue.submit(|| it.record()))?,
    ];
    println!(
        "{case:16}{unfused:10.2}{run:10.2}{update:10.2}{once:12.2}{queued:10.2}{compile_seconds:12.2}"
    );
    Ok(())
}
