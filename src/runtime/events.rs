//! Pools of events.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::backend::{Backend, Handle};
use crate::error::Result;
use crate::plan::Visibility;

const POOL_SIZE: usize = 64;

/// An event on loan. It goes back to its pool when dropped, so it must be held until its signal and
/// every wait for it have passed.
pub(super) struct Event {
    pub handle: Handle,
    pool: u64,
    pools: Arc<EventPools>,
}

struct Pool {
    id: u64,
    visibility: Visibility,
    fresh: Vec<Handle>,
    used: Vec<Handle>,
    on_loan: usize,
}

#[derive(Default)]
struct State {
    pools: Vec<Pool>,
    next_id: u64,
}

pub(super) struct EventPools {
    backend: Arc<dyn Backend>,
    state: Mutex<State>,
}

impl EventPools {
    pub fn new(backend: Arc<dyn Backend>) -> Arc<Self> {
        Arc::new(Self { backend, state: Mutex::default() })
    }

    /// An unsignalled event.
    pub fn take(self: &Arc<Self>, visibility: Visibility) -> Result<Event> {
        let state = &mut *self.state.lock();
        let position = match state
            .pools
            .iter()
            .rposition(|pool| pool.visibility == visibility && pool.on_loan < POOL_SIZE)
        {
            Some(position) => position,
            None => {
                let fresh = self.backend.create_events(visibility, POOL_SIZE)?;
                state.next_id += 1;
                state.pools.push(Pool {
                    id: state.next_id,
                    visibility,
                    fresh,
                    used: Vec::new(),
                    on_loan: 0,
                });
                state.pools.len() - 1
            }
        };
        let pool = &mut state.pools[position];
        if let Some(used) = pool.used.last() {
            self.backend.reset_event(used)?;
        }
        let handle = pool
            .used
            .pop()
            .or_else(|| pool.fresh.pop())
            .expect("the pool has an event that is not on loan");
        pool.on_loan += 1;
        Ok(Event { handle, pool: pool.id, pools: self.clone() })
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        let pools = &mut self.pools.state.lock().pools;
        let position = pools.partition_point(|pool| pool.id < self.pool);
        let pool = &mut pools[position];
        pool.used.push(self.handle.clone());
        pool.on_loan -= 1;
        let visibility = pool.visibility;
        let is_spare = |pool: &&Pool| pool.visibility == visibility && pool.on_loan == 0;
        if pool.on_loan == 0 && pools.iter().filter(is_spare).count() > 1 {
            pools.remove(position);
        }
    }
}
