//! Keeps what a generic function makes once for each of its instances, which share its statics.

use std::any::TypeId;
use std::sync::OnceLock;

/// It only grows, and the usual one or two instances are found without a lock.
pub struct Instances<T>(OnceLock<(TypeId, T, Box<Self>)>);

impl<T> Instances<T> {
    #[expect(clippy::new_without_default, reason = "only statics hold it")]
    pub const fn new() -> Self {
        Self(OnceLock::new())
    }

    /// Each instance of the function has a closure of another type.
    #[inline]
    pub fn of<Make: Fn() -> T + 'static>(&self, make: Make) -> &T {
        let (key, mut next) = (TypeId::of::<Make>(), self);
        loop {
            let (found, value, rest) = next.0.get_or_init(|| (key, make(), Box::new(Self::new())));
            if *found == key {
                return value;
            }
            next = rest;
        }
    }
}
