use kernweave::{graph, kernels};

kernels! {
    #[cuda(ptx = "")]
    unsafe extern {
        safe fn scale(a: f32, x: &[f32], y: Out<f32>);
    }
}

#[graph]
fn step(mut x: kernweave::Buffer<f32>) {
    scale(2.0, &x, &mut x).over(1);
}

fn main() {}
