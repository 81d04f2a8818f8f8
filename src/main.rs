use clap::Parser;
use steadycert::cli::Cli;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    match Cli::try_parse() {
        Ok(cli) => cli.run(),
        // clap exits with 2 on a usage error, but `apply --detailed-exitcode` uses 2 for success with changes.
        Err(error) if error.use_stderr() => {
            let _ = error.print();
            std::process::ExitCode::FAILURE
        }
        Err(help) => help.exit(),
    }
}
