//! The source variables that live in frame objects.
//!
//! When several share an object, llc prints their nodes run together, as in `'!17!23'`, and cannot read that. So the
//! object keeps the first, and each of the others gets a `DBG_VALUE` in every block that has code of its scope.

use std::borrow::Cow;

use rustc_hash::{FxHashMap, FxHashSet};

use super::fields::text;
use super::lexer::Kind;
use super::parser::Parser;
use super::yaml::Node;
use super::{Read, fail};
use crate::ir::Ir;
use crate::mir::frame::DEBUG_INFO_KEYS;
use crate::mir::{FrameIndex, InstId, Operand, Place, TextKind};
use crate::target::{Opcode, Props};

/// The nodes under [`DEBUG_INFO_KEYS`].
type Variable<'a> = [Cow<'a, str>; 3];

/// A scope, and the location of the call that it was inlined at, if any.
type Scope<'t> = (&'t str, Option<&'t str>);

impl<'a> Parser<'_, 'a> {
    /// What the three `debug-info-` fields of `entry` describe.
    pub fn variables(&mut self, entry: Node<'_, 'a>) -> Read<Vec<Variable<'a>>> {
        let mut variables: Vec<Variable> = Vec::new();
        let kinds = ["DILocalVariable", "DIExpression", "DILocation"];
        for (field, (key, kind)) in DEBUG_INFO_KEYS.into_iter().zip(kinds).enumerate() {
            let Some(nodes) = text(entry.get(key))? else { continue };
            for (number, node) in self.whole(nodes, "metadata node", Self::adjacent_nodes)?.into_iter().enumerate() {
                if self.metadata_kind(&node) != kind {
                    return fail(
                        entry.require(key)?.text(),
                        format!("expected a reference to a '{kind}' metadata node"),
                    );
                }
                if number == variables.len() {
                    variables.push(Variable::default());
                }
                variables[number][field] = node;
            }
        }
        if variables.len() > 1 && variables.iter().flatten().any(|node| node.is_empty()) {
            return fail(entry.text(), "expected as many expressions and locations as variables");
        }
        Ok(variables)
    }

    fn adjacent_nodes(&mut self) -> Read<Vec<Cow<'a, str>>> {
        let mut nodes = vec![self.metadata("expected a metadata node")?];
        while self.at(b'!') || self.token.kind == Kind::MetadataWord {
            nodes.push(self.metadata("expected a metadata node")?);
        }
        Ok(nodes)
    }

    /// The first variable of a frame object. The others wait for the body.
    pub fn variables_of_object(&mut self, entry: Node<'_, 'a>, index: FrameIndex) -> Read<Variable<'a>> {
        let mut variables = self.variables(entry)?.into_iter();
        let first = variables.next().unwrap_or_default();
        self.scope.sharing_variables.extend(variables.map(|variable| (index, variable)));
        Ok(first)
    }

    pub fn describe_sharing_variables(&mut self) {
        let variables = std::mem::take(&mut self.scope.sharing_variables);
        let Some(ir) = self.module.ir().filter(|_| !variables.is_empty()) else { return };
        for (first, number) in self.starts_of_scopes(ir, &variables) {
            let (function, (index, variable)) = (&mut self.function, &variables[number]);
            let [name, expression, location] = variable.clone().map(|node| function.texts.push(node));
            let [name, expression] = [name, expression].map(|node| Operand::Text(TextKind::Metadata, node));
            let value =
                function.create(Opcode::DBG_VALUE, &[Operand::Frame(*index), Operand::Imm(0), name, expression], first);
            function[value].debug_location = Some(location);
            function.insert(value, Place::Before(first));
        }
    }

    /// For each block, where code of the scope of each variable starts, with the variable's position in `variables`.
    fn starts_of_scopes(&self, ir: &Ir, variables: &[(FrameIndex, Variable)]) -> Vec<(InstId, usize)> {
        let (function, mut starts) = (&self.function, Vec::new());
        let mut by_scope: FxHashMap<Option<Scope>, Vec<usize>> = FxHashMap::default();
        for (number, (_, [.., location])) in variables.iter().enumerate() {
            by_scope.entry(scope_of(ir, location)).or_default().push(number);
        }
        for &block in &function.layout {
            let mut entered = FxHashSet::default();
            for inst in function.heads(block) {
                let opcode = function[inst].opcode;
                let is_code = !(opcode.is_phi() || opcode.is_position() || opcode.is_debug());
                let location = function[inst].debug_location.filter(|_| is_code);
                let mut scope = location.and_then(|location| scope_of(ir, &function.texts[location]));
                while let Some(inner) = scope.filter(|&scope| entered.insert(scope)) {
                    starts.extend(by_scope.get(&scope).into_iter().flatten().map(|&number| (inst, number)));
                    scope = enclosing(ir, inner);
                }
                if function.desc(inst).is(Props::TERMINATOR) {
                    break;
                }
            }
        }
        starts
    }
}

/// The text of a node, given a reference to it or the text itself.
fn definition<'t>(ir: &Ir<'t>, node: &'t str) -> &'t str {
    node.get(1..).and_then(|number| ir.metadata(number.parse().ok()?)).unwrap_or(node)
}

fn scope_in(node: &str) -> Option<&str> {
    node.split_once("scope: ")?.1.split([',', ')']).next()
}

fn scope_of<'t>(ir: &Ir<'t>, location: &'t str) -> Option<Scope<'t>> {
    let location = definition(ir, location);
    // The call's location may be spelled out, with fields of its own.
    let call = location.split_once("inlinedAt: ").map(|(_, rest)| match rest.starts_with("!DILocation") {
        true => rest,
        false => rest.split([',', ')']).next().unwrap_or(rest),
    });
    Some((scope_in(location)?, call))
}

fn enclosing<'t>(ir: &Ir<'t>, (scope, call): Scope<'t>) -> Option<Scope<'t>> {
    let node = definition(ir, scope);
    if node.starts_with("!DILexicalBlock") { Some((scope_in(node)?, call)) } else { scope_of(ir, call?) }
}
