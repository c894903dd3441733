//! Invariants 5.1 to 5.4, checked against every order of commands on a tiny device, and against
//! random commands on a larger one. `make graviton-invariants` runs the long versions.

mod explore;
mod fuzz;
mod invariants;
