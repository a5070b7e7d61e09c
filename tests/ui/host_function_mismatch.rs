use kernweave::{Geometry, kernels};

fn takes_doubles(_: &Geometry, _: &mut [f64]) {}

fn takes_no_geometry(_: &mut [f32]) {}

kernels! {
    unsafe extern {
        #[host(takes_doubles)]
        safe fn first(x: &mut [f32]);

        #[host(takes_no_geometry)]
        safe fn second(x: &mut [f32]);

        #[host(|x| ())]
        safe fn third(x: &mut [f32]);
    }
}

fn main() {}
