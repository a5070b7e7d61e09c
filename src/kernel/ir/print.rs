//! The IR as text, for tests and for people.

use std::fmt::{self, Write};

use rustc_hash::FxHashMap;

use super::{
    Collective, Function, Id, Label, Op, Piece, Position, Primitive, Space, Statement, Threads,
    VariableId,
};

/// Numbers nodes and labels as it meets them, so that the text does not show what passes have removed.
struct Printer<'a> {
    function: &'a Function,
    nodes: FxHashMap<Id, String>,
    variables: FxHashMap<VariableId, String>,
    labels: FxHashMap<Label, usize>,
    name_counts: FxHashMap<&'a str, usize>,
    text: String,
}

impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (nodes, variables, labels, name_counts, text) = <_>::default();
        let mut printer = Printer { function: self, nodes, variables, labels, name_counts, text };
        write!(f, "kernel {}", self.name)?;
        for (what, size) in [("block", self.block), ("grid", self.grid)] {
            size.iter().try_for_each(|size| write!(f, " {what} {size:?}"))?;
        }
        printer.block(&self.body, 1)?;
        write!(f, " {{\n{}}}\n", printer.text)
    }
}

impl<'a> Printer<'a> {
    fn block(&mut self, block: &[Statement], depth: usize) -> fmt::Result {
        let margin = "    ".repeat(depth);
        for statement in block {
            let head = self.head(statement);
            write!(self.text, "{margin}{head}")?;
            let blocks = statement.blocks().enumerate();
            for (number, inner) in blocks.filter(|(number, it)| *number == 0 || !it.is_empty()) {
                self.text += if number == 0 { " {\n" } else { " else {\n" };
                self.block(inner, depth + 1)?;
                write!(self.text, "{margin}}}")?;
            }
            self.text.push('\n');
        }
        Ok(())
    }

    fn head(&mut self, statement: &Statement) -> String {
        let label = statement.label().map_or(String::new(), |label| self.label(label) + ": ");
        match statement {
            &Statement::Node(id) => self.node(id),
            Statement::If { condition, .. } => format!("if {}", self.value(*condition)),
            Statement::Loop(it) => {
                let unroll = it.unroll.map_or(String::new(), |count| format!(" unroll {count}"));
                let counter =
                    it.counter.map_or("loop".into(), |id| format!("for {}", self.node(id)));
                format!("{label}{counter}{unroll}")
            }
            Statement::Scope { threads: Threads::Same, .. } => label + "scope",
            Statement::Scope { threads: Threads::Each, .. } => label + "each thread",
            Statement::Scope { threads: Threads::First, .. } => label + "first thread",
            Statement::Break(label) => format!("break {}", self.label(*label)),
        }
    }

    fn node(&mut self, id: Id) -> String {
        let node = &self.function[id];
        let operands = Vec::from_iter(node.operands.iter().map(|&operand| self.value(operand)));
        let list = operands.join(", ");
        let text = match (node.op, &operands[..]) {
            (Op::Binary(operator), [a, b]) => format!("{a} {} {b}", operator.symbol()),
            (Op::Exact(operator), [a, b]) => format!("exact {a} {} {b}", operator.symbol()),
            (Op::Method(name), _) => format!("{name}({list})"),
            (Op::Counter { is_inclusive }, [start, end, step]) => {
                let step = if step == "1" { String::new() } else { format!(" by {step}") };
                format!("{start}..{}{end}{step}", if is_inclusive { "=" } else { "" })
            }
            (Op::Check(site), _) => format!("check {list} at site {}", site + 1),
            (Op::Print(pieces), _) => {
                let pieces = pieces.iter().map(|piece| match *piece {
                    Piece::Text(text) => format!(" {text:?}"),
                    Piece::Value(operand, _) => format!(" {}", operands[operand]),
                });
                format!("print{}", String::from_iter(pieces))
            }
            (op, _) => {
                let place = op.reads().or(op.writes()).map(|it| self.variable(it));
                let mut words = vec![mnemonic(op)];
                match (node.access(), place) {
                    (Some(access), Some(place)) => {
                        let indices = &operands[1..=access.indices.len()];
                        words.push(indices.iter().fold(place, |to, it| format!("{to}[{it}]")));
                        words.extend(access.value.map(|it| format!("<- {}", self.value(it))));
                        words
                            .extend((operands[0] != "true").then(|| format!("if {}", operands[0])));
                    }
                    (_, Some(place)) if !list.is_empty() => {
                        words.push(format!("{place} <- {list}"))
                    }
                    (_, place) => words.extend(place.or((!list.is_empty()).then_some(list))),
                }
                words.join(" ")
            }
        };
        if node.ty == super::Type::Unit {
            return text;
        }
        let name = format!("%{}", self.fresh(node.name.unwrap_or("")));
        let text = format!("{name}: {} = {text}", node.ty);
        self.nodes.insert(id, name);
        text
    }

    fn value(&self, id: Id) -> String {
        let node = &self.function[id];
        match (node.op, node.ty.innermost()) {
            (Op::Constant(bits), Primitive::Bool) => (bits != 0).to_string(),
            (Op::Constant(bits), Primitive::F32) => format!("{:?}", f32::from_bits(bits as u32)),
            (Op::Constant(bits), Primitive::F64) => format!("{:?}", f64::from_bits(bits)),
            (Op::Constant(bits), ty) => ty.integer(bits).to_string(),
            (Op::Argument(it) | Op::Length(it), _) => self.function.parameters[it].name.clone(),
            (Op::Position(position), _) => position_name(position),
            (Op::Coordinate(it, axis), _) => format!("{}.{}", snake(&it), ["x", "y", "z"][axis]),
            _ => self.nodes.get(&id).cloned().unwrap_or_else(|| format!("%undefined{}", id.0)),
        }
    }

    fn variable(&mut self, id: VariableId) -> String {
        let variable = &self.function[id];
        if let Space::Buffer { parameter, .. } | Space::Table { parameter } = variable.space {
            return self.function.parameters[parameter].name.clone();
        }
        if !self.variables.contains_key(&id) {
            let name = self.fresh(variable.name);
            self.variables.insert(id, name);
        }
        self.variables[&id].clone()
    }

    fn fresh(&mut self, name: &'a str) -> String {
        match (name, *self.name_counts.entry(name).and_modify(|it| *it += 1).or_insert(1)) {
            ("", count) => count.to_string(),
            (_, 1) => name.into(),
            (_, count) => format!("{name}.{count}"),
        }
    }

    fn label(&mut self, label: Label) -> String {
        let next = self.labels.len();
        format!("'{}", self.labels.entry(label).or_insert(next))
    }
}

fn mnemonic(op: Op) -> String {
    match op {
        Op::Atomic(combine, _)
        | Op::Reduce(combine, _)
        | Op::Contribute(combine, _)
        | Op::Collect(combine, _) => snake(&op) + "_" + &snake(&combine),
        Op::Warp(Collective::Reduce(combine)) => format!("warp_{}", snake(&combine)),
        Op::Warp(collective) => format!("warp_{}", snake(&collective)),
        _ => snake(&op),
    }
}

fn position_name(position: Position) -> String {
    let (whose, axis) = match position {
        Position::ThreadInGrid(axis) => ("thread", axis),
        Position::ThreadInBlock(axis) => ("local", axis),
        Position::BlockInGrid(axis) => ("block", axis),
        _ => return snake(&position),
    };
    format!("{whose}.{}", axis.map_or("index", |axis| ["x", "y", "z"][axis]))
}

/// The name of a variant, in snake case.
fn snake(variant: &impl fmt::Debug) -> String {
    let mut name = String::new();
    for c in format!("{variant:?}").chars().take_while(char::is_ascii_alphabetic) {
        name.extend((c.is_ascii_uppercase() && !name.is_empty()).then_some('_'));
        name.push(c.to_ascii_lowercase());
    }
    name
}
