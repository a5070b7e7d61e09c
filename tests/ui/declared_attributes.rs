use kernweave::kernels;

kernels! {
    unsafe extern {
        safe fn no_code();

        #[cuda(src = "")]
        safe fn unknown_key();

        #[cuda("kernel.cu")]
        safe fn no_key();

        #[cuda(source = "", ptx = "")]
        safe fn two_codes();

        #[cuda(ptx = "", options = ["-O3"])]
        safe fn options_for_ptx();

        #[cuda(entry = "other")]
        safe fn entry_alone();

        #[host]
        safe fn no_function();

        #[host(itself)]
        safe fn itself();
    }

    #[cuda(ptx = "")]
    unsafe extern {
        #[block(16, 16)]
        safe fn block_list();

        #[block(16)]
        #[block(32)]
        safe fn two_blocks();

        #[args(m = 1)]
        safe fn unknown_parameter(n: u32);

        #[args(x = 1)]
        safe fn derived_buffer(x: &[f32]);

        #[args(n = 1, n = 2)]
        safe fn derived_twice(n: u32);

        #[args(n = n + 1)]
        safe fn circular(n: u32);

        #[args(n = launch.threads()[0])]
        safe fn derived_from_size(n: u32);

        #[require(n > 0)]
        safe fn misspelt(n: u32);
    }
}

fn main() {}
