//! Programs built against NVIDIA's shared runtime ask for this soname, and for symbols whose
//! version has the same name. Only GNU ld can add that version beside rustc's own export list.

fn main() {
    for argument in ["-fuse-ld=bfd", "-Wl,-soname,libcudart.so.13", "-Wl,--default-symver"] {
        println!("cargo::rustc-link-arg-cdylib={argument}");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
