//! Lists devices, tunes them, and looks after the kernel cache.

fn main() -> std::process::ExitCode {
    ndexpr::cli::main()
}
