//! Decides where each launch finds its fields and where it leaves them.
//!
//! A block would overwrite its neighbours' halos, so such a field moves between its **home** and a **twin** in scratch.
//! The launches that hold it, with no other user between them, are a chain, which must begin and end at home.

use std::collections::BTreeMap;

use super::Context;
use super::depth::Launch;
use super::draft::{Field, hull};
use crate::graph::Cells;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) enum Place {
    #[default]
    Home,
    Twin(usize),
}

/// Some cells of a field in one place, except for a box of them.
#[derive(Clone)]
pub(super) struct Transfer {
    pub place: Place,
    pub cells: Cells,
    pub except: Cells,
}

/// What one launch loads of one field, and what it stores.
pub(super) type Transfers = [Option<Transfer>; 2];

/// Gives each field of each launch its transfers. The error lists the launches that are alone in their chains, and
/// so cannot bring a field back.
pub(super) fn assign(
    context: &Context<'_>,
    launches: &[Launch<'_>],
) -> Result<Vec<Vec<Transfers>>, Vec<usize>> {
    // Each area has the launches that hold it since its last other use.
    let (mut open, mut stretches) = (BTreeMap::<usize, Vec<usize>>::new(), Vec::new());
    let mut next = 0;
    for task in 0..context.graph.len() {
        next += usize::from(launches.get(next).is_some_and(|it| it.draft.tasks.end == task));
        let launch = launches.get(next).filter(|it| it.draft.tasks.contains(&task));
        for (area, _) in context.areas.of_task(context.graph, task).flatten() {
            if launch.is_some_and(|it| it.draft.fields.iter().any(|it| it.area == area)) {
                let holders = open.entry(area).or_default();
                holders.extend((holders.last() != Some(&next)).then_some(next));
            } else {
                stretches.extend(open.remove_entry(&area));
            }
        }
    }
    let (mut all, mut alone) = (
        Vec::from_iter(launches.iter().map(|it| vec![Transfers::default(); it.draft.fields.len()])),
        Vec::new(),
    );
    for (area, holders) in stretches.into_iter().chain(open) {
        let mut chains = BTreeMap::<i64, Vec<(usize, usize)>>::new();
        for launch in holders {
            for (number, field) in
                launches[launch].draft.fields.iter().enumerate().filter(|it| it.1.area == area)
            {
                chains.entry(field.part).or_default().push((launch, number));
            }
        }
        for chain in chains.into_values() {
            match follow(&Vec::from_iter(chain.iter().map(|it| &launches[it.0].draft.fields[it.1])))
            {
                Some(transfers) => {
                    chain.iter().zip(transfers).for_each(|(at, it)| all[at.0][at.1] = it)
                }
                None => alone.push(chain[0].0),
            }
        }
    }
    if alone.is_empty() { Ok(all) } else { Err(alone) }
}

fn follow(chain: &[&Field]) -> Option<Vec<Transfers>> {
    // From the back, this finds the cells that no later task reads as each launch leaves them.
    let last = chain[chain.len() - 1];
    let mut unneeded =
        vec![if last.is_dead { last.cells.clone() } else { Cells::default() }; chain.len()];
    for (place, field) in chain.iter().enumerate().skip(1).rev() {
        let written = hull(&field.written);
        unneeded[place - 1] = match () {
            () if field.exposed.is_empty() && unneeded[place].contains(&field.cells) => {
                field.cells.clone()
            }
            () if field.is_fresh(&written) => written,
            () => field.unread(),
        };
    }
    let is_stored =
        Vec::from_iter(chain.iter().zip(&unneeded).map(|(field, it)| !it.contains(&field.cells)));
    let mut moves = Vec::from_iter(
        chain.iter().zip(&is_stored).map(|(field, &is_stored)| is_stored && field.needs_twin()),
    );
    let count = |moves: &[bool]| moves.iter().filter(|&&it| it).count();
    let mut is_odd = !last.is_dead && count(&moves) % 2 == 1;
    if let Some(staying) = (0..chain.len()).rfind(|&it| is_odd && is_stored[it] && !moves[it]) {
        (moves[staying], is_odd) = (true, false);
    }
    (!is_odd || count(&moves) > 1).then_some(())?;

    let mut place = Place::Home;
    let transfers = chain.iter().zip(unneeded).enumerate().map(|(number, (field, except))| {
        let from = place;
        place = match place {
            _ if !moves[number] => place,
            // An odd number of moves goes round two twins.
            Place::Home => Place::Twin(std::mem::take(&mut is_odd).into()),
            Place::Twin(1) => Place::Twin(0),
            Place::Twin(_) => Place::Home,
        };
        let cells = if moves[number] { field.cells.clone() } else { hull(&field.written) };
        let store = (!except.contains(&cells)).then_some(Transfer { place, cells, except });
        let stored = store.as_ref().map(|it| it.cells.clone()).unwrap_or_default();
        let load = Transfer {
            place: from,
            cells: hull(&field.exposed).hull(&stored),
            except: field.unread(),
        };
        [(!field.is_fresh(&stored)).then_some(load), store]
    });
    Some(transfers.collect())
}
