#![deny(warnings, unsafe_code)]

use kernweave::prelude::*;

#[kernel]
fn wasteful(at: Thread, ignored: u32, y: Out<u8>) {
    let mut forgotten = at.index();
    y[0] = 256;
    unsafe { *y.get_unchecked_mut(1) = 0 };
}

fn main() {
    let mut y = Device::host().unwrap().zeros(2).unwrap();
    wasteful(0, &mut y).over(1);
}
