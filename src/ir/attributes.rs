//! What follows the parameters of a function or the initializer of a variable.
//!
//! Attributes, properties such as `section`, and attached metadata are all read as a name with a value.

use super::{Cursor, Ir};

/// The words that mean something else in quotes: LLVM's own attributes of a function, and its properties.
const KEYWORDS: &str = "\
    addrspace align alignstack allockind allocsize alwaysinline builtin code_model cold comdat convergent \
    coro_elide_safe coro_only_destroy_when_complete disable_sanitizer_instrumentation fn_ret_thunk_extern gc hot \
    hybrid_patchable inlinehint jumptable local_unnamed_addr memory minsize mustprogress naked nobuiltin nocallback \
    nocf_check nocreateundeforpoison nodivergencesource noduplicate nofree noimplicitfloat noinline nomerge \
    nonlazybind noprofile norecurse noredzone noreturn nosanitize_bounds nosanitize_coverage nosync nounwind \
    null_pointer_is_valid optdebug optforfuzzing optnone optsize partition personality prefix presplitcoroutine \
    prologue returns_twice safestack sanitize_address sanitize_alloc_token sanitize_hwaddress sanitize_memory \
    sanitize_memtag sanitize_numerical_stability sanitize_realtime sanitize_realtime_blocking sanitize_thread \
    sanitize_type section shadowcallstack skipprofile speculatable speculative_load_hardening ssp sspreq sspstrong \
    strictfp swiftasync swifterror unnamed_addr uwtable vscale_range willreturn";

/// Both parts are slices of the source, so they also tell where it stands.
#[derive(Clone, Copy, Debug)]
pub struct Attribute<'a> {
    /// Without quotes, unless it would then be taken for a keyword. That of attached metadata has its `!`.
    pub name: &'a str,
    /// Without quotes or parentheses, and with its escapes. Empty if there is none.
    pub value: &'a str,
}

pub(super) fn unquoted(token: &str) -> &str {
    token.strip_prefix('"').and_then(|inside| inside.strip_suffix('"')).unwrap_or(token)
}

impl<'a> Attribute<'a> {
    /// The one at the cursor, which always moves on.
    pub(super) fn read(cursor: &mut Cursor<'a>) -> Attribute<'a> {
        let word = cursor.next();
        let value = match word {
            _ if cursor.eat("=") => unquoted(cursor.next()),
            _ if cursor.token == "(" => {
                let group = cursor.span(Cursor::skip_term);
                group[1..].strip_suffix(')').unwrap_or("").trim_ascii()
            }
            "section" | "partition" | "gc" | "code_model" | "align" => unquoted(cursor.next()),
            "personality" | "prefix" | "prologue" => {
                cursor.skip_type();
                cursor.span(Cursor::skip_value)
            }
            _ if word.starts_with('!') => cursor.span(Cursor::skip_node),
            _ => &word[word.len()..],
        };
        let inside = unquoted(word);
        let could_be_keyword = inside.len() < word.len() && !inside.contains('-');
        let is_ambiguous = could_be_keyword && (inside.starts_with('!') || KEYWORDS.split(' ').any(|it| it == inside));
        Attribute { name: if is_ambiguous { word } else { inside }, value }
    }
}

/// Reads those of a group, or of any text that has nothing else.
pub(super) fn read_group<'a>(text: &'a str, list: &mut Vec<Attribute<'a>>) {
    let mut cursor = Cursor::new(text, text);
    cursor.eat("{");
    while !matches!(cursor.token, "}" | "") {
        list.push(Attribute::read(&mut cursor));
    }
}

impl<'a> Ir<'a> {
    /// Reads one attribute, or all of the group that `#N` names.
    pub(super) fn read_attribute(&self, cursor: &mut Cursor<'a>, list: &mut Vec<Attribute<'a>>) {
        if cursor.token.starts_with('#') {
            read_group(self.attribute_groups.get(&cursor.next()[1..]).copied().unwrap_or(""), list);
        } else {
            list.push(Attribute::read(cursor));
        }
    }

    /// Those of a variable or an alias. `cursor` is after its value.
    pub fn attributes_after_value(&self, cursor: &mut Cursor<'a>) -> Vec<Attribute<'a>> {
        let mut list = Vec::new();
        while cursor.eat(",") || cursor.token.starts_with(['#', '"']) {
            self.read_attribute(cursor, &mut list);
        }
        list
    }
}
