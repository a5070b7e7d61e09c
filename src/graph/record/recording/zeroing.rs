//! Puts fills ahead of a task, for the scratch that it would otherwise find unwritten.

use std::sync::Arc;

use smallvec::SmallVec;

use super::Recording;
use super::draft::Parked;
use crate::graph::{Access, Call, Geometry, Launched, Mode, Operation, Use};

impl Recording {
    #[cold]
    pub(super) fn zero_scratch(&mut self, geometry: Geometry) {
        let mut uses = SmallVec::<[_; 4]>::new();
        for place in self.draft.first_access..self.graph.accesses.len() {
            let access = self.graph.accesses[place];
            if !access.is_empty() && self.unwritten.contains_key(&access.buffer) {
                let used = self.use_of(place - self.draft.first_access, &access, geometry);
                // What an `Out` leaves unwritten shows through it.
                if !used.is_total {
                    self.graph.accesses[place].mode |= Mode::READ;
                }
                uses.push((access.buffer, used));
            }
        }
        // Reads go first, as the task may read what it also overwrites.
        let exposed = uses
            .iter()
            .flat_map(|(buffer, it)| it.exposed.iter().map(move |it| (buffer, it, true)));
        let overwritten = uses
            .iter()
            .flat_map(|(buffer, it)| it.overwritten.iter().map(move |it| (buffer, it, false)));
        let mut fills = Vec::new();
        for (&buffer, region, is_exposed) in exposed.chain(overwritten) {
            let Some(unwritten) = self.unwritten.get_mut(&buffer) else { continue };
            let gaps =
                if is_exposed { unwritten.take_gaps(region) } else { unwritten.remove(region) };
            fills.extend(gaps.iter().map(|gap| gap.access(buffer, Mode::WRITE)));
            if unwritten.is_empty() {
                self.unwritten.remove(&buffer);
            }
        }
        self.forget_dropped_scratch();
        if fills.is_empty() {
            return;
        }
        let (graph, scope) = (&mut self.graph, self.draft.scope);
        let parked = Parked::take(self.draft, graph);
        fills.into_iter().for_each(|access| graph.push_zeroing(access, scope));
        self.draft = parked.put_back(graph);
    }

    /// An `Out` is only a promise, so an overwrite needs a proof.
    fn use_of(&self, index: usize, access: &Access, geometry: Geometry) -> Use {
        let is_proven = match self.draft.operation {
            Operation::Copy | Operation::Fill => true,
            // A loop always writes its report, and its body zeroes its own scratch. Only the crate's own
            // library tasks can claim to overwrite.
            Operation::Call(call) => !matches!(self.graph.calls[call as usize], Call::Host(_)),
            // After an error some arguments may be missing.
            Operation::Kernel(_) if self.error.is_some() => false,
            Operation::Kernel(kernel) => {
                let (kernel, arguments) =
                    (&self.graph.kernels[kernel as usize], self.open_arguments());
                if kernel.covers(arguments, &geometry.threads(), |cover| cover.access == index) {
                    return Use::whole(access.region(), true);
                } else if let Some(launch) = Launched::new(kernel, arguments, geometry)
                    && let Some(word) = launch.word_of(index)
                    && let Some(uses) =
                        kernel.0.translation.as_ref().and_then(|it| it.uses.as_ref())
                {
                    return uses.of(&launch, word);
                }
                kernel.0.is_trusted
            }
        };
        Use::whole(access.region(), is_proven && access.mode == Mode::WRITE)
    }

    /// No task can read what is unwritten of a buffer that only the graph holds, unless it is parked.
    fn forget_dropped_scratch(&mut self) {
        if self.unwritten.len() > 2 * self.unwritten_kept + 4 && self.parked.is_empty() {
            let buffers = &self.graph.buffers;
            self.unwritten.retain(|&buffer, _| Arc::strong_count(&buffers[buffer as usize]) > 1);
            self.unwritten_kept = self.unwritten.len();
            self.unwritten.shrink_to(4 * self.unwritten_kept + 8);
        }
    }
}
