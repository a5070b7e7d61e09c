use kernweave::{Param, Slice, graph, kernels};

kernels! {
    #[cuda(ptx = "")]
    unsafe extern {
        #[requires(n <= x.len())]
        safe fn clear(n: usize, x: &mut [f32]);
    }
}

#[graph]
fn step(n: &Param<usize>, x: &mut Slice<f32>) {
    clear(n, x).over(1);
}

fn main() {}
