#![no_main]

#[allow(dead_code)]
#[path = "../../spans/src"]
mod spans {
    pub(crate) mod dialects;
    pub(crate) mod otlp;
    pub(crate) mod redact;
    pub(crate) mod span;
}

use spans::otlp::Format;
use spans::redact::{Content, redact};
use spans::{dialects, span};

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    let sent = Format::Json.decode(body).unwrap_or_default();
    for content in [Content::Withhold, Content::Keep] {
        for span in redact(&sent, span::Origin::Reported, content).spans {
            assert!(span.trace_id.len() == 32 && span.span_id.len() == 16 && span.start_ns <= span.end_ns);
        }
    }
});
