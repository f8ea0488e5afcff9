//! How far code must reach, and whether it may be loaded at any address.

use clap::{Args, ValueEnum};

use super::Ir;

/// In the order of their numbers in the module flag "Code Model".
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum CodeModel {
    Tiny,
    Small,
    Kernel,
    Medium,
    Large,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum RelocationModel {
    Static,
    Pic,
    DynamicNoPic,
    Ropi,
    Rwpi,
    RopiRwpi,
}

#[derive(Args, Clone, Copy, Debug, Default)]
pub struct Models {
    /// `static` lets constants that hold addresses be read-only from the start [default: pic]
    #[arg(long, value_name = "MODEL")]
    pub relocation_model: Option<RelocationModel>,
    /// How far code and data may lie from each other [default: the module's, else small]
    #[arg(long, value_name = "MODEL")]
    pub code_model: Option<CodeModel>,
    /// In the medium and large code models, a variable of more bytes is large [default: the module's, else 0]
    #[arg(long, value_name = "BYTES")]
    pub large_data_threshold: Option<u64>,
}

impl Models {
    /// These, and where they leave a choice open, what the module's flags say.
    pub fn or_those_of(self, ir: &Ir) -> Models {
        let number = |flag: &str| ir.flag(flag)?.parse::<u64>().ok();
        let code_model = || CodeModel::value_variants().get(usize::try_from(number("Code Model")?).ok()?).copied();
        Models {
            relocation_model: self.relocation_model.or(ir.flag("PIC Level").map(|_| RelocationModel::Pic)),
            code_model: self.code_model.or_else(code_model),
            large_data_threshold: self.large_data_threshold.or_else(|| number("Large Data Threshold")),
        }
    }

    /// Whether code is known to be position-independent.
    pub fn is_pic(self) -> bool {
        self.relocation_model == Some(RelocationModel::Pic)
    }

    /// Whether variables are found through a register that is set aside for that.
    pub fn has_static_base(self) -> bool {
        matches!(self.relocation_model, Some(RelocationModel::Rwpi | RelocationModel::RopiRwpi))
    }

    /// Whether data may lie more than 2 GiB from the code.
    pub fn has_far_data(self) -> bool {
        matches!(self.code_model, Some(CodeModel::Medium | CodeModel::Large))
    }
}
