//! Keeps the bodies of very many loops and branches small, until the recording is known to be accepted.
//!
//! A body is a whole graph, and millions of them would not fit in the memory within which a recording
//! is refused. But they come from a few lines of code, so each is kept as its differences from a model:
//! the first body of the same shape from the same line.

use std::collections::VecDeque;
use std::panic::Location;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Recording, memory};
use crate::graph::{
    Access, Call, Control, Graph, Kernel, Name, ParamCell, ParamUse, ScopeRecord, Storage, Task,
};

/// The bodies among this many calls stay as they are, so that ordinary graphs pay nothing.
const FIRST_FOLDED: usize = 1024;

#[derive(Default)]
pub(super) struct Folds {
    /// The key is the address of the line's location, and then the shape.
    models: FxHashMap<Vec<usize>, Arc<Graph>>,
    differences: Differences,
}

/// Folds the last call, if it is a loop or a branch, by giving it its model for a body. Returns the
/// bytes that it keeps, or `None` if the call stays as it is.
fn fold(
    folds: &mut Option<Box<Folds>>,
    calls: &mut [Call],
    location: &'static Location<'static>,
) -> Option<usize> {
    let Some([.., Call::Control(Control { body, .. })]) = calls.get_mut(FIRST_FOLDED..) else {
        return None;
    };
    let Folds { models, differences } = &mut **folds.get_or_insert_default();
    let mut shape = Vec::with_capacity(16);
    shape.push(std::ptr::from_ref(location).addr());
    push_shape(body, &mut shape);
    let (key_bytes, mut bytes) = (size_of::<usize>() * (shape.capacity() + 16), 0);
    let model = models.entry(shape).or_insert_with(|| {
        bytes = key_bytes + memory::of_body(body);
        body.clone()
    });
    bytes += differences.note(model, body);
    *body = model.clone();
    Some(bytes)
}

impl Folds {
    /// Gives each call its own body back.
    pub fn unfold(mut self, calls: &mut [Call]) {
        self.differences.restore_bodies(&mut calls[FIRST_FOLDED..]);
    }
}

fn bodies(graph: &Graph) -> impl Iterator<Item = &Graph> {
    graph.calls.iter().filter_map(|call| Some(&*call.control()?.body))
}

/// Takes each array of a graph, with how to tell that two of its items are the same, and what one holds.
macro_rules! differences {
    ($($array:ident: $item:ty = $is_same:expr => $held:expr,)*) => {
        #[derive(Default)]
        struct Differences {
            $($array: Edits<$item>,)*
        }

        fn push_shape(graph: &Graph, shape: &mut Vec<usize>) {
            shape.extend([$(graph.$array.len()),*]);
            shape.extend(graph.calls.iter().map(|call| call.control().map_or(0, |it| it.kind as usize + 1)));
            bodies(graph).for_each(|body| push_shape(body, shape));
        }

        impl Differences {
            fn note(&mut self, model: &Graph, own: &Graph) -> usize {
                let bytes = 0 $(+ self.$array.note(&model.$array, &own.$array, $is_same, $held))*;
                bodies(model).zip(bodies(own)).fold(bytes, |sum, (model, own)| sum + self.note(model, own))
            }

            fn restore(&mut self, model: &Graph) -> Graph {
                let mut own = Graph { $($array: self.$array.restore(&model.$array),)* layout: None, origin: None, fused_parts: Vec::new(), obstacles: None };
                self.restore_bodies(&mut own.calls);
                own
            }
        }
    };
}

differences! {
    tasks: Task = PartialEq::eq => |_| 0,
    accesses: Access = PartialEq::eq => |_| 0,
    scalars: u8 = PartialEq::eq => |_| 0,
    buffers: Arc<Storage> = Arc::ptr_eq => |_| 0,
    kernels: Kernel = |a, b| a.id() == b.id() => |_| 0,
    calls: Call = is_same_but_for_its_body => memory::of_closure,
    params: ParamCell = Arc::ptr_eq => |_| 0,
    param_uses: ParamUse = PartialEq::eq => |_| 0,
    scopes: ScopeRecord = PartialEq::eq => |_| 0,
    labels: Name = PartialEq::eq => Name::share_of_bytes,
}

/// The shape has the kinds of loops and branches, and each other call has a closure of its own.
fn is_same_but_for_its_body(call: &Call, _: &Call) -> bool {
    call.control().is_some()
}

impl Differences {
    fn restore_bodies(&mut self, calls: &mut [Call]) {
        for call in calls {
            if let Call::Control(Control { body, .. }) = call {
                *body = Arc::new(self.restore(body));
            }
        }
    }
}

/// The items of one array, over all the bodies, that are not their model's.
struct Edits<T> {
    /// How many were the same before each.
    gaps: VecDeque<u32>,
    items: VecDeque<T>,
    last_gap: u32,
}

impl<T> Default for Edits<T> {
    fn default() -> Self {
        Self { gaps: VecDeque::new(), items: VecDeque::new(), last_gap: 0 }
    }
}

impl<T: Clone> Edits<T> {
    /// Returns the bytes that it keeps.
    fn note(
        &mut self,
        model: &[T],
        own: &[T],
        is_same: impl Fn(&T, &T) -> bool,
        held: impl Fn(&T) -> usize,
    ) -> usize {
        let mut bytes = 0;
        for (usual, item) in model.iter().zip(own) {
            if is_same(usual, item) && self.last_gap < u32::MAX {
                self.last_gap += 1;
            } else {
                self.gaps.push_back(std::mem::take(&mut self.last_gap));
                self.items.push_back(item.clone());
                bytes += size_of::<u32>() + size_of::<T>() + held(item);
            }
        }
        bytes
    }

    fn restore(&mut self, model: &[T]) -> Vec<T> {
        let restore = |usual: &T| {
            let edit = self.gaps.pop_front_if(|gap| *gap == 0).and_then(|_| self.items.pop_front());
            edit.unwrap_or_else(|| {
                self.gaps.front_mut().into_iter().for_each(|gap| *gap -= 1);
                usual.clone()
            })
        };
        model.iter().map(restore).collect()
    }
}

impl Recording {
    /// Weighs the open task, which is the last call.
    #[inline(never)]
    pub(super) fn weigh_call(&mut self) {
        let calls = &mut self.graph.calls;
        // A body is unfolded when it ends, so folding within one would only hide its weight.
        let folded = match self.surroundings.is_outermost() {
            true => fold(&mut self.folds, calls, self.draft.location),
            false => None,
        };
        self.weight
            .add_call(folded.or_else(|| calls.last().map(memory::of_whole_call)).unwrap_or(0));
    }
}
