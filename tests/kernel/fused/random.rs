//! Random programs give the host's results and failures, through updates too.

use kernweave::prelude::*;
use kernweave::{CompileOptions, DeviceKind, Error, Fusion, Result};

use super::kernels::{Mixing, Recipe};
use super::programs::{Memory, Program};
use crate::harness::{assert_same, seeds};

on_every_back_end!(programs_fused_vertically_match_the_host, programs_in_one_block_match_the_host);

fn programs_fused_vertically_match_the_host(device: &Device) -> Result<()> {
    run_programs(device, "vertical".parse()?)
}

fn programs_in_one_block_match_the_host(device: &Device) -> Result<()> {
    run_programs(device, Fusion::AUTO)
}

fn run_programs(device: &Device, fusion: Fusion) -> Result<()> {
    let options = CompileOptions::default().fusion(fusion);
    let (host, mut fused_tasks) = (Device::host_with_threads(1)?, 0);
    for seed in seeds(if device.kind() == DeviceKind::Cuda { 0..48 } else { 0..16 }) {
        fused_tasks += compare([device, &host], options, Program::new(seed))?;
    }
    assert_eq!(fused_tasks > 0, device.kind() != DeviceKind::Host);
    Ok(())
}

/// Returns how many tasks were fused.
fn compare(devices: [&Device; 2], options: CompileOptions, first: Program) -> Result<usize> {
    let mut both = Vec::new();
    for device in devices {
        let (mut memory, mut fragile_tasks) = (Memory::new(device)?, 0);
        let exe = device.compile_with(options, || fragile_tasks = first.record(&mut memory))?;
        both.push((exe, memory, fragile_tasks));
    }
    let fused_tasks = both[0].0.plan().counts().fused_tasks;
    let updates = [
        first,
        Program { factor: 77, offset: 6, ..first },
        Program { offset: 3, ..first },
        Program { rows: first.rows - usize::from(first.rows > 3), columns: 20, ..first },
    ];
    for (number, program) in (0..).zip(updates) {
        for (exe, memory, _) in &mut both {
            exe.update(|| _ = program.record(memory))?;
            exe.run()?;
            memory.param.set(number + 9);
            let reach = Some(number as usize % 3);
            memory.recipe.set(Recipe { mixing: Mixing::Rotate, factor: number, reach });
            exe.run()?;
        }
        let what = format!("{program:?}\n{}", both[0].0.plan());
        for (found, expected) in both[0].1.buffers.iter().zip(&both[1].1.buffers) {
            assert_same(&what, &found.to_vec()?, &expected.to_vec()?);
        }
    }
    if let Some(last) = both[0].2.checked_sub(1) {
        let program = Program { failing: Some(last * 2 / 3), ..first };
        let errors = [0, 1].map(|side| {
            let mut exe = devices[side]
                .compile_with(options, || _ = program.record(&mut both[side].1))
                .unwrap();
            exe.run().and_then(|run| run.wait()).unwrap_err()
        });
        assert!(matches!(errors[0], Error::KernelFailed { .. }), "{}", errors[0]);
        assert_eq!(errors[0].to_string(), errors[1].to_string(), "{program:?}");
    }
    Ok(fused_tasks)
}
