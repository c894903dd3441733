//! What confidential computing adds to the driver's work, beside the cipher's time for the data.

use engine::config::key;
use engine::params;
use trace::HostEvent;
use units::Time;

const FITTED: &str =
    "fitted to an H100's 64 B copies and launches (Yang, Sonji and Jog, ISPASS 2025)";
const MEASURED: &str = "measured on an H100 (Yang, Sonji and Jog, ISPASS 2025)";
const UNCHARGED: &str = "LÆGIS's model has none";

params! {
    #[derive(Copy)]
    pub struct Overheads {
        /// What confidential computing adds to each copy.
        copy: Time = key("cc.copy_overhead").within("0ps", "1s").or("19.8us", FITTED),
        /// What confidential computing adds to each launch.
        launch: Time = key("cc.launch_overhead").within("0ps", "1s").or("6.6us", FITTED),
        /// What confidential computing adds to a launch's way to the GPU, after the call.
        launch_delay: Time = key("cc.launch_delay").within("0ps", "1s").or("0ps", UNCHARGED),
        /// What confidential computing adds to each memset.
        memset: Time = key("cc.memset_overhead").within("0ps", "1s").or("0ps", UNCHARGED),
        /// What confidential computing adds to recording an event.
        event: Time = key("cc.event_overhead").within("0ps", "1s").or("0ps", UNCHARGED),
        /// What confidential computing adds to the host's wait for an event, a stream or a device.
        synchronize: Time = key("cc.synchronize_overhead").within("0ps", "1s").or("0ps", UNCHARGED),
        /// What confidential computing adds to each free.
        free: Time = key("cc.free_overhead").within("0ps", "1s").or("0ps", UNCHARGED),
        /// What confidential computing adds to making a context, which is reported apart.
        context: Time = key("cc.context_overhead").within("0ps", "100s").or("1002ms", MEASURED),
        /// The firmware's time to encrypt one fault for the driver. Faults are raised anew at each replay.
        fault: Time = key("cc.fault_time").within("0ps", "1s").or("0ps", UNCHARGED),
        /// What confidential computing adds to the driver's time for each 2 MiB block of a batch.
        block: Time = key("cc.block_overhead").within("0ps", "1s").or("0ps", UNCHARGED),
    }
}

impl Overheads {
    /// What keeps the calling thread before a call that moves no data over PCIe.
    pub fn before(&self, event: &HostEvent) -> Time {
        match event {
            HostEvent::Memset { .. } => self.memset,
            HostEvent::RecordEvent { .. } => self.event,
            HostEvent::Free { .. } => self.free,
            _ => Time(0),
        }
    }
}
