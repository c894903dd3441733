use super::{Built, Parts, Persisted, Request, Scheme};
use crate::crypto::Line;
use crate::memory::{Block, Bus, Class, Powered, Write};
use secure::Suite;
use units::{Cycles, NvmAddr};

pub fn unprotected<S: Suite>(_: Parts<'_>) -> Built<S> {
    Ok(Box::new(Unprotected))
}

#[derive(Clone)]
struct Unprotected;

impl<S: Suite> Scheme<S> for Unprotected {
    fn read(&mut self, bus: &mut Bus, addr: NvmAddr) -> Powered<(Line<S>, Cycles)> {
        let (block, arrived) = bus.read(addr, Class::Data, || Block::ZERO);
        Ok((Line::from_block(&block), arrived))
    }

    fn accepts_at(&self, bus: &Bus, _: NvmAddr) -> Option<Cycles> {
        (bus.wpq.operations_waiting() == 0).then_some(bus.now)
    }

    fn write(&mut self, bus: &mut Bus, write: &Request<S>) -> Powered<Persisted> {
        bus.write(&Write::new(write.addr, Class::Data, write.line.to_block()), bus.now)?;
        Ok(Persisted::with_wpq(bus))
    }

    fn power_down(&mut self, _: &mut Bus) -> Powered<()> {
        Ok(())
    }

    fn recover(&mut self, _: &mut Bus) -> Powered<Vec<(NvmAddr, Line<S>)>> {
        Ok(Vec::new())
    }
}
