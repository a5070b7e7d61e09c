use kernweave::kernels;

kernels! {
    unsafe extern {
        #[level_zero]
        safe fn no_arguments();

        #[level_zero(ptx = "")]
        safe fn key_of_another_gpu();

        #[level_zero(source = "", spirv = b"")]
        safe fn two_codes();

        #[level_zero(source = "")]
        #[level_zero(source = "")]
        safe fn two_sources();

        #[level_zero(spirv = b"", options = ["-DTILE=16"])]
        safe fn options_for_spirv();

        #[level_zero(spirv = "scale.spv")]
        safe fn path_for_spirv();
    }

    #[cuda(source = "")]
    unsafe extern {
        #[level_zero(entry = "other")]
        safe fn entry_for_the_code_of_another_gpu();
    }

    #[level_zero(spirv = b"")]
    unsafe extern {
        #[level_zero(options = ["-DTILE=16"])]
        safe fn options_for_the_blocks_spirv();
    }

    #[level_zero(options = ["-DTILE=16"])]
    unsafe extern {
        #[level_zero(source = "")]
        safe fn in_a_block_with_only_options();
    }
}

fn main() {}
