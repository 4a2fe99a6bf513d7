"""The merge stage, which turns the linker's clusters into the tables of a snapshot, with stable ids."""
