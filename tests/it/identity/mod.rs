//! A timing is never lost, counted twice or taken for another, whatever a lab does to its history.

mod fleet;
mod forks;
mod publishing;
mod random_labs;
mod renames;
mod rewrites;
mod upkeep;
