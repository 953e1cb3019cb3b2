fn main() -> std::process::ExitCode {
    weft_daemon::run(std::env::args_os())
}
