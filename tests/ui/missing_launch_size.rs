use kernweave::{Slice, graph, kernels};

kernels! {
    #[cuda(ptx = "")]
    unsafe extern {
        safe fn scale(a: f32, x: &[f32], y: Out<f32>);
    }
}

#[graph]
fn step(x: &Slice<f32>, y: &mut Slice<f32>) {
    scale(2.0, x, y);
}

fn main() {}
