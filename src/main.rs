fn main() -> std::process::ExitCode {
    rac::main()
}
