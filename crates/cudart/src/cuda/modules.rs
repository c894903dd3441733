//! Modules and libraries that a program loads as it runs. A handle is a module's index plus one.

use super::registration::{WRAPPER_MAGIC, embedded, fatbin_at};
use crate::boundary::{Out, Text, give, offer};
use device::error::{Error, Status};
use device::fatbin;
use device::modules::Code;
use device::runtime::Runtime;

api! {
    fn cuModuleLoadData | cuModuleLoadDataEx | cuModuleLoadFatBinary | cuLibraryLoadData | cudaLibraryLoadData(runtime, module: Out<usize>, image: Text) {
        give(module, runtime.registry.add_module(code_at(image)?) + 1)
    }

    fn cuModuleLoad | cuLibraryLoadFromFile | cudaLibraryLoadFromFile(runtime, module: Out<usize>, path: Text) {
        let bytes = std::fs::read(path.read()?).map_err(|_| Error::FileNotFound)?;
        give(module, runtime.registry.add_module(Code::of(&bytes)) + 1)
    }

    fn cuModuleUnload | cuLibraryUnload | cudaLibraryUnload(_) { Ok(()) }
    fn cuModuleGetLoadingMode(_, lazy: Out<u32>) { give(lazy, 2) }

    fn cuModuleGetFunction | cuLibraryGetKernel | cudaLibraryGetKernel(runtime, kernel: Out<usize>, module: usize, name: Text) {
        let handle = symbol(runtime, module, name)?;
        runtime.kernel(handle)?;
        give(kernel, handle)
    }

    // A library is its module here, and a kernel its function.
    fn cuLibraryGetModule | cuKernelGetFunction | cudaGetKernel | __cudaGetKernel | cudaGetFuncBySymbol(_, same: Out<usize>, handle: usize) {
        give(same, handle)
    }

    fn cuKernelGetLibrary | cuFuncGetModule(runtime, module: Out<usize>, kernel: usize) {
        give(module, runtime.registry.module_of(kernel)? + 1)
    }

    fn cuModuleGetGlobal_v2 | cuLibraryGetGlobal | cuLibraryGetManaged | cudaLibraryGetGlobal | cudaLibraryGetManaged(runtime, addr: Out<u64>, bytes: Out<u64>, module: usize, name: Text) {
        let handle = symbol(runtime, module, name)?;
        let found = runtime.variable(handle)?;
        offer(addr, found.0);
        offer(bytes, found.1);
        Ok(())
    }
}

fn symbol(runtime: &mut Runtime, module: usize, name: Text) -> Status<usize> {
    runtime.registry.handle(module.wrapping_sub(1), name.read()?)
}

/// The program gives no length, so each form tells its own.
fn code_at(image: Text) -> Status<Code> {
    let start = image.0.cast::<u8>();
    if start.is_null() {
        return Err(Error::InvalidValue);
    }
    // SAFETY: each read lies within the header that the bytes before it announce.
    let bytes = |offset, length| unsafe { std::slice::from_raw_parts(start.add(offset), length) };
    let field = |offset, length| {
        bytes(offset, length).iter().rfold(0, |all, &byte| all << 8 | usize::from(byte))
    };
    let starts_with = |magic: [u8; 4]| (0..4).all(|place| bytes(place, 1)[0] == magic[place]);
    Ok(if starts_with(*b"\x7fELF") {
        let table_end = |offset, sizes| field(offset, 8) + field(sizes, 2) * field(sizes + 2, 2);
        Code::of(bytes(0, table_end(32, 54).max(table_end(40, 58))))
    } else if starts_with(fatbin::MAGIC.to_le_bytes()) {
        // SAFETY: it is a fat binary, and is copied at once.
        Code::of(unsafe { fatbin_at(start) })
    } else if starts_with(WRAPPER_MAGIC.to_le_bytes()) {
        // SAFETY: only nvcc makes a wrapper, in the program's constant data.
        unsafe { embedded(&*start.cast()) }
    } else {
        Code::Ptx(image.read()?)
    })
}
