//! The numbers that llc gives to the metadata of a module when it prints it.
//!
//! It numbers a node when it first meets it, and then what the node refers to. It starts from the global variables,
//! the named metadata and the functions, in that order. Equal nodes that are not `distinct` are one.

use rustc_hash::FxHashMap;

use super::marks::{Mark, marks, numbers};
use super::names;
use crate::support::position_in;

/// For the kinds of node whose operands are not in the order in which their fields are written, the fields that come
/// first.
const FIELD_ORDERS: &[(&str, &str)] = &[
    ("DILocation", "scope inlinedAt"),
    ("DISubrange DIGenericSubrange", "count lowerBound upperBound stride"),
    ("DIDerivedType", "file scope size offset baseType extraData annotations"),
    (
        "DICompositeType",
        "file scope size offset baseType elements vtableHolder templateParams discriminator dataLocation associated \
         allocated rank annotations specification",
    ),
    ("DICompileUnit", "file enums retainedTypes globals imports macros"),
    (
        "DISubprogram",
        "file scope type unit declaration retainedNodes containingType templateParams thrownTypes annotations",
    ),
    ("DILexicalBlock DILexicalBlockFile DIModule", "file scope"),
    ("DIGlobalVariable DILocalVariable DILabel", "scope file type declaration templateParams annotations"),
    ("DIImportedEntity", "scope entity file elements"),
    ("DIMacroFile", "file nodes"),
];

#[derive(Clone, Copy)]
struct Node<'a> {
    /// From its `!` to its closing bracket.
    text: &'a str,
    is_distinct: bool,
}

/// What makes two nodes one: the text, and for a distinct one its address too.
type Identity<'a> = (&'a str, usize);

impl<'a> Node<'a> {
    fn identity(self) -> Identity<'a> {
        (self.text, if self.is_distinct { self.text.as_ptr().addr() } else { 0 })
    }

    fn kind(self) -> &'a str {
        names::leading(&self.text[1..])
    }

    /// What it refers to, in the order of its operands.
    fn operands(self) -> Option<Vec<Mark<'a>>> {
        let inside = &self.text[1..];
        let mut operands = marks(inside)?;
        if let Some((_, order)) = FIELD_ORDERS.iter().find(|(kinds, _)| kinds.split(' ').any(|it| it == self.kind())) {
            operands.sort_by_cached_key(|mark| order.split(' ').position(|it| it == mark.field).unwrap_or(usize::MAX));
        }
        Some(operands)
    }
}

/// What becomes of one `!N = ...`.
#[derive(Clone, Copy)]
pub struct Renumbered<'a> {
    /// What it is defined as. No two have the same.
    pub label: u32,
    /// What is written for a reference to it: its label, or that of an equal node.
    pub reference: u32,
    /// Its text, if it is a location that only machine code can refer to. llc spells those out.
    pub stray_location: Option<&'a str>,
}

pub struct Numbering<'a> {
    /// By the number in the input.
    pub nodes: FxHashMap<u32, Renumbered<'a>>,
    /// Above every label.
    pub count: u32,
}

impl<'a> Numbering<'a> {
    /// `None` if the numbers of `ir` are llc's already, or if it is too malformed to tell.
    pub fn of(ir: &'a str) -> Option<Numbering<'a>> {
        let (definitions, roots) = definitions_and_roots(ir)?;
        let by_number: FxHashMap<u32, Node> = definitions.iter().copied().collect();
        let met = meet(roots, &by_number)?;
        let mut numbering = Numbering { nodes: FxHashMap::default(), count: met.len() as u32 };
        let mut is_labelled = vec![false; met.len()];
        // llc drops the nodes that it does not meet. They get the numbers after its own.
        for (number, node) in definitions {
            let reference = met.get(&node.identity()).copied();
            let own = reference.filter(|&new| !std::mem::replace(&mut is_labelled[new as usize], true));
            let label = own.unwrap_or(numbering.count);
            numbering.count += u32::from(own.is_none());
            let is_stray = reference.is_none() && !node.is_distinct;
            let stray_location = Some(node.text).filter(|text| is_stray && is_plain_location(text, &by_number));
            numbering.nodes.insert(number, Renumbered { label, reference: reference.unwrap_or(label), stray_location });
        }
        let changes =
            |(&old, new): (&u32, &Renumbered)| new.label != old || new.reference != old || new.stray_location.is_some();
        numbering.nodes.iter().any(changes).then_some(numbering)
    }
}

/// Whether `text` is a location that may stand in an instruction as it is. The IR allows more, and is not checked.
fn is_plain_location(text: &str, nodes: &FxHashMap<u32, Node>) -> bool {
    let kind = |reference: &str| {
        let node = nodes.get(&reference.strip_prefix('!')?.parse().ok()?)?;
        Some(super::names::leading(&node.text[1..]))
    };
    let is_plain = |field: &str| match field.trim_matches(' ').split_once(": ") {
        Some(("line" | "column" | "atomGroup" | "atomRank", value)) => value.parse::<u64>().is_ok(),
        Some(("scope", value)) => matches!(kind(value), Some("DISubprogram" | "DILexicalBlock" | "DILexicalBlockFile")),
        Some(("inlinedAt", value)) => kind(value) == Some("DILocation"),
        Some(("isImplicitCode", value)) => matches!(value, "true" | "false"),
        _ => false,
    };
    let fields = text.strip_prefix("!DILocation(").and_then(|text| text.strip_suffix(')'));
    fields.is_some_and(|fields| {
        fields.starts_with("line: ") && fields.contains("scope:") && fields.split(',').all(is_plain)
    })
}

type Definitions<'a> = Vec<(u32, Node<'a>)>;

/// The numbered nodes in the order of the text, and the references from outside them in the order of llc's walk.
fn definitions_and_roots(ir: &str) -> Option<(Definitions<'_>, Vec<Mark<'_>>)> {
    let (mut definitions, mut of_variables, mut named, mut of_functions) = (vec![], vec![], vec![], vec![]);
    let (mut all, mut line, mut searched) = (marks(ir)?.into_iter(), ir.trim_ascii_start(), 0);
    while let Some(mark) = all.next() {
        let start = position_in(ir, mark.text)?;
        if let Some(newline) = ir[searched..start].rfind('\n') {
            line = ir[searched + newline..].trim_ascii_start();
        }
        searched = start;
        match mark.number() {
            Some(number) if ir[start + mark.text.len()..].trim_ascii_start().starts_with('=') => {
                // The reader knows only the definitions that start a line.
                let node = all.next().filter(|node| node.number().is_none() && line.len() == ir.len() - start)?;
                let is_distinct = node.is_distinct || numbers(node.text).any(|(_, other)| other == number);
                definitions.push((number, Node { text: node.text, is_distinct }));
            }
            _ if line.starts_with('@') => of_variables.push(mark),
            None if line.starts_with('!') => named.extend(marks(&mark.text[1..])?),
            _ => of_functions.push(mark),
        }
    }
    Some((definitions, [of_variables, named, of_functions].concat()))
}

/// The number of each node that can be reached from `roots`.
fn meet<'a>(mut roots: Vec<Mark<'a>>, by_number: &FxHashMap<u32, Node<'a>>) -> Option<FxHashMap<Identity<'a>, u32>> {
    let mut met = FxHashMap::default();
    roots.reverse();
    let (mut pending, mut visited) = (roots, rustc_hash::FxHashSet::default());
    while let Some(mark) = pending.pop() {
        let node = match mark.number() {
            Some(number) if !visited.insert(number) => continue,
            Some(number) => *by_number.get(&number)?,
            None => Node { text: mark.text, is_distinct: mark.is_distinct },
        };
        // These are always spelled out.
        if !matches!(node.kind(), "DIExpression" | "DIArgList") && !met.contains_key(&node.identity()) {
            met.insert(node.identity(), met.len() as u32);
            pending.extend(node.operands()?.into_iter().rev());
        }
    }
    Some(met)
}
