//! Which devices a driver's machine has, and drivers that will not do.

use kernweave::prelude::*;
use kernweave::{DeviceKind, Error, Result};

use crate::alone;
use crate::child::in_child;

const NO_CUDA: (&str, &str) = ("CUDA_VISIBLE_DEVICES", "");

#[track_caller]
fn assert_unavailable<T: std::fmt::Debug>(opened: Result<T>, fragment: &str) {
    let Err(error @ Error::DeviceUnavailable { .. }) = opened else { panic!("got {opened:?}") };
    assert!(error.to_string().contains(fragment), "`{fragment}` is missing from: {error}");
}

#[test]
#[ignore = "needs the Level Zero test driver"]
fn without_cuda_the_best_device_is_the_first_of_the_driver() {
    in_child(
        "opening::without_cuda_the_best_device_is_the_first_of_the_driver",
        &[NO_CUDA],
        || {
            let all = Device::all().unwrap();
            assert_eq!(
                Vec::from_iter(all.iter().map(Device::name)),
                ["level-zero:0", "level-zero:1", "host"]
            );
            let best = Device::best().unwrap();
            assert_eq!((best.name(), best.kind()), ("level-zero:0", DeviceKind::LevelZero));
            assert_eq!(Device::open("level-zero:1").unwrap().to_string(), all[1].to_string());
            assert_unavailable(Device::level_zero(2), "the number of Level Zero GPUs is 2");
        },
    );
}

#[test]
#[ignore = "needs the Level Zero test driver"]
fn a_driver_with_no_gpu_leaves_the_host() {
    let environment = [NO_CUDA, ("ZE_TEST_DRIVER_DEVICES", "0")];
    in_child("opening::a_driver_with_no_gpu_leaves_the_host", &environment, || {
        assert_unavailable(Device::open("level-zero"), "finds no driver with a GPU");
        assert_eq!(Device::best().unwrap().name(), "host");
    });
}

#[test]
#[ignore = "needs the Level Zero test driver"]
fn a_loader_with_no_driver_leaves_the_host() {
    let environment = [NO_CUDA, ("ZE_ENABLE_ALT_DRIVERS", "libze_absent.so")];
    in_child("opening::a_loader_with_no_driver_leaves_the_host", &environment, || {
        assert_unavailable(Device::open("level-zero"), "finds no driver with a GPU");
        assert_eq!(Device::best().unwrap().name(), "host");
    });
}

#[test]
#[ignore = "needs the Level Zero test driver"]
fn an_old_driver_is_an_error_and_no_reason_to_fall_back() {
    let environment = [NO_CUDA, ("ZE_TEST_DRIVER_API_VERSION", "1.0")];
    in_child("opening::an_old_driver_is_an_error_and_no_reason_to_fall_back", &environment, || {
        assert_unavailable(Device::level_zero(0), "version 1.0 of the API, and 1.2 is needed");
        assert_unavailable(Device::best(), "KERNWEAVE_DEVICE=host");
        assert_unavailable(Device::all(), "1.2 is needed");
    });
}

#[test]
#[ignore = "needs the Level Zero test driver"]
fn one_device_refuses_the_buffers_of_the_other() {
    alone(|| {
        let (first, second) = (Device::level_zero(0)?, Device::level_zero(1)?);
        let mut x = first.zeros::<u32>(1)?;
        let error = second.compile(|| fill(&mut x, 1)).unwrap_err();
        assert!(matches!(error, Error::ForeignBuffer { .. }), "{error}");
        Ok(())
    });
}

#[test]
#[ignore = "needs the Level Zero test driver"]
fn a_source_can_choose_its_precision_by_the_device() {
    kernels! {
        #[level_zero(source = "
            #ifdef cl_khr_fp64
            typedef double real;
            #else
            typedef float real;
            #endif
            kernel void nudge(global float* x) { x[0] = ((real)x[0] + (real)x[1]) - (real)x[0]; }")]
        unsafe extern {
            #[requires(x.len() == 2)]
            safe fn nudge(x: &mut [f32]);
        }
    }
    alone(|| {
        for (ordinal, kept) in [(0, 1.0), (1, 0.0)] {
            let device = Device::level_zero(ordinal)?;
            let mut x = device.upload(&[1e9, 1.0])?;
            device.compile(|| nudge(&mut x).block(1).grid(1))?.run()?;
            assert_eq!(x.to_vec()?[0], kept);
        }
        Ok(())
    });
}
