use kernweave::Result;
use kernweave::prelude::*;

use crate::kernels::axpy;

#[test]
fn host_buffers_carry_data_in_and_out() -> Result<()> {
    let device = Device::host()?;
    // ANCHOR: host_buffers
    let mut input = device.host_buffer::<f32>(2)?;
    let mut output = device.host_buffer::<f32>(2)?;
    let mut exe = device.compile(|| {
        let (mut x, mut y) = (scratch(2), scratch(2));
        copy(&input, &mut x);
        axpy(2.0, &x, &mut y).over(2);
        copy(&y, &mut output);
    })?;
    for value in [1.0, 5.0] {
        input.write()?.fill(value); // the guard ends with the statement
        exe.run()?;
        assert_eq!(*output.read()?, [2.0 * value; 2]);
    }
    // ANCHOR_END: host_buffers
    Ok(())
}
