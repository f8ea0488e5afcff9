//! The flags of `update_llc_test_checks.py` that a test records after `UTC_ARGS:`.

use regex::Regex;

pub struct Arguments {
    /// The only function whose checks are updated.
    pub function: Option<String>,
    /// The target of a RUN line that names none, in a test without a triple.
    pub default_arch: Option<String>,
    /// Functions that llc makes are checked too, so all checks stand at the end of the file.
    pub checks_at_end: bool,
    pub notes_unused: bool,
    pub opens_stack_offsets: bool,
    pub opens_symbols: bool,
    pub opens_memory_shuffles: bool,
    /// Returns of either width match even where all RUN lines have the same.
    pub opens_returns: bool,
    /// Each with whether it keeps the lines that it matches. The first that matches decides.
    filters: Vec<(Regex, bool)>,
    /// The checks of a function end with the first line that one of these matches.
    last_lines: Vec<Regex>,
}

impl Arguments {
    pub fn read(text: &str) -> Result<Arguments, String> {
        let mut arguments = Arguments {
            function: None,
            default_arch: None,
            checks_at_end: false,
            notes_unused: true,
            opens_stack_offsets: true,
            opens_symbols: false,
            opens_memory_shuffles: true,
            opens_returns: false,
            filters: Vec::new(),
            last_lines: Vec::new(),
        };
        let mut words = shlex::split(text).ok_or("a quote in its UTC_ARGS is not closed")?.into_iter();
        while let Some(word) = words.next() {
            let (name, joined) = word.split_once('=').map_or((&*word, None), |(name, value)| (name, Some(value)));
            let mut value = || {
                let value = joined.map(str::to_string).or_else(|| words.next());
                value.ok_or_else(|| format!("'{name}' in its UTC_ARGS lacks a value"))
            };
            let regex = |text: String| Regex::new(&text).map_err(|cause| format!("bad filter '{text}': {cause}"));
            match name {
                "--function" => arguments.function = Some(value()?),
                "--default-march" => arguments.default_arch = Some(value()?),
                "--include-generated-funcs" => arguments.checks_at_end = true,
                "--no-generate-body-for-unused-prefixes" => arguments.notes_unused = false,
                "--x86_scrub_sp" | "--no_x86_scrub_sp" => arguments.opens_stack_offsets = name == "--x86_scrub_sp",
                "--x86_scrub_rip" | "--no_x86_scrub_rip" => arguments.opens_symbols = name == "--x86_scrub_rip",
                "--no_x86_scrub_mem_shuffle" => arguments.opens_memory_shuffles = false,
                "--extra_scrub" => arguments.opens_returns = true,
                "--filter" | "--filter-out" => arguments.filters.push((regex(value()?)?, name == "--filter")),
                "--filter-out-after" => arguments.last_lines.push(regex(value()?)?),
                // The versions differ only in the checks of IR, and the RUN lines say which llc runs.
                "--version" | "--llc-binary" | "--tool" => _ = value()?,
                "--force-update" | "--enable" => {}
                _ => return Err(format!("'{name}' in its UTC_ARGS is not supported")),
            }
        }
        Ok(arguments)
    }

    pub fn has_filters(&self) -> bool {
        !self.filters.is_empty() || !self.last_lines.is_empty()
    }

    /// The lines that the filters keep. They see each line as llc printed it.
    pub fn filter<'l>(&self, lines: &[&'l str]) -> Vec<&'l str> {
        let last = lines.iter().position(|line| self.last_lines.iter().any(|regex| regex.is_match(line)));
        let keeps_others = self.filters.iter().all(|&(_, keeps)| !keeps);
        let is_kept = |line: &&str| {
            self.filters.iter().find(|(regex, _)| regex.is_match(line)).map_or(keeps_others, |&(_, keeps)| keeps)
        };
        lines[..last.map_or(lines.len(), |last| last + 1)].iter().copied().filter(is_kept).collect()
    }
}
