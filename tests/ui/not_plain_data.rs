use kernweave::kernels;

#[derive(Clone, Copy)]
struct Settings {
    gain: f32,
}

kernels! {
    unsafe extern {
        #[host(|_, settings, x| x[0] *= settings.gain)]
        safe fn by_value(settings: Settings, x: &mut [f32]);

        #[host(|_, _| ())]
        safe fn in_buffer(settings: &[Settings]);
    }
}

fn main() {}
