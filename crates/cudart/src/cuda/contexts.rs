//! The driver's contexts. All those of a device share its state, and differ only in their handles.

use crate::boundary::{Out, give, offer};
use device::error::{Error, Status};
use device::runtime::{DEVICE, Runtime};
use std::cell::RefCell;
use std::sync::atomic::{AtomicU64, Ordering};

/// A `CUcontext`. Its low bits are its device.
#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
pub struct Context(pub u64);

const DEVICE_BITS: u32 = 16;

/// A bit for each device whose primary context has been retained.
static RETAINED: AtomicU64 = AtomicU64::new(0);

thread_local! {
    /// Absent until the thread names a context, since the runtime API makes its own current.
    static STACK: RefCell<Option<Vec<Context>>> = const { RefCell::new(None) };
}

api! {
    fn cuDevicePrimaryCtxRetain(runtime, context: Out<Context>, device: u32) {
        runtime.profile(device)?;
        RETAINED.fetch_or(1 << (device % 64), Ordering::Relaxed);
        give(context, Context::primary(device))
    }

    fn cuDevicePrimaryCtxGetState(runtime, device: u32, flags: Out<u32>, is_active: Out<u32>) {
        runtime.profile(device)?;
        offer(flags, 0);
        give(is_active, u32::from(is_primary_active(runtime, device)))
    }

    fn cuDevicePrimaryCtxRelease_v2 | cuDevicePrimaryCtxSetFlags_v2(runtime, device: u32) {
        runtime.profile(device).map(drop)
    }

    fn cuDevicePrimaryCtxReset_v2(runtime, device: u32) {
        runtime.profile(device)?;
        on(device, || runtime.reset_device())
    }

    fn cuCtxCreate_v2(runtime, context: Out<Context>, _flags: u32, device: u32) { create(runtime, context, device) }

    fn cuCtxCreate_v4(runtime, context: Out<Context>, _how: usize, _flags: u32, device: u32) {
        create(runtime, context, device)
    }

    fn cuCtxDestroy_v2(runtime, context: Context) {
        let device = context.device(runtime)?;
        change_stack(|stack| stack.retain(|&other| other != context));
        on(device, || runtime.synchronize_device())
    }

    fn cuCtxPushCurrent_v2(runtime, context: Context) {
        context.device(runtime).map(|_| change_stack(|stack| stack.push(context)))
    }

    fn cuCtxPopCurrent_v2(runtime, popped: Out<Context>) {
        offer(popped, current(runtime).ok_or(Error::DeviceUninitialized)?);
        change_stack(|stack| stack.truncate(stack.len().saturating_sub(1)));
        Ok(())
    }

    fn cuCtxSetCurrent(runtime, context: Context) {
        let new = (context.0 != 0).then(|| context.device(runtime).map(|_| context)).transpose()?;
        change_stack(|stack| {
            stack.pop();
            stack.extend(new);
        });
        Ok(())
    }

    fn cuCtxGetCurrent(runtime, context: Out<Context>) { give(context, current(runtime).unwrap_or(Context(0))) }

    fn cuCtxGetDevice(runtime, device: Out<u32>) {
        current(runtime).ok_or(Error::DeviceUninitialized).and_then(|_| give(device, DEVICE.get()))
    }

    fn cuCtxGetDevice_v2(runtime, device: Out<u32>, context: Context) { give(device, context.or_current(runtime)?) }

    fn cuCtxSynchronize_v2(runtime, context: Context) {
        on(context.or_current(runtime)?, || runtime.synchronize_device())
    }

    fn cuCtxGetApiVersion(_, _context: Context, version: Out<u32>) { give(version, 3020) }

    fn cuCtxEnablePeerAccess(runtime, peer: Context) {
        super::devices::enable_peer(peer.device(runtime)?, runtime)
    }

    fn cuStreamGetCtx | cuStreamGetCtx_ptsz(runtime, stream: device::queues::StreamHandle, context: Out<Context>) {
        give(context, Context::primary(runtime.stream(stream)?.device))
    }
}

impl Context {
    pub fn primary(device: u32) -> Self {
        Self(1 << DEVICE_BITS | u64::from(device))
    }

    fn ordinal(self) -> u32 {
        (self.0 % (1 << DEVICE_BITS)) as u32
    }

    fn device(self, runtime: &Runtime) -> Status<u32> {
        let is_valid = self.0 >> DEVICE_BITS != 0 && runtime.profile(self.ordinal()).is_ok();
        is_valid.then_some(self.ordinal()).ok_or(Error::DeviceUninitialized)
    }

    fn or_current(self, runtime: &Runtime) -> Status<u32> {
        if self.0 == 0 { Ok(DEVICE.get()) } else { self.device(runtime) }
    }
}

/// As `cudaSetDevice` does.
pub fn make_primary_current(device: u32) {
    change_stack(|stack| {
        stack.pop();
        stack.push(Context::primary(device));
    });
}

fn create(runtime: &mut Runtime, out: Out<'_, Context>, device: u32) -> Status {
    runtime.profile(device)?;
    let context = Context(runtime.queues.handle() << DEVICE_BITS | u64::from(device));
    change_stack(|stack| stack.push(context));
    give(out, context)
}

fn current(runtime: &Runtime) -> Option<Context> {
    let implied =
        || is_primary_active(runtime, DEVICE.get()).then(|| Context::primary(DEVICE.get()));
    let named = STACK.try_with(|stack| stack.borrow().as_ref().map(|stack| stack.last().copied()));
    named.ok().flatten().unwrap_or_else(implied)
}

fn is_primary_active(runtime: &Runtime, device: u32) -> bool {
    RETAINED.load(Ordering::Relaxed) >> (device % 64) & 1 != 0
        || runtime.contexts.get(&device).is_some_and(|context| context.recorded)
}

/// A program's static destructors may call after the thread's own have run. They get no stack.
fn change_stack(change: impl Fn(&mut Vec<Context>)) {
    let top = |stack: &mut Vec<Context>| {
        change(stack);
        stack.last().copied()
    };
    let kept = STACK.try_with(|stack| top(stack.borrow_mut().get_or_insert_default()));
    if let Some(context) = kept.unwrap_or_else(|_| top(&mut Vec::new())) {
        DEVICE.set(context.ordinal());
    }
}

fn on(device: u32, call: impl FnOnce() -> Status) -> Status {
    let before = DEVICE.replace(device);
    let status = call();
    DEVICE.set(before);
    status
}
