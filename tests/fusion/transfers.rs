//! Fills and copies in shared launches.

use kernweave::prelude::*;
use kernweave::{Element, Fusion, Result};

use crate::harness::{gpu, is_fused, launch_candidates, with};

const CELL: usize = 4200;

/// Every start and length is a multiple of the element, so small ones meet every alignment.
fn check<T: Element + PartialEq + std::fmt::Debug>(value: fn(usize) -> T) -> Result<()> {
    let (device, lens) = (gpu(), [1, 2, 3, 4, 5, 15, 16, 17, 33, 255, 4097]);
    let first = Vec::from_iter((0..2 * CELL * lens.len()).map(value));
    for fusion in launch_candidates() {
        let (from, mut to, mut expected) =
            (device.upload(&first)?, device.upload(&first)?, first.clone());
        let mut exe = device.compile_with(with(fusion), || ())?;
        // The later graphs are patches of the first.
        for shift in 0..6 {
            let places = lens.iter().enumerate().flat_map(|(cell, &len)| {
                [0, 1].map(|kind| ((2 * cell + kind) * CELL + shift * cell % 17, len, kind == 0))
            });
            exe.update(|| {
                for (start, len, is_fill) in places.clone().chain(places.clone()) {
                    match is_fill {
                        true => fill(&mut to[start..][..len], value(start + 7)),
                        false => copy(&from[shift * 4 + len % 4..][..len], &mut to[start..][..len]),
                    }
                }
            })?;
            crate::harness::runs_until(|| {
                exe.run()?.wait()?;
                Ok(fusion == Fusion::OFF || is_fused(&exe))
            })?;
            for (start, len, is_fill) in places {
                match is_fill {
                    true => expected[start..][..len].fill(value(start + 7)),
                    false => expected[start..][..len]
                        .copy_from_slice(&first[shift * 4 + len % 4..][..len]),
                }
            }
            assert!(to.to_vec()? == expected, "shift {shift}:\n{}", exe.plan());
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn they_write_just_their_bytes_at_any_alignment() -> Result<()> {
    check(|it| (it * 7 + it / 256) as u8)?;
    check(|it| (it * 0x1357) as u16)?;
    check(|it| (it * 0x1357_9bdf) as u32)?;
    check(|it| [it as u32, !(it as u32)])
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn one_that_outgrows_its_launch_or_turns_to_the_host_stays_right() -> Result<()> {
    let device = gpu();
    let (mut x, mut y) = (device.zeros::<u32>(1 << 22)?, device.zeros::<u32>(1 << 22)?);
    let mut pinned = device.host_buffer::<u32>(1 << 22)?;
    let mut record = |len: usize, to: &mut Slice<u32>| {
        for step in 0..10 {
            fill(&mut x[..len], step + len as u32);
            copy(&x[..len], &mut to[..len]);
        }
    };
    let mut exe = device.compile(|| record(100, &mut y))?;
    assert!(is_fused(&exe), "{}", exe.plan());
    for len in [100, 1 << 22, 99] {
        exe.update(|| record(len, &mut pinned))?;
        exe.run()?;
        exe.update(|| record(len, &mut y))?;
        exe.run()?;
        let expected = vec![9 + len as u32; len];
        assert!(y[..len].to_vec()? == expected && pinned[..len].to_vec()? == expected);
    }
    Ok(())
}
