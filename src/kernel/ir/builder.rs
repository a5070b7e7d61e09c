//! Appends nodes to a block.

use super::{BOOL, Binary, Block, Function, Id, Op, Primitive, Space, Statement, Type, VariableId};

pub(crate) struct Builder<'a> {
    pub function: &'a mut Function,
    pub block: &'a mut Block,
}

impl Builder<'_> {
    pub fn push(&mut self, statement: Statement) {
        self.block.push(statement);
    }

    pub fn node(&mut self, op: Op, ty: Type, operands: &[Id]) -> Id {
        let id = self.function.add_node(op, ty, operands);
        self.push(Statement::Node(id));
        id
    }

    pub fn effect(&mut self, op: Op, operands: &[Id]) {
        self.node(op, Type::Unit, operands);
    }

    /// The result has the type of the first operand.
    pub fn like(&mut self, op: Op, operands: &[Id]) -> Id {
        self.node(op, self.function[operands[0]].ty.clone(), operands)
    }

    pub fn binary(&mut self, left: Id, operator: Binary, right: Id) -> Id {
        let ty = if operator.is_comparison() { BOOL } else { self.function[left].ty.clone() };
        self.node(Op::Binary(operator), ty, &[left, right])
    }

    /// The right operand is a constant of the left one's type.
    pub fn with_constant(&mut self, left: Id, operator: Binary, right: i128) -> Id {
        let right = self.function.integer(self.function[left].ty.innermost(), right);
        self.binary(left, operator, right)
    }

    pub fn select(&mut self, condition: Id, then: Id, otherwise: Id) -> Id {
        self.node(Op::Select, self.function[then].ty.clone(), &[condition, then, otherwise])
    }

    pub fn cast(&mut self, value: Id, to: Primitive) -> Id {
        if self.function[value].ty == to.into() {
            return value;
        }
        self.node(Op::Cast, to.into(), &[value])
    }

    /// Appends what `write` does, to run only if the `condition` holds.
    pub fn when(&mut self, condition: Id, write: impl FnOnce(&mut Builder<'_>)) {
        let then = self.apart(write);
        self.push(Statement::when(condition, then));
    }

    /// Gives what `write` appends, as a block of its own.
    pub fn apart(&mut self, write: impl FnOnce(&mut Builder<'_>)) -> Block {
        let mut block = Block::new();
        write(&mut self.function.build(&mut block));
        block
    }

    /// Gives whether all of the `conditions` hold.
    pub fn all(&mut self, conditions: impl IntoIterator<Item = Id>) -> Id {
        let all = conditions.into_iter().reduce(|all, next| self.binary(all, Binary::And, next));
        all.unwrap_or_else(|| self.function.boolean(true))
    }

    /// Declares a private variable, which is zero unless it is given a `value`.
    pub fn declare(&mut self, name: &'static str, ty: &Type, value: Option<Id>) -> VariableId {
        let variable = self.function.add_variable(name, ty.clone(), Space::Private);
        self.effect(Op::Declare(variable), value.as_slice());
        variable
    }

    /// Loads a whole variable.
    pub fn load(&mut self, variable: VariableId) -> Id {
        let always = self.function.boolean(true);
        self.node(Op::Load(variable), self.function[variable].ty.clone(), &[always])
    }

    pub fn store(&mut self, variable: VariableId, value: Id) {
        let always = self.function.boolean(true);
        self.effect(Op::Store(variable), &[always, value]);
    }
}
