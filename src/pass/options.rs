//! The flags of llc that change what a pass does.

use clap::{ArgAction, Args, Command, FromArgMatches};

use super::steering::Steering;

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Tuning, as in llc")]
pub struct Tuning {
    /// Optimization level; at 0 the passes skip their optional improvements
    #[arg(short = 'O', value_name = "LEVEL", default_value_t = 2, value_parser = clap::value_parser!(u8).range(0..=3))]
    pub level: u8,
    /// The width that split-vectors cuts vectors down to [default: the target's]
    #[arg(long, value_name = "BITS")]
    pub vector_bits: Option<u32>,
    /// Coalesce copies
    #[arg(long = "join-liveintervals", value_name = "BOOL", action = ArgAction::Set, default_value_t = true)]
    pub join_copies: bool,
    /// Coalesce copies that span blocks before those inside one
    #[arg(long = "join-globalcopies", value_name = "BOOL", action = ArgAction::Set, default_value_t = true)]
    pub join_global_copies: bool,
    /// Coalesce the copies on split critical edges first
    #[arg(long = "join-splitedges", value_name = "BOOL", action = ArgAction::Set, default_value_t = false)]
    pub join_split_edges: bool,
    /// Put off copies into registers that have no other copy
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, default_value_t = true)]
    pub terminal_rule: bool,
    /// An interval with this many values is large
    #[arg(long, value_name = "N", default_value_t = 100)]
    pub large_interval_size_threshold: usize,
    /// How many joins may be tried on a large interval
    #[arg(long, value_name = "N", default_value_t = 256)]
    pub large_interval_freq_threshold: u32,
    /// With this many copies of one rematerialized value, its interval is updated once for all
    #[arg(long, value_name = "N", default_value_t = 100)]
    pub late_remat_update_threshold: usize,
    /// Allocate only the first N registers of each class; 0 is all
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub stress_regalloc: usize,
    /// Give each spill slot a place of its own
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, default_value_t = false)]
    pub no_stack_slot_sharing: bool,
    /// Split no edge for a phi
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, default_value_t = false)]
    pub disable_phi_elim_edge_splitting: bool,
    /// Split back edges, and edges that a phi's input lives on through, too
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, default_value_t = false)]
    pub phi_elim_split_all_critical_edges: bool,
    /// Consider splitting an edge even if the phi's input dies before it
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, default_value_t = false)]
    pub no_phi_elim_live_out_early_exit: bool,
    /// Move instructions so that tied sources die at them
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, default_value_t = true)]
    pub twoaddr_reschedule: bool,
    /// How many copies are followed to find that commuting closes a cycle
    #[arg(long, value_name = "N", default_value_t = 3)]
    pub dataflow_edge_limit: u16,
    #[command(flatten)]
    pub steering: Steering,
    /// The round of llc's allocation that `greedy` and its rewriter stand in for, unless that is the last.
    #[arg(skip)]
    pub round: Option<usize>,
    /// How many of those rounds are over.
    #[arg(skip)]
    pub rounds_done: usize,
}

impl Default for Tuning {
    fn default() -> Tuning {
        let matches = Tuning::augment_args(Command::new("")).get_matches_from([""]);
        Tuning::from_arg_matches(&matches).expect("every flag has a default")
    }
}
