//! Intel's own driver compiles the examples' kernels, and accepts their lists.
//!
//! `scripts/with-level-zero intel` gives that driver with no hardware. No kernel runs there, so
//! these tests look at no result.

#[path = "../../examples/solve/kernels.rs"]
mod solve_kernels;

use kernweave::{Device, Result, scratch};
use serde_json::Value;

use crate::example::{command, file, run, run_on};
use crate::{dag, solve};
use solve_kernels::{add_scaled, dot, multiply, start, step_length};

/// Fails on any other driver, such as the test driver.
fn intel_device() -> Device {
    let device = Device::open("level-zero").unwrap_or_else(|error| panic!("{error}"));
    assert!(device.to_string().contains("Intel"), "{device} is not Intel's");
    device
}

fn product_has_f64() -> bool {
    match std::env::var("INTEL_PRODUCT").as_deref().unwrap_or("tgllp") {
        "pvc" => true,
        "tgllp" | "dg2" => false,
        other => panic!("INTEL_PRODUCT is the unknown `{other}`"),
    }
}

#[test]
#[ignore = "needs Intel's Level Zero driver"]
fn dag_is_accepted() {
    intel_device();
    let report = run_on("level-zero", "dag", file(dag::diamond()).path(), &[]).report();
    assert_eq!((&report["device"], &report["tasks"]), (&"level-zero:0".into(), &4.into()));
}

#[test]
#[ignore = "needs Intel's Level Zero driver"]
fn soak_is_accepted() {
    intel_device();
    for wait in ["never", "handles"] {
        // Enough for both kernels, a barrier and a full window of handles.
        let options = ["--device", "level-zero", "--tasks", "1100", "--wait", wait, "--json"];
        let outcome = run(command("soak").args(options));
        // The report comes only once every call has succeeded, and then the verdict on the values.
        let report: Value =
            serde_json::from_str(&outcome.stdout).unwrap_or_else(|_| panic!("{outcome:#?}"));
        assert_eq!(report["tasks"], 1100, "{report}");
        assert_eq!(report["events_created"], report["events_destroyed"], "{report}");
    }
}

#[test]
#[ignore = "needs Intel's Level Zero driver"]
fn solve_is_accepted_with_f64_and_refused_clearly_without() -> Result<()> {
    let device = intel_device();
    if product_has_f64() {
        // The example itself would wait for ever for its kernels to report convergence.
        take_one_step(&device)?;
        assert!(device.stats().tasks > 0);
    } else {
        let outcome = solve::solve("level-zero", solve::SMALL);
        outcome.assert_refused("needs `f64` arithmetic, which level-zero:0 does not have");
    }
    Ok(())
}

/// Takes the first step on the system 1 x = 1.
fn take_one_step(device: &Device) -> Result<()> {
    let (row_starts, columns) = (device.upload(&[0, 1])?, device.upload(&[0])?);
    let (ones, state, mut x) =
        (device.upload(&[1.0])?, device.upload(&[start(1.0, 1)])?, device.zeros(1)?);
    let mut exe = device.compile(|| {
        let (mut q, mut p_dot_q, mut alpha) = (scratch(1), scratch(1), scratch(1));
        multiply(&row_starts, &columns, &ones, &ones, &mut q).over(1);
        dot(&ones, &q, &mut p_dot_q).over(1);
        step_length(&p_dot_q, &state, &mut scratch(1), &mut alpha).over(1);
        add_scaled(1.0, &alpha, &ones, &mut x).over(1);
    })?;
    assert_eq!(exe.plan().counts().fused_tasks, 4);
    exe.run()?.wait()
}
