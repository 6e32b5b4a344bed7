use std::process::ExitCode;

fn main() -> ExitCode {
    fits2zarr::cli::main(std::env::args_os().collect()).into()
}

// The Python module brings its own.
#[cfg(not(feature = "python"))]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
