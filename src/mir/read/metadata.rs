//! References to metadata, and the nodes that MIR spells out: expressions, locations and machine metadata.

use std::borrow::Cow;

use super::fields::items;
use super::lexer::Kind;
use super::parser::Parser;
use super::yaml::Node;
use super::{Read, fail};
use crate::ir::names;

const MAX_INLINING_DEPTH: usize = 200;

impl<'a> Parser<'_, 'a> {
    /// A node as llc prints it.
    pub fn metadata(&mut self, expectation: &str) -> Read<Cow<'a, str>> {
        let first = self.token.text;
        let text = match first {
            "!" => return self.numbered_metadata(),
            "!DIExpression" if self.rest.starts_with("()") => {
                self.start(&self.rest[2..])?;
                return Ok(self.since(first).into());
            }
            "!DIExpression" => self.expression()?,
            "!DILocation" => self.location(0)?,
            _ if self.token.kind == Kind::MetadataWord => {
                return self.fail(format!("use of unknown metadata keyword '{first}'"));
            }
            _ => return self.fail(expectation),
        };
        Ok(self.spelled_since(first, text))
    }

    /// `DILocation` and the like, or empty for a tuple. `node` is what [`Parser::metadata`] returned.
    pub fn metadata_kind<'n>(&'n self, node: &'n str) -> &'n str {
        let definition = node[1..].parse().ok().and_then(|number| self.module.ir.as_ref()?.metadata(number));
        definition.unwrap_or(node).get(1..).map_or("", names::leading)
    }

    fn numbered_metadata(&mut self) -> Read<Cow<'a, str>> {
        let mark = self.token.text;
        self.advance()?;
        let digits = self.token.text;
        let number = self.unsigned("expected metadata id after '!'")?;
        match self.module.ir.as_ref().and_then(|ir| ir.metadata(number)) {
            Some(node) if node.starts_with("!DIExpression(") => {
                Ok(node.split_inclusive(')').next().unwrap_or(node).into())
            }
            None if !self.scope.machine_metadata.contains(&number) => {
                fail(mark, format!("use of undefined metadata '!{number}'"))
            }
            _ if self.since(mark).len() == 1 + digits.len() => Ok(self.since(mark).into()),
            _ => Ok(format!("!{number}").into()),
        }
    }

    fn expression(&mut self) -> Read<String> {
        self.advance()?;
        self.expect(b'(')?;
        let mut elements = Vec::new();
        while !self.at(b')') && (elements.is_empty() || self.eat(b',')?) {
            let text = self.token.text;
            if self.token.kind != Kind::Word {
                self.unsigned64("expected unsigned integer")?;
            } else if text.starts_with("DW_OP_") || text.starts_with("DW_ATE_") {
                self.advance()?;
            } else {
                return self.fail(format!("invalid DWARF op '{text}'"));
            }
            elements.push(text);
        }
        self.expect(b')').map(|()| format!("!DIExpression({})", elements.join(", ")))
    }

    fn location(&mut self, depth: usize) -> Read<String> {
        const KEYS: [&str; 7] = ["line", "column", "scope", "inlinedAt", "isImplicitCode", "atomGroup", "atomRank"];
        if depth == MAX_INLINING_DEPTH {
            return self.fail(format!("locations are nested deeper than the limit of {MAX_INLINING_DEPTH}"));
        }
        self.advance()?;
        self.expect(b'(')?;
        let mut values: [String; KEYS.len()] = Default::default();
        let mut more = !self.at(b')');
        while more {
            let Some(key) = KEYS.iter().position(|&key| key == self.word()) else {
                return self.fail(format!("invalid DILocation argument '{}'", self.token.value));
            };
            self.advance()?;
            self.expect(b':')?;
            values[key] = self.location_field(KEYS[key], depth)?;
            more = self.eat(b',')?;
        }
        self.expect(b')')?;
        if values[0].is_empty() || values[2].is_empty() {
            return self.fail(if values[0].is_empty() {
                "DILocation requires line number"
            } else {
                "DILocation requires a scope"
            });
        }
        let fields = KEYS
            .iter()
            .zip(&values)
            .filter(|&(&key, value)| key == "line" || !matches!(value.as_str(), "" | "0" | "false"));
        Ok(format!(
            "!DILocation({})",
            fields.map(|(key, value)| format!("{key}: {value}")).collect::<Vec<_>>().join(", ")
        ))
    }

    fn location_field(&mut self, key: &str, depth: usize) -> Read<String> {
        match (key, self.token.text) {
            ("inlinedAt", "!DILocation") => self.location(depth + 1),
            ("scope" | "inlinedAt", "!") => {
                let node = self.numbered_metadata()?;
                match (key, self.metadata_kind(&node)) {
                    ("inlinedAt", "DILocation") => Ok(node.into_owned()),
                    ("inlinedAt", _) => self.fail("expected DILocation node"),
                    (_, "" | "DILocation" | "DILocalVariable" | "DIExpression") => self.fail("expected DIScope node"),
                    _ => Ok(node.into_owned()),
                }
            }
            ("scope" | "inlinedAt", _) => self.fail("expected metadata node"),
            ("isImplicitCode", value @ ("true" | "false")) => self.advance().map(|()| value.to_string()),
            ("isImplicitCode", _) => self.fail("expected true/false"),
            _ => self.unsigned64("expected unsigned integer").map(|number| number.to_string()),
        }
    }

    /// `machineMetadataNodes`: tuples of strings and of other nodes, which may come later.
    pub fn machine_metadata(&mut self, list: Option<Node<'_, 'a>>) -> Read<()> {
        let mut references = Vec::new();
        for node in items(list)? {
            self.whole(node.raw()?, "metadata node", |parser| parser.metadata_definition(&mut references))?;
            self.function.tables.metadata_nodes.push(node.string()?);
        }
        references
            .into_iter()
            .try_for_each(|reference| self.start(reference).and_then(|()| self.numbered_metadata()).map(drop))
    }

    fn metadata_definition(&mut self, references: &mut Vec<&'a str>) -> Read<()> {
        self.expect_or(b'!', "expected a metadata node")?;
        let number = self.unsigned("expected metadata id after '!'")?;
        self.expect(b'=')?;
        self.eat_word("distinct")?;
        self.expect_or(b'!', "expected a metadata node")?;
        self.expect_or(b'{', "expected '{' here")?;
        let mut more = !self.at(b'}');
        while more {
            let mark = self.token.text;
            self.expect_or(b'!', "expected '!' here")?;
            if self.token.kind == Kind::String {
                self.advance()?;
            } else {
                self.unsigned("expected metadata id after '!'")?;
                references.push(self.since(mark));
            }
            more = self.eat(b',')?;
        }
        self.expect_or(b'}', "expected end of metadata node")?;
        if self.scope.machine_metadata.insert(number) { Ok(()) } else { self.fail("Metadata id is already used") }
    }
}
