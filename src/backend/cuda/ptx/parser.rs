//! Parses a module's structure. Types and operand counts are left for the driver to check.
//!
//! Nothing here recurses, and every loop consumes a token or fails at the end of the text.

use std::collections::HashSet;

use super::cursor::{Cursor, Parsed, closer_of};
use super::lexer::{Kind, ParseError, Token};
use super::syntax::{
    Alias, Body, Directive, Function, Header, Instruction, Module, Operand, Parameter, Statement,
    Variable,
};

const LINKAGES: [&str; 4] = [".visible", ".extern", ".weak", ".common"];
const STATE_SPACES: [&str; 7] =
    [".reg", ".param", ".local", ".shared", ".global", ".const", ".tex"];

impl<'a> Module<'a> {
    pub(crate) fn parse(text: &'a str) -> Result<Self, ParseError> {
        Cursor::new(text)?.module(text)
    }
}

impl<'a> Cursor<'a> {
    fn module(mut self, text: &'a str) -> Parsed<Module<'a>> {
        let header = self.header()?;
        let (mut functions, mut variables, mut aliases) = (Vec::new(), Vec::new(), Vec::new());
        let (mut debug_names, mut defined) = (HashSet::new(), HashSet::new());
        while self.next.kind != Kind::End {
            let start = self.next.offset;
            self.skip_linkage()?;
            let keyword = self.advance()?;
            match keyword.text {
                ".entry" | ".func" => {
                    let function = self.function(start, keyword.text == ".entry")?;
                    let name = function.name;
                    if function.body.is_some() && !defined.insert(name.text) {
                        return Err(name.error(format!("`{}` is defined twice", name.text)));
                    }
                    functions.push(function);
                }
                ".alias" => aliases.push(self.alias()?),
                ".section" => debug_names.extend(self.section()?),
                ".file" => self.file()?,
                ".pragma" => self.pragma()?,
                space if STATE_SPACES.contains(&space) => variables.push(self.variable(space)?),
                _ => return Err(keyword.unexpected("a function, variable or directive")),
            }
        }
        Ok(Module { text, header, functions, variables, aliases, debug_names, names: self.names })
    }

    fn header(&mut self) -> Parsed<Header<'a>> {
        self.expect(".version")?;
        let version = self.advance()?;
        self.expect(".target")?;
        let mut targets = self.separated(Self::name)?;
        let (index, architecture) = (targets.iter().enumerate())
            .find_map(|(index, target)| Some((index, architecture_number(target.text)?)))
            .ok_or_else(|| targets[0].unexpected("an architecture such as `sm_90`"))?;
        Ok(Header {
            version: version_numbers(version.text)
                .ok_or_else(|| version.unexpected("a version such as `8.0`"))?,
            version_span: version.span(),
            architecture,
            architecture_span: targets.remove(index).span(),
            target_options: targets.iter().map(|option| option.text).collect(),
            address_bits: match self.eat(".address_size")? {
                true => self.integer()?,
                false => 32,
            },
        })
    }

    fn function(&mut self, start: usize, is_entry: bool) -> Parsed<Function<'a>> {
        if self.eat(".attribute")? {
            self.expect("(")?;
            self.names_until(")")?;
        }
        if !is_entry {
            let _results = self.parameters()?;
        }
        let name = self.name()?;
        let parameters = self.parameters()?;
        let mut directives = Vec::new();
        while self.next.kind == Kind::Dotted {
            let name = self.advance()?.text;
            let mut values = Vec::new();
            if name == ".pragma" {
                self.pragma()?;
            } else if self.next.kind == Kind::Number {
                values = self.separated(Self::integer)?;
            }
            directives.push(Directive { name, values });
        }
        let body = match self.eat(";")? {
            true => None,
            false => Some(self.body()?),
        };
        Ok(Function { is_entry, name, parameters, directives, body, span: start..self.consumed })
    }

    fn parameters(&mut self) -> Parsed<Vec<Parameter<'a>>> {
        if !self.eat("(")? || self.eat(")")? {
            return Ok(Vec::new());
        }
        let parameters = self.separated(Self::parameter)?;
        self.expect(")")?;
        Ok(parameters)
    }

    fn parameter(&mut self) -> Parsed<Parameter<'a>> {
        let qualifiers = self.qualifiers()?;
        if qualifiers.is_empty() {
            return Err(self.next.unexpected("a parameter"));
        }
        self.name()?;
        let is_array = self.next.text == "[";
        while self.eat("[")? {
            self.names_until("]")?;
        }
        Ok(Parameter { qualifiers, is_array })
    }

    fn qualifiers(&mut self) -> Parsed<Vec<&'a str>> {
        let mut qualifiers = Vec::new();
        while self.next.kind == Kind::Dotted {
            let qualifier = self.advance()?.text;
            if qualifier == ".align" {
                self.integer()?;
            } else if qualifier == ".attribute" {
                self.expect("(")?;
                self.names_until(")")?;
            }
            qualifiers.push(qualifier);
        }
        Ok(qualifiers)
    }

    fn variable(&mut self, space: &'a str) -> Parsed<Variable<'a>> {
        self.qualifiers()?;
        let initializers = self.separated(|cursor| {
            cursor.name()?;
            if cursor.eat("<")? {
                cursor.integer()?;
                cursor.expect(">")?;
            }
            while cursor.eat("[")? {
                cursor.names_until("]")?;
            }
            Ok(match cursor.eat("=")? {
                true => cursor.operand()?.names().to_vec(),
                false => Vec::new(),
            })
        })?;
        self.expect(";")?;
        Ok(Variable { space, initializer_names: initializers.concat() })
    }

    fn body(&mut self) -> Parsed<Body<'a>> {
        self.expect("{")?;
        let start = self.consumed;
        let mut statements = Vec::new();
        let mut depth = 1_usize;
        while depth > 0 {
            if self.eat("{")? {
                depth += 1;
            } else if self.eat("}")? {
                depth -= 1;
            } else {
                statements.extend(self.statement()?);
            }
        }
        Ok(Body { start, statements })
    }

    /// `None` for a statement that the tree does not keep.
    fn statement(&mut self) -> Parsed<Option<Statement<'a>>> {
        self.skip_linkage()?;
        let first = self.advance()?;
        match first.text {
            ";" => {}
            ".loc" => self.location()?,
            ".file" => self.file()?,
            ".pragma" => self.pragma()?,
            ".callprototype" | ".branchtargets" => drop(self.names_until(";")?),
            ".calltargets" => return Ok(Some(Statement::CallTargets(self.names_until(";")?))),
            space if STATE_SPACES.contains(&space) => {
                return Ok(Some(Statement::Variable(self.variable(space)?)));
            }
            "@" => {
                self.eat("!")?;
                let _predicate = self.name()?;
                let opcode = self.name()?;
                return self.instruction(opcode).map(Some);
            }
            _ if first.kind != Kind::Name => return Err(first.unexpected("a statement")),
            label if self.eat(":")? => return Ok(Some(Statement::Label(label))),
            _ => return self.instruction(first).map(Some),
        }
        Ok(None)
    }

    fn instruction(&mut self, opcode: Token<'a>) -> Parsed<Statement<'a>> {
        let mut modifiers = Vec::new();
        while self.next.kind == Kind::Dotted {
            modifiers.push(self.advance()?);
        }
        let operands = match self.next.text {
            ";" => Vec::new(),
            _ => self.separated(Self::operand)?,
        };
        self.expect(";")?;
        Ok(Statement::Instruction(Instruction { opcode, modifiers, operands }))
    }

    fn operand(&mut self) -> Parsed<Operand<'a>> {
        let first = self.next;
        let mut names = Vec::new();
        let mut after_value = false;
        loop {
            let token = self.next;
            match (token.kind, token.text) {
                (Kind::End | Kind::String, _) | (_, "," | ";" | ")" | "]" | "}" | "@") => break,
                // Two values in a row: a semicolon is missing, and an instruction would be hidden.
                (Kind::Name | Kind::Number, _) | (_, "{") if after_value => break,
                (Kind::Name, name) => names.push(name),
                _ => {}
            }
            self.advance()?;
            let closer = closer_of(token.text);
            if let Some(closer) = closer {
                names.extend(self.names_until(closer)?);
            }
            // A cast such as `(.u64)` is followed by its value.
            after_value = token.kind != Kind::Punctuation || matches!(closer, Some("]" | "}"));
        }
        if self.consumed <= first.offset {
            return Err(first.unexpected("an operand"));
        }
        Ok(match first.kind {
            Kind::Name if self.consumed == first.span().end => Operand::Name(first.text),
            _ if first.text == "(" => Operand::List(names),
            _ => Operand::Expression(names),
        })
    }

    fn alias(&mut self) -> Parsed<Alias<'a>> {
        let name = self.name()?.text;
        self.expect(",")?;
        let target = self.name()?.text;
        self.expect(";")?;
        Ok(Alias { name, target })
    }

    fn section(&mut self) -> Parsed<Vec<&'a str>> {
        self.take(Kind::Dotted, "a section name")?;
        self.expect("{")?;
        self.names_until("}")
    }

    /// `.file index "path"`, optionally with a time and a size.
    fn file(&mut self) -> Parsed<()> {
        self.integer()?;
        self.take(Kind::String, "a path")?;
        // LLVM may give the directory and the file's name apart.
        if self.next.kind == Kind::String {
            self.advance()?;
        }
        while self.eat(",")? {
            self.take(Kind::Number, "a number")?;
        }
        Ok(())
    }

    /// `.loc file line column`, optionally with where the code was inlined.
    fn location(&mut self) -> Parsed<()> {
        self.position()?;
        if self.eat(",")? {
            self.expect("function_name")?;
            if !self.eat(".debug_str")? {
                self.name()?;
            }
            if self.eat("+")? {
                self.integer()?;
            }
            self.expect(",")?;
            self.expect("inlined_at")?;
            self.position()?;
        }
        Ok(())
    }

    fn position(&mut self) -> Parsed<()> {
        (0..3).try_for_each(|_| self.integer().map(drop))
    }

    fn pragma(&mut self) -> Parsed<()> {
        self.separated(|cursor| cursor.take(Kind::String, "a string"))?;
        self.expect(";")
    }

    fn skip_linkage(&mut self) -> Parsed<()> {
        while LINKAGES.contains(&self.next.text) {
            self.advance()?;
        }
        Ok(())
    }
}

fn version_numbers(version: &str) -> Option<(u32, u32)> {
    let (major, minor) = version.split_once('.')?;
    Some((major.parse().ok()?, minor.parse().ok()?))
}

fn architecture_number(target: &str) -> Option<u32> {
    let (family, number) = target.split_once('_')?;
    let number = number.strip_suffix(['a', 'f']).unwrap_or(number);
    matches!(family, "sm" | "compute").then(|| number.parse().ok())?
}
