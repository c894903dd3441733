//! The persistent-memory machine and its schemes, on traces written here.

mod attacks;
mod crashes;
mod dependences;
mod pins;
mod support;
mod timing;
