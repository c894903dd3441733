//! No protection: the driver is trusted.

use super::{Context, Cost, Surroundings};
use crate::GpuError;
use audit::Auditor;
use engine::config::{Config, ConfigError};
use trace::HostEvent;

#[derive(Clone)]
pub struct Unprotected;

impl Unprotected {
    pub fn build<S>(_: &Config, _: &Surroundings) -> Result<Box<dyn Context<S>>, ConfigError> {
        Ok(Box::new(Self))
    }
}

impl<S> Context<S> for Unprotected {
    fn call(&mut self, _: &HostEvent, _: &mut Auditor) -> Result<Cost, GpuError> {
        Ok(Cost::default())
    }
}
