fn main() -> std::process::ExitCode {
    weftsm::run(std::env::args_os())
}
