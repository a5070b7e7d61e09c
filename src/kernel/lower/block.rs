//! Lowers the block form, whose own code every thread runs alike.

use std::mem;

use super::{Exit, Lowered, Lowering, Values};
use crate::__kernel::ir::{
    Binary, Block, Collective, Combine, Id, Op, Primitive, Space, Statement, Threads, Type,
    VariableId,
};
use crate::__kernel::syntax::{Expr, Site};
use crate::graph::shortest_warp;

impl Lowering<'_> {
    /// Lowers a closure that each thread runs, and whose value goes to `result`.
    pub(super) fn each_thread(&mut self, result: Vec<VariableId>, body: &Expr) -> Lowered<()> {
        let label = self.function.add_label();
        let exit = mem::replace(&mut self.frame.exit, Exit { label, result: result.clone() });
        self.is_block_level = false;
        self.scope(label, Threads::Each, |it| it.store_value(&result, body))?;
        (self.frame.exit, self.is_block_level) = (exit, true);
        Ok(())
    }

    pub(super) fn reduce(&mut self, combine: Combine, ty: &Type, body: &Expr) -> Lowered<Id> {
        let own = self.own_value(ty, body)?;
        let partials = self.common_variable("partials", ty, Space::Partials, 0);
        Ok(self.build().like(Op::Reduce(combine, partials), &[own]))
    }

    pub(super) fn across_warps(
        &mut self,
        collective: Collective,
        lane: Option<&(Expr, Site)>,
        ty: &Type,
        body: &Expr,
    ) -> Lowered<Id> {
        let lane = lane.map(|(lane, site)| self.lane(lane, *site)).transpose()?;
        let operands = Vec::from_iter([self.own_value(ty, body)?].into_iter().chain(lane));
        Ok(self.build().like(Op::Warp(collective), &operands))
    }

    /// Fails unless every warp has the lane, and then goes on with the first.
    fn lane(&mut self, lane: &Expr, site: Site) -> Lowered<Id> {
        let (lane, lanes) = (self.operand(lane)?, shortest_warp(self.function.block_threads()));
        let exists = self.build().with_constant(lane, Binary::Less, lanes as i128);
        self.check(exists, site);
        let first = self.count(0);
        let lane = self.build().select(exists, lane, first);
        Ok(self.build().cast(lane, Primitive::U32))
    }

    /// Gives what a closure has given this thread.
    fn own_value(&mut self, ty: &Type, body: &Expr) -> Lowered<Id> {
        let own = self.build().declare("own", ty, None);
        self.each_thread(vec![own], body)?;
        Ok(self.build().load(own))
    }

    /// In a block's own code, only one thread does what `lower` appends.
    pub(super) fn once_a_block(
        &mut self,
        lower: impl FnOnce(&mut Self) -> Lowered<Values>,
    ) -> Lowered<Values> {
        if !self.is_block_level {
            return lower(self);
        }
        // A helper that it calls runs in the one thread too.
        self.is_block_level = false;
        let (body, values) = self.nested(lower)?;
        self.is_block_level = true;
        Ok(self.first_thread(body, &values.unwrap_or_default()))
    }

    /// Has one thread run `body`, and gives every thread its `values`.
    pub(super) fn first_thread(&mut self, mut body: Block, values: &[Id]) -> Values {
        let exchanges = Vec::from_iter(values.iter().enumerate().map(|(number, &value)| {
            let ty = self.function[value].ty.clone();
            let alike = values[..number].iter().filter(|&&it| self.function[it].ty == ty).count();
            // No user's variable has this name.
            let exchange = self.common_variable("exchange#", &ty, Space::Shared, alike);
            self.function.build(&mut body).store(exchange, value);
            exchange
        }));
        let label = self.function.add_label();
        self.statements.push(Statement::Scope { label, threads: Threads::First, body });
        self.load_all(&exchanges)
    }

    /// All who ask for the same get one variable, after the `skipped` ones that are like it.
    pub(super) fn common_variable(
        &mut self,
        name: &'static str,
        ty: &Type,
        space: Space,
        skipped: usize,
    ) -> VariableId {
        let all = self.function.variables();
        let found =
            all.filter(|(_, it)| it.name == name && it.ty == *ty && it.space == space).nth(skipped);
        let found = found.map(|(id, _)| id);
        found.unwrap_or_else(|| self.function.add_variable(name, ty.clone(), space))
    }
}
