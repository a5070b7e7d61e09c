//! Accounts for memory before it is allocated.

use rustc_hash::FxHashSet;

use super::Text;

/// What an entry of a map, or a small allocation, costs beyond its contents.
pub(super) const OVERHEAD: usize = 64;

#[derive(Clone, Copy)]
pub(super) enum Claim {
    /// The first of its sort, which may use the whole budget.
    New,
    /// One more of many, which leaves a quarter for what is new.
    Repeat,
}

pub(super) struct Budget {
    limit: usize,
    used: usize,
}

impl Budget {
    pub fn new(limit: usize) -> Self {
        Self { limit, used: 0 }
    }

    pub fn take(&mut self, claim: Claim, bytes: usize) -> Option<()> {
        let limit = match claim {
            Claim::New => self.limit,
            Claim::Repeat => self.limit / 4 * 3,
        };
        self.used = self.used.checked_add(bytes).filter(|&used| used <= limit)?;
        Some(())
    }

    pub fn give_back(&mut self, bytes: usize) {
        self.used = self.used.saturating_sub(bytes);
    }

    /// Pays for capacity. That grows by an eighth, since doubling would strand half of a budget.
    pub fn push<T>(&mut self, claim: Claim, list: &mut Vec<T>, item: T) -> Option<()> {
        if list.len() == list.capacity() {
            let more = list.len() / 8 + 1;
            self.take(claim, more * size_of::<T>())?;
            list.reserve_exact(more);
        }
        list.push(item);
        Some(())
    }
}

/// One copy of each text, paid for by the budget that first needs it.
#[derive(Default)]
pub(super) struct Texts(FxHashSet<Text>);

impl Texts {
    pub fn share(&mut self, text: &str, budget: &mut Budget, claim: Claim) -> Option<Text> {
        if let Some(known) = self.0.get(text) {
            return Some(known.clone());
        }
        budget.take(claim, text.len() + OVERHEAD)?;
        let text = Text::from(text);
        self.0.insert(text.clone());
        Some(text)
    }
}
