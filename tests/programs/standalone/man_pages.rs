//! The man pages and completions that `weft manual` writes.

use crate::common::Sandbox;

#[test]
fn every_option_of_the_daemon_is_in_its_page_and_its_completions() {
    let sandbox = Sandbox::new();
    sandbox.weft("manual out").success();
    let command = weft_config::command();
    for (file, prefix) in
        [("man8/weftsm.8", "--"), ("bash/weftsm.bash", "--"), ("zsh/_weftsm", "--"), ("fish/weftsm.fish", "-l ")]
    {
        let text = sandbox.read(&format!("out/{file}")).replace(r"\-", "-");
        for long in command.get_arguments().filter_map(|option| option.get_long()) {
            assert!(text.contains(&format!("{prefix}{long}")), "no {long} in {file}");
        }
    }
    assert!(sandbox.read("out/man8/weftsm.8").contains(".SH SIGNALS"));
}

#[test]
fn each_command_of_weft_has_a_page_unless_it_is_hidden() {
    let sandbox = Sandbox::new();
    sandbox.weft("manual out").success();
    assert!(sandbox.read("out/man1/weft.1").contains(r"weft\-reload(1)"));
    assert!(sandbox.read("out/man1/weft-reload.1").contains(r"\-\-guid"));
    assert!(sandbox.read("out/man1/weft-sim-fault-unplug.1").contains("weft sim fault unplug"));
    assert!(!sandbox.path("out/man1/weft-sim-check-preload.1").exists());
    assert!(sandbox.read("out/bash/weft.bash").contains("reload"));

    let refused = sandbox.weft("manual out/man1/weft.1");
    assert!(refused.status.code() == Some(1) && refused.stderr.contains("cannot write to out/man1/weft.1"));
}
