use kernweave::kernels;

kernels! {
    #[cuda(ptx = "")]
    extern {
        safe fn first();
        safe fn second();
    }

    #[cuda(ptx = "")]
    unsafe extern "system" {}

    #[cuda(ptx = "")]
    #[args(m = 1)]
    unsafe extern {
        safe fn third(n: u32);
    }
}

kernels! {
    #[cuda(ptx = "")]
    safe fn outside_a_block();
}

kernels! {
    #[cuda(ptx = "")]
    unsafe extern {
        safe fn no_semicolon()
        safe fn fourth();
    }
}

fn main() {
    // Calls of a kernel whose block is wrong add no errors.
    second().over(1);
    outside_a_block().over(1);
    fourth().over(1);
}
