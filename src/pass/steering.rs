//! The choices that the user makes for an allocator. `regalloc/dedicated/steering.rs` carries them out.

use std::fmt;

use clap::Args;

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Steering")]
pub struct Steering {
    /// Keep a value in this register for its whole life
    #[arg(long, value_name = "FUNCTION:%N=REGISTER,...", value_parser = |text: &str| List::parse(text, true))]
    assign: Vec<List>,
    /// Keep a value in a spill slot for its whole life
    #[arg(long, value_name = "FUNCTION:%N,...", value_parser = |text: &str| List::parse(text, false))]
    spill: Vec<List>,
}

/// One item of `-assign` or `-spill`.
#[derive(Clone, Debug)]
pub struct Forced {
    pub function: String,
    /// The virtual register as the input spells it, without its `%`.
    pub value: String,
    /// Without its `$`. `None` is memory.
    pub register: Option<String>,
}

impl fmt::Display for Forced {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.register {
            Some(register) => write!(f, "-assign={}:%{}={register}", self.function, self.value),
            None => write!(f, "-spill={}:%{}", self.function, self.value),
        }
    }
}

#[derive(Clone, Debug)]
struct List(Vec<Forced>);

impl List {
    /// A function's name may have commas and colons, so an item ends at the first comma after its `:%`.
    fn parse(mut text: &str, has_registers: bool) -> Result<List, String> {
        let form = || format!("expected FUNCTION:%N{}", if has_registers { "=REGISTER" } else { "" });
        let mut items = Vec::new();
        loop {
            let (function, rest) = text.split_once(":%").ok_or_else(form)?;
            let (item, others) = rest.split_once(',').map_or((rest, None), |(item, others)| (item, Some(others)));
            let (value, register) = item.split_once('=').map_or((item, None), |(value, reg)| (value, Some(reg)));
            if value.is_empty() || register.is_some() != has_registers {
                return Err(form());
            }
            let register = register.map(|name| name.trim_start_matches('$').to_ascii_lowercase());
            items.push(Forced { function: function.to_string(), value: value.to_string(), register });
            let Some(others) = others else { return Ok(List(items)) };
            text = others;
        }
    }
}

impl Steering {
    pub fn all(&self) -> impl Iterator<Item = &Forced> {
        self.assign.iter().chain(&self.spill).flat_map(|list| &list.0)
    }

    pub fn of(&self, function: &str) -> Vec<&Forced> {
        self.all().filter(move |forced| forced.function == function).collect()
    }

    /// Fails if an item names none of `functions`.
    pub fn check_functions<'n>(&self, functions: impl Iterator<Item = &'n str> + Clone) -> Result<(), String> {
        match self.all().find(|forced| functions.clone().all(|name| name != forced.function)) {
            Some(forced) => Err(format!("{forced}: no function is named '{}'", forced.function)),
            None => Ok(()),
        }
    }
}
