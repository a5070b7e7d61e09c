use kernweave::kernels;

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Rows(u32);

unsafe fn risky() -> bool {
    true
}

kernels! {
    #[cuda(ptx = "")]
    unsafe extern {
        #[requires(x.len())]
        safe fn not_a_condition(x: &[f32]);

        #[requires(z.is_empty())]
        safe fn unknown_name(x: &[f32]);

        #[args(rows = x.len())]
        safe fn no_conversion(rows: Rows, x: &[f32]);

        #[requires(risky())]
        safe fn not_an_unsafe_context();

        #[args(flag = risky())]
        unsafe fn nor_in_an_unsafe_kernel(flag: bool);
    }
}

fn main() {}
