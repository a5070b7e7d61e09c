//! Finds a recorded task's arguments again.

use crate::graph::{Access, Graph, Kernel, Parameter, ScalarBytes, Task};

pub(crate) enum Value<'a> {
    Scalar(&'a [u8]),
    /// It may be absent.
    Buffer(&'a Access),
    /// The bytes are the `usize`s of its shape, and then those of its pitches.
    View(&'a Access, &'a [u8]),
    Table(&'a [Access]),
}

pub(crate) struct Values<'a> {
    graph: &'a Graph,
    params: &'a [ScalarBytes],
    parameters: std::slice::Iter<'a, Parameter>,
    next_scalar: usize,
    next_access: usize,
    /// This counts the slices of the tables so far.
    in_tables: usize,
}

impl<'a> Values<'a> {
    #[inline]
    pub(in crate::graph) fn new(
        graph: &'a Graph,
        task: &Task,
        kernel: &'a Kernel,
        params: &'a [ScalarBytes],
    ) -> Self {
        let (next_scalar, next_access) =
            (task.scalars.start as usize, task.accesses.start as usize);
        Self {
            graph,
            params,
            parameters: kernel.parameters().iter(),
            next_scalar,
            next_access,
            in_tables: 0,
        }
    }

    /// Once all are taken, this is the first of the task's further accesses.
    pub fn next_unclaimed_access(&self) -> usize {
        let buffers_to_come = self.parameters.clone().filter(|parameter| parameter.mode.is_some());
        self.next_access + buffers_to_come.count() + self.in_tables
    }
}

impl<'a> Iterator for Values<'a> {
    type Item = (&'a Parameter, Value<'a>);

    // Each patched task goes through this for each argument.
    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let (parameter, graph) = (self.parameters.next()?, self.graph);
        if parameter.mode.is_some() {
            self.next_access += 1;
            let access = &graph.accesses[self.next_access - 1];
            if parameter.axes == 0 {
                return Some((parameter, Value::Buffer(access)));
            }
            let layout =
                &graph.scalars[self.next_scalar..][..parameter.layout_words() * size_of::<usize>()];
            self.next_scalar += layout.len();
            return Some((parameter, Value::View(access, layout)));
        }
        let offset = self.next_scalar;
        self.next_scalar += parameter.size;
        let bytes: &[u8] =
            match graph.param_uses.binary_search_by_key(&offset, |used| used.offset as usize) {
                Ok(used) if parameter.size > 0 => graph.param_uses[used].value(self.params),
                _ => &graph.scalars[offset..self.next_scalar],
            };
        if !parameter.is_table {
            return Some((parameter, Value::Scalar(bytes)));
        }
        let (first, count) =
            (self.next_unclaimed_access(), bytemuck::pod_read_unaligned::<u32>(bytes) as usize);
        self.in_tables += count;
        Some((parameter, Value::Table(&graph.accesses[first..][..count])))
    }
}
