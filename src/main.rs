use std::process::ExitCode;

fn main() -> ExitCode {
    fits2zarr::cli::main(std::env::args_os()).into()
}

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
