//! On generated cases, the exit status and the whole output must be those of LLVM's FileCheck.

use crate::generate::{Generator, Recipe, cases};
use crate::runner::llvm_filecheck;

fn agree(name: &str, recipe: Recipe) {
    let Some(llvm) = llvm_filecheck(name) else {
        return;
    };
    for case in cases(recipe) {
        let Some(theirs) = case.run_llvm(&llvm) else {
            continue;
        };
        let ours = case.run();
        let diff = similar::TextDiff::from_lines(&theirs.output, &ours.output);
        assert!(ours == theirs, "{case:?}\nstatus {}, LLVM's {}\n{}", ours.status, theirs.status, diff.unified_diff());
    }
}

macro_rules! agreement {
    ($($recipe:ident),*) => {$(
        #[test]
        fn $recipe() {
            agree(concat!("differential::", stringify!($recipe)), Generator::$recipe);
        }
    )*};
}

agreement!(regexes, rival_captures, back_references, directives, dag_groups, numbers, faulty_patterns, faulty_headings);
