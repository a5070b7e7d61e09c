//! The kernels that the tutorials use.

kernweave::kernels! {
    unsafe extern {
        /// Adds `a` times `x` to `y`.
        #[host(|_, a, x, y| y.iter_mut().zip(x).for_each(|(y, x)| *y += a * x))]
        #[requires(x.len() == y.len())]
        pub safe fn axpy(a: f32, x: &[f32], y: &mut [f32]);

        /// Sets `y[i]` to the mean of `x[i]` and `x[i + 2]`.
        #[host(|_, x, y| (0..y.len()).for_each(|i| y[i] = (x[i] + x[i + 2]) / 2.0))]
        #[requires(x.len() == y.len() + 2)]
        pub safe fn smooth(x: &[f32], y: Out<f32>);

        /// Sets `y[0]` to the largest magnitude in `x`.
        #[host(|_, x, y| y[0] = x.iter().fold(0.0, |most, x| x.abs().max(most)))]
        #[requires(y.len() == 1)]
        pub safe fn largest(x: &[f32], y: Out<f32>);
    }
}
