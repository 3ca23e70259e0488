#![no_main]

#[allow(dead_code)]
#[path = "../../gate/src/command.rs"]
mod command;

use command::commands_in;

libfuzzer_sys::fuzz_target!(|text: &str| {
    commands_in(text);
    let quoted: String = text.split(['\n', '\r']).map(|line| format!("> {line}\n")).collect();
    assert_eq!(commands_in(&quoted), [], "a quoted command counts");
});
