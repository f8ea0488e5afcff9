//! Where a definition asks to be put, and the section that it gets.

use std::sync::Arc;

use super::{Global, Program};
use crate::backend::emit::limits::refusal;
use crate::backend::emit::sections::{Content, Flags, Group, Section, has_stem};
use crate::backend::emit::statement::Label;
use crate::backend::known;
use crate::ir::{Attribute, CodeModel, Read, plain_value};
use crate::mir::names;

/// What a variable or an alias may have beside what a [`Placement`] reads. Only passes on the IR look at these.
const HARMLESS: &str = "\
    no_sanitize_address no_sanitize_hwaddress sanitize_address_dyninit \
    !absolute_symbol !annotation !dbg !guid !type !vcall_visibility !PGOName";

/// The attributes of `#pragma clang section`.
const SECTIONS_BY_CONTENT: [&str; 4] = ["bss-section", "data-section", "relro-section", "rodata-section"];

#[derive(Clone, Debug, Default)]
pub struct Placement<'a> {
    pub section: Option<Arc<str>>,
    /// In the order of [`SECTIONS_BY_CONTENT`].
    by_content: [Option<Arc<str>>; 4],
    group: Option<Group>,
    /// A power of two.
    pub alignment: Option<u64>,
    /// `hot`, `unlikely` or empty.
    heat: &'a str,
    /// What `!associated` names.
    linked: Option<Label>,
    /// A variable's own code model.
    code_model: Option<&'a str>,
    is_large: bool,
}

impl<'a> Placement<'a> {
    /// The attributes that say nothing of its place are judged by [`known`].
    pub fn of_function(program: &Program<'a>, function: &Global, attributes: &[Attribute<'a>]) -> Read<Self> {
        let mut placement = Placement::default();
        for attribute in attributes {
            placement.take(program, function, attribute)?;
        }
        placement.is_large = match &placement.section {
            Some(name) => has_stem(name, ".ltext"),
            None => program.models.code_model == Some(CodeModel::Large),
        };
        Ok(placement)
    }

    /// For a variable of `size` bytes, or an alias.
    pub fn of_variable(program: &Program<'a>, variable: &Global, size: u64, all: &[Attribute<'a>]) -> Read<Self> {
        let mut placement = Placement::default();
        for attribute in all {
            if !placement.take(program, variable, attribute)? && !HARMLESS.split(' ').any(|it| it == attribute.name) {
                let what = format!("@{}, which has {}", variable.spelling, known::describe(attribute));
                return program.cursor(attribute.name).fail(refusal(what));
            }
        }
        let threshold = program.models.large_data_threshold.unwrap_or(0);
        placement.is_large = match (placement.code_model, &placement.section) {
            _ if variable.is_thread_local => false,
            (Some(model @ ("small" | "large")), _) => model == "large",
            (_, Some(name)) => [".lbss", ".ldata", ".lrodata"].iter().any(|stem| has_stem(name, stem)),
            _ => program.models.has_far_data() && (size == 0 || size > threshold),
        };
        Ok(placement)
    }

    /// That of the tables of a function, which go wherever the function goes.
    pub fn of_tables(&self) -> Placement<'a> {
        Placement { group: self.group.clone(), ..Placement::default() }
    }

    /// Whether `attribute` is one that says where `owner` goes.
    fn take(&mut self, program: &Program<'a>, owner: &Global, attribute: &Attribute<'a>) -> Read<bool> {
        let (value, place) = (attribute.value, program.cursor(attribute.name));
        let section = || {
            let name = String::from_utf8(names::decode(&format!("\"{value}\"")).into_owned());
            match name.as_deref() {
                Err(_) => place.fail("expected a name in UTF-8"),
                Ok(name @ (".llvm.offloading" | ".llvm.lto")) => place.fail(refusal(format!("the section {name}"))),
                Ok(name) => Ok((!name.is_empty()).then(|| name.into())),
            }
        };
        match attribute.name {
            "section" => self.section = section()?,
            "align" => match value.parse::<u64>() {
                Ok(bytes) if bytes.is_power_of_two() && bytes <= 1 << 32 => self.alignment = Some(bytes),
                _ => return program.cursor(value).fail("alignment is not a power of two up to 2^32"),
            },
            "comdat" => {
                let name = program.cursor(if value.is_empty() { owner.spelling } else { value }).text()?;
                self.group = Some(Group { is_comdat: !program.distinct_comdats.contains(&name), name: name.into() });
            }
            "code_model" => self.code_model = Some(value),
            "!section_prefix" => self.heat = program.ir.operands(value).get(1).map_or("", |heat| plain_value(heat)),
            "!associated" => {
                let operands = program.ir.operands(value);
                let name = operands.first().and_then(|operand| plain_value(operand).strip_prefix('@'));
                self.linked = name.and_then(|name| program.find(name)).map(Global::label);
            }
            name => match SECTIONS_BY_CONTENT.iter().position(|&it| it == name) {
                Some(position) => self.by_content[position] = section()?,
                None => return Ok(false),
            },
        }
        Ok(true)
    }

    /// The section that the IR names for such content.
    pub fn named_section(&self, content: Content) -> Option<&Arc<str>> {
        let [zeros, data, relocated, constant] = &self.by_content;
        self.section.as_ref().or(match content {
            Content::Code | Content::ThreadData | Content::ThreadZeros => None,
            Content::Zeros => zeros.as_ref(),
            Content::Data => data.as_ref(),
            Content::Relocated => relocated.as_ref(),
            Content::Constant | Content::Literal(_) | Content::String(..) => constant.as_ref(),
        })
    }

    /// The section for `content` that belongs to `owner`. With `is_apart`, it holds nothing of another's.
    pub fn section_for(&self, program: &Program, owner: &Global, content: Content, is_apart: bool) -> Section {
        let mut section = if self.is_large { content.large_section() } else { content.section() };
        let is_retained = program.is_retained(owner);
        section.flags.set(Flags::RETAINED, is_retained);
        if let Some(name) = self.named_section(content) {
            let kind = section.kind;
            section = Section::named(name, section.flags);
            section.has_namesake |= self.linked.is_some();
            if content == Content::Zeros {
                section.kind = kind;
            }
        } else {
            let is_kept_alone = is_retained || self.group.is_some() || self.linked.is_some();
            let own = if is_apart && section.entry_size == 0 || is_kept_alone { &*owner.name } else { "" };
            match (self.heat, own) {
                ("", "") => {}
                ("", _) => section.name = format!("{}.{own}", section.name).into(),
                (heat, _) => section.name = format!("{}.{heat}.{own}", section.name).into(),
            }
        }
        Section { group: self.group.clone(), linked: self.linked.clone(), ..section }
    }
}
