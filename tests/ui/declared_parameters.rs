use kernweave::kernels;

kernels! {
    #[cuda(ptx = "")]
    unsafe extern {
        safe fn pointer(x: *const f32);
        safe fn reference(a: &f32);
        safe fn bare_slice(x: [f32]);
        safe fn vector(x: Vec<f32>);
        safe fn lifetime(x: &'static [f32]);
        safe fn out_of_slice(x: Out<[f32]>);
        safe fn optional_scalar(a: Option<f32>);
        safe fn anonymous_type(a: impl Copy);
        safe fn pattern((a, b): (u32, u32));
        safe fn method(&self);
        safe fn attribute(#[cfg(unix)] a: f32);
        safe fn twice(x: &[f32], x: Out<f32>);
        safe fn reserved(launch: u32);
    }
}

fn main() {
    // Calls of a kernel whose declaration is wrong add no errors.
    pointer(1, 2).over(3);
}
