//! How a kernel's arguments reach its code for GPUs.
//!
//! A declared kernel takes a word for each parameter. A `#[kernel]` also takes a slice's or a table's length
//! after its address, a view's shape and pitches after its own, a word for each field of a struct,
//! and last the report and the task's number.

use crate::graph::{Access, Graph, ParamUse, Parameter, ScalarBytes, Task};

#[derive(Clone, Debug, Default)]
pub(crate) struct Abi {
    pub words: Vec<Word>,
    /// These describe the words, for checking a signature.
    pub parameters: Vec<Parameter>,
    /// The slices of tables come after so many of a task's accesses.
    buffer_count: usize,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Word {
    /// The position of the declared parameter that it belongs to.
    pub declared: Option<usize>,
    pub source: Source,
}

/// Offsets count from a task's first scalar, and accesses from its first.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Source {
    Scalar {
        offset: usize,
        size: usize,
    },
    Address {
        access: usize,
    },
    Length {
        access: usize,
        element_size: usize,
    },
    /// The address of a table's entries, each of which is an address and a length.
    Table,
    TableLength {
        offset: usize,
    },
    Report,
    Task,
}

/// The value of a word for one task, short of the addresses that only a device knows.
#[derive(Clone, Copy)]
pub(crate) enum Passed<'a> {
    Scalar(&'a [u8]),
    Count(u64),
    /// The buffer may be absent.
    Address(&'a Access),
    /// The table's entries are those of the graph's accesses from this one on.
    Table(usize),
    Report,
    Task,
}

impl Abi {
    pub fn new(declared: &[Parameter], is_translated: bool) -> Self {
        let (mut abi, mut offset) = (Self::default(), 0);
        for (position, parameter) in declared.iter().enumerate() {
            let access = abi.buffer_count;
            abi.buffer_count += usize::from(parameter.mode.is_some());
            let mut push = |source, parameter| abi.push(Some(position), source, parameter);
            let length = |name| Parameter::scalar::<u64>(format!("{}_{name}", parameter.name));
            if parameter.is_table {
                push(Source::Table, Parameter::read::<u64>(parameter.name.clone()));
                push(Source::TableLength { offset }, length("len"));
            } else if parameter.mode.is_none() {
                let mut offset = offset;
                for part in parameter.parts.as_deref().unwrap_or(std::slice::from_ref(parameter)) {
                    push(Source::Scalar { offset, size: part.size }, part.clone());
                    offset += part.size;
                }
            } else {
                push(Source::Address { access }, parameter.clone());
                let layout: &[_] = match parameter.axes {
                    _ if !is_translated => &[],
                    0 => {
                        push(
                            Source::Length { access, element_size: parameter.size },
                            length("len"),
                        );
                        &[]
                    }
                    2 => &["rows", "columns", "pitch"],
                    _ => &["planes", "rows", "columns", "plane_pitch", "pitch"],
                };
                for (offset, name) in (offset..).step_by(size_of::<usize>()).zip(layout) {
                    push(Source::Scalar { offset, size: size_of::<usize>() }, length(name));
                }
            }
            offset += parameter
                .mode
                .map_or(parameter.size, |_| parameter.layout_words() * size_of::<usize>());
        }
        if is_translated {
            abi.push(None, Source::Report, Parameter::read_write::<u64>("report"));
            abi.push(None, Source::Task, Parameter::scalar::<u64>("task"));
        }
        abi
    }

    fn push(&mut self, declared: Option<usize>, source: Source, parameter: Parameter) {
        self.words.push(Word { declared, source });
        self.parameters.push(parameter);
    }
}

/// Where the arguments of a task, or of the launch that is being recorded, begin in a graph.
#[derive(Clone, Copy)]
pub(crate) struct DeviceArguments<'a> {
    pub graph: &'a Graph,
    pub first_access: usize,
    pub first_scalar: usize,
}

impl<'a> DeviceArguments<'a> {
    #[inline]
    pub fn access(self, access: usize) -> &'a Access {
        &self.graph.accesses[self.first_access + access]
    }

    /// The part of a `Param` that stands in for these bytes of the task's scalars.
    #[inline]
    pub fn param(self, offset: usize, size: usize) -> Option<ParamUse> {
        let (uses, offset) = (&self.graph.param_uses, (self.first_scalar + offset) as u32);
        let whole = *uses[..uses.partition_point(|it| it.offset <= offset)].last()?;
        let (within, size) = (offset - whole.offset, size as u32);
        (within < whole.size && size > 0).then_some(ParamUse {
            offset,
            size,
            skipped: whole.skipped + within,
            ..whole
        })
    }

    #[inline]
    fn bytes(self, offset: usize, size: usize) -> &'a [u8] {
        &self.graph.scalars[self.first_scalar + offset..][..size]
    }

    /// The bits of a word that is a length or a number, unless a `Param` may change them.
    #[inline(always)]
    pub fn fixed(self, source: Source) -> Option<u64> {
        let (offset, size) = match source {
            Source::Length { access, element_size } => {
                return Some((self.access(access).range().len() / element_size) as u64);
            }
            Source::TableLength { offset } => (offset, size_of::<u32>()),
            Source::Scalar { offset, size } if self.param(offset, size).is_none() => (offset, size),
            _ => return None,
        };
        let mut bits = [0; size_of::<u64>()];
        bits.get_mut(..size)?.copy_from_slice(self.bytes(offset, size));
        Some(u64::from_le_bytes(bits))
    }

    /// Gives each word of the ABI. `params` are the values of the graph's `Param`s.
    #[inline]
    pub fn passed(
        self,
        abi: &'a Abi,
        params: &'a [ScalarBytes],
    ) -> impl Iterator<Item = Passed<'a>> {
        let mut next_entry = self.first_access + abi.buffer_count;
        abi.words.iter().map(move |word| match word.source {
            Source::Scalar { offset, size } => match self.param(offset, size) {
                Some(used) => Passed::Scalar(used.value(params)),
                None => Passed::Scalar(self.bytes(offset, size)),
            },
            Source::Address { access } => Passed::Address(self.access(access)),
            Source::Table => Passed::Table(next_entry),
            Source::Length { .. } | Source::TableLength { .. } => {
                let count = self.fixed(word.source).expect("no `Param` is a length");
                if let Source::TableLength { .. } = word.source {
                    next_entry += count as usize;
                }
                Passed::Count(count)
            }
            Source::Report => Passed::Report,
            Source::Task => Passed::Task,
        })
    }
}

impl Graph {
    #[inline]
    pub(crate) fn device_arguments(&self, task: &Task) -> DeviceArguments<'_> {
        let (first_access, first_scalar) =
            (task.accesses.start as usize, task.scalars.start as usize);
        DeviceArguments { graph: self, first_access, first_scalar }
    }
}
