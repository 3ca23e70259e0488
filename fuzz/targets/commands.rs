#![no_main]

#[path = "../../tests/tests/properties/private.rs"]
mod private;

use private::command::commands_in;
use private::{git, github};

libfuzzer_sys::fuzz_target!(|text: &str| {
    commands_in(text);
    let quoted: String = text.split(['\n', '\r']).map(|line| format!("> {line}\n")).collect();
    assert_eq!(commands_in(&quoted), [], "a quoted command counts");
});
