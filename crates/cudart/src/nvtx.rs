//! Records NVTX ranges. NVTX's headers load the library that `NVTX_INJECTION64_PATH` names, and let
//! it fill their tables of functions.

use crate::boundary::{Text, locked};
use std::cell::RefCell;
use std::ffi::CString;
use trace::HostEvent;

/// `NvtxExportTableCallbacks`
#[repr(C)]
struct Callbacks {
    bytes: usize,
    table_of: extern "C" fn(module: u32, table: &mut *const *mut usize, length: &mut u32) -> i32,
}

/// `nvtxEventAttributes_t`
#[repr(C)]
struct Attributes {
    before: [u32; 8],
    message_kind: u32,
    message: Text,
}

/// A range that may end on another thread is known by the address of its name.
type Started = Option<Box<String>>;

const CALLBACKS: u32 = 1;
const CORE: u32 = 1;
const DOMAINS: u32 = 5;

thread_local! {
    static STACK: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

#[unsafe(no_mangle)]
extern "C" fn InitializeInjectionNvtx2(
    export: extern "C" fn(u32) -> Option<&'static Callbacks>,
) -> i32 {
    let Some(callbacks) = export(CALLBACKS) else { return 0 };
    // Each with its module, and its number there.
    let functions: [(u32, u32, *const ()); 12] = [
        (CORE, 4, start_with as _),
        (CORE, 5, start as _),
        (CORE, 7, end as _),
        (CORE, 8, push_with as _),
        (CORE, 9, push as _),
        (CORE, 11, pop as _),
        (DOMAINS, 2, start_in as _),
        (DOMAINS, 3, end_in as _),
        (DOMAINS, 4, push_in as _),
        (DOMAINS, 5, pop as _),
        (DOMAINS, 10, register as _),
        (DOMAINS, 12, create_domain as _),
    ];
    for (module, number, function) in functions {
        let (mut table, mut length) = (std::ptr::null(), 0);
        if (callbacks.table_of)(module, &mut table, &mut length) != 0 && number < length {
            // SAFETY: the table points to that many slots, and each function has its slot's type.
            unsafe { table.add(number as usize).read().write(function as usize) };
        }
    }
    1
}

extern "C" fn start(name: Text) -> Started {
    let name = name.read().unwrap_or_default();
    locked(|runtime| runtime.annotate(HostEvent::BeginRange { name: name.clone() }));
    Some(name.into())
}

extern "C" fn end(range: Started) {
    if let Some(name) = range {
        locked(|runtime| runtime.annotate(HostEvent::EndRange { name: *name }));
    }
}

extern "C" fn push(name: Text) -> i32 {
    let name = start(name).unwrap_or_default();
    let push = |stack: &RefCell<Vec<String>>| {
        stack.borrow_mut().push(*name);
        stack.borrow().len() as i32 - 1
    };
    STACK.try_with(push).unwrap_or(-1)
}

extern "C" fn pop() -> i32 {
    let pop = |stack: &RefCell<Vec<String>>| {
        let name = stack.borrow_mut().pop()?;
        end(Some(name.into()));
        Some(stack.borrow().len() as i32)
    };
    STACK.try_with(pop).ok().flatten().unwrap_or(-1)
}

extern "C" fn start_with(attributes: Option<&Attributes>) -> Started {
    start(message(attributes))
}

extern "C" fn push_with(attributes: Option<&Attributes>) -> i32 {
    push(message(attributes))
}

extern "C" fn start_in(_domain: usize, attributes: Option<&Attributes>) -> Started {
    start_with(attributes)
}

extern "C" fn push_in(_domain: usize, attributes: Option<&Attributes>) -> i32 {
    push_with(attributes)
}

extern "C" fn end_in(_domain: usize, range: Started) {
    end(range);
}

/// A registered string's handle is a copy of it.
extern "C" fn register(_domain: usize, text: Text) -> Text {
    Text(CString::new(text.read().unwrap_or_default()).unwrap_or_default().into_raw())
}

extern "C" fn create_domain() -> usize {
    1
}

/// Wide strings give no name.
fn message(attributes: Option<&Attributes>) -> Text {
    let named = attributes.filter(|it| matches!(it.message_kind, 1 | 3));
    named.map_or(Text(std::ptr::null()), |it| it.message)
}
