//! Gives a launch with reductions scratch for its blocks' shares, and the tasks that combine those.
//!
//! The order of combining follows from the number of blocks alone, so it is the same wherever they run.

use std::sync::Arc;

use super::Recording;
use crate::error::Error;
use crate::graph::{Access, Description, Geometry, Kernel, Mode, Place, Span, Storage, Work};

/// One block combines up to so many shares.
const MAX_FOR_ONE_BLOCK: u64 = 8192;
/// Of more, each block takes about so many.
const SHARES_PER_BLOCK: u64 = 2048;

impl Recording {
    /// `close` makes the open launch of so many `blocks` a task. Its accesses at the `places` are for results.
    pub fn close_reducing(
        &mut self,
        (places, finish): (&[usize], &Kernel),
        blocks: u64,
        close: impl FnOnce(&mut Self),
    ) {
        let launch = self.draft;
        let Some(results) = self.results(places).filter(|_| blocks != 1) else {
            return close(self);
        };
        let Some(mut shares) = self.shares(&results, blocks) else { return close(self) };
        for (storage, place) in shares.iter().zip(places) {
            self.push_whole(storage, Mode::WRITE);
            if self.error.is_none() {
                self.graph.accesses.swap_remove(launch.first_access + place);
            }
        }
        close(self);
        while self.error.is_none() {
            let count = shares[0].description.len as u64;
            let blocks =
                if count > MAX_FOR_ONE_BLOCK { count.div_ceil(SHARES_PER_BLOCK) } else { 1 };
            self.open(Work::Kernel(finish), launch.location);
            self.draft.scope = launch.scope;
            shares.iter().for_each(|it| self.push_whole(it, Mode::READ));
            if blocks == 1 {
                results.iter().for_each(|&it| self.push(it));
            } else {
                shares = self.shares(&results, blocks).unwrap_or_default();
                shares.iter().for_each(|it| self.push_whole(it, Mode::WRITE));
            }
            let block = finish.0.block.map_or([1; 3], |it| it.size.map(|it| it as u32));
            self.close(Geometry { grid: [blocks as u32, 1, 1], block, shared_bytes: 0 });
            if blocks == 1 {
                break;
            }
        }
    }

    /// Fails the recording unless each result is one element.
    fn results(&mut self, places: &[usize]) -> Option<Vec<Access>> {
        // After an error some arguments may be missing.
        self.error.is_none().then_some(())?;
        let results = Vec::from_iter(
            places.iter().map(|it| self.graph.accesses[self.draft.first_access + it]),
        );
        for (result, &place) in results.iter().zip(places) {
            let len = result.range().len()
                / self.graph.buffers[result.buffer as usize].description.element_size;
            if len != 1 {
                let name = self.graph.work(self.draft.operation).argument_name(place);
                let problem = format!(
                    "`{name}` is the result of a reduction, and must have one element, not {len}"
                );
                self.refuse(|task| Error::InvalidArguments { task, problem });
                return None;
            }
        }
        Some(results)
    }

    fn shares(&mut self, results: &[Access], blocks: u64) -> Option<Vec<Arc<Storage>>> {
        let shares = results.iter().map(|result| {
            let element_size = self.graph.buffers[result.buffer as usize].description.element_size;
            let (len, location) =
                (usize::try_from(blocks).unwrap_or(usize::MAX), self.draft.location);
            let description = Description {
                place: Place::Scratch,
                is_variable: false,
                len,
                element_size,
                location,
            };
            Storage::register(description, self.owner(), None).inspect(|it| it.set_name("shares"))
        });
        shares.collect::<Result<_, _>>().map_err(|error| self.fail(error)).ok()
    }

    fn push_whole(&mut self, storage: &Storage, mode: Mode) {
        self.push_access(Span::whole(storage), mode, storage.description.element_size);
    }
}
