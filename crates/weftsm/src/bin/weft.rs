fn main() -> std::process::ExitCode {
    weftsm::weft::run(std::env::args_os())
}
