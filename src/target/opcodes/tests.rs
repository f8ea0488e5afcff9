use super::*;
use crate::target::TARGETS;

#[test]
fn known_opcodes_are_found_by_name_in_a_table_of_another_order() {
    for target in Target::built_in() {
        let built_in = &target.opcodes;
        let mut rows: Vec<u16> = (0..built_in.names.count() as u16).collect();
        rows[..built_in.last_shared.0.into()].reverse();
        let other = built_in.reordered(&rows, &[]);
        assert_ne!(other.names.find("COPY"), Some(Opcode::COPY.0));

        let loaded = other.with_known_numbers();
        for &(opcode, name) in Opcode::SHARED {
            assert_eq!(loaded.names.find(name), Some(opcode.0), "{name}");
        }
        for (row, name) in built_in.names.iter().enumerate() {
            let number = usize::from(loaded.names.find(name).unwrap());
            assert_eq!((loaded.names.get(number), loaded.desc_of[number]), (name, built_in.desc_of[row]));
            assert!(number == row || row.max(number) <= usize::from(loaded.last_shared.0), "{name} has moved");
        }
    }
}

/// Reordering them would cost every run a copy of all names.
#[test]
fn the_built_in_tables_are_used_in_place() {
    for hooks in TARGETS {
        let file = hooks.description().tables;
        assert!(std::ptr::eq(Tables::load(file).desc_of, file.section::<u16>("opcode")));
    }
}
