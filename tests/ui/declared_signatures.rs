use kernweave::kernels;

kernels! {
    #[cuda(ptx = "")]
    unsafe extern {
        safe fn generic<T>(x: &[T]);
        safe fn returns(x: &[f32]) -> f32;
        safe fn with_body(x: &[f32]) {}
        safe fn variadic(n: u32, ...);
        async fn asynchronous();
        const fn constant();
    }
}

fn main() {}
