//! Boolean expressions over features, as in REQUIRES, UNSUPPORTED, XFAIL and `%if`.

use std::collections::BTreeSet;

use fancy_regex::Regex;

use crate::error::Result;

const MAX_DEPTH: usize = 100;

pub struct Condition {
    pub text: String,
    /// The line of the test on which it starts.
    pub line: usize,
    root: Node,
}

enum Node {
    Feature(Feature),
    Not(Box<Node>),
    All(Vec<Node>),
    Any(Vec<Node>),
}

pub struct Feature {
    pub name: String,
    /// Set if the name has a `{{regex}}` in it. It matches whole names.
    pattern: Option<Regex>,
}

impl Feature {
    pub fn is_in(&self, features: &BTreeSet<String>) -> bool {
        match &self.pattern {
            Some(pattern) => {
                let mut names = features.iter().map(String::as_str).chain(["true"]);
                names.any(|name| pattern.is_match(name).unwrap_or(false))
            }
            None => self.name == "true" || features.contains(&self.name),
        }
    }
}

impl Condition {
    pub fn parse(text: &str, line: usize) -> Result<Self> {
        let mut parser = Parser { rest: text };
        let root = parser.any(0).and_then(|root| match parser.rest.trim().is_empty() {
            true => Ok(root),
            false => Err(parser.expected("`&&`, `||` or the end")),
        });
        let text = text.trim().to_owned();
        let root = root.map_err(|error| format!("in `{text}`: {error}"))?;
        Ok(Self { text, line, root })
    }

    pub fn holds(&self, features: &BTreeSet<String>) -> bool {
        self.root.holds(features)
    }

    /// The features that it names.
    pub fn features(&self) -> Vec<&Feature> {
        let (mut pending, mut found) = (vec![&self.root], Vec::new());
        while let Some(node) = pending.pop() {
            match node {
                Node::Feature(feature) => found.push(feature),
                Node::Not(inner) => pending.push(inner),
                Node::All(nodes) | Node::Any(nodes) => pending.extend(nodes.iter().rev()),
            }
        }
        found.retain(|feature| !matches!(feature.name.as_str(), "true" | "false"));
        found
    }
}

impl Node {
    fn holds(&self, features: &BTreeSet<String>) -> bool {
        match self {
            Self::Feature(feature) => feature.is_in(features),
            Self::Not(inner) => !inner.holds(features),
            Self::All(nodes) => nodes.iter().all(|node| node.holds(features)),
            Self::Any(nodes) => nodes.iter().any(|node| node.holds(features)),
        }
    }
}

struct Parser<'a> {
    rest: &'a str,
}

impl Parser<'_> {
    fn any(&mut self, depth: usize) -> Result<Node> {
        self.list("||", |parser| parser.list("&&", |parser| parser.term(depth)).map(Node::All)).map(Node::Any)
    }

    fn list(&mut self, separator: &str, item: impl Fn(&mut Self) -> Result<Node>) -> Result<Vec<Node>> {
        let mut nodes = vec![item(self)?];
        while self.take(separator) {
            nodes.push(item(self)?);
        }
        Ok(nodes)
    }

    fn term(&mut self, depth: usize) -> Result<Node> {
        if depth > MAX_DEPTH {
            Err(format!("it is nested too deeply: the limit is {MAX_DEPTH}").into())
        } else if self.take("!") {
            Ok(Node::Not(Box::new(self.term(depth + 1)?)))
        } else if self.take("(") {
            let inner = self.any(depth + 1)?;
            self.take(")").then_some(inner).ok_or_else(|| self.expected("`)`"))
        } else {
            self.feature().map(Node::Feature)
        }
    }

    fn feature(&mut self) -> Result<Feature> {
        let start = self.rest;
        let mut pattern = String::new();
        loop {
            let after = self.rest.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "-+=._".contains(c));
            pattern += &regex::escape(&self.rest[..self.rest.len() - after.len()]);
            self.rest = after;
            let Some((regex, after)) = after.strip_prefix("{{").and_then(|it| it.split_once("}}")) else {
                break;
            };
            pattern += &format!("(?:{regex})");
            self.rest = after;
        }
        let name = start[..start.len() - self.rest.len()].to_owned();
        if name.is_empty() {
            return Err(self.expected("a feature, `!` or `(`"));
        }
        let pattern = name.contains("{{").then(|| crate::python_regex::compile(&format!("^{pattern}\\Z")));
        Ok(Feature { name, pattern: pattern.transpose()? })
    }

    /// Skips blanks, and `token` if it comes next.
    fn take(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(token).map(|after| self.rest = after).is_some()
    }

    fn expected(&self, what: &str) -> crate::Error {
        match self.rest.trim() {
            "" => format!("expected {what} at the end").into(),
            rest => format!("expected {what} at `{rest}`").into(),
        }
    }
}
