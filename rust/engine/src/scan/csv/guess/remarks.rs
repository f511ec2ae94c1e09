//! What the user should hear about the guesses, gathered so that each cause is told once.

use crate::base::{Run, Severity};

const MOST_TOLD: usize = 5;

/// Something that was found, and how to settle it.
struct Remark {
    /// The condition that R signals.
    cause: (Severity, &'static str),
    what: String,
    remedy: String,
}

#[derive(Default)]
pub struct Remarks(Vec<Remark>);

impl Remarks {
    pub fn inform(&mut self, class: &'static str, what: String, remedy: impl Into<String>) {
        self.0.push(Remark { cause: (Severity::Message, class), what, remedy: remedy.into() });
    }

    /// For where going on regardless would likely give a wrong answer.
    pub fn warn(&mut self, class: &'static str, what: String, remedy: impl Into<String>) {
        self.0.push(Remark { cause: (Severity::Warning, class), what, remedy: remedy.into() });
    }

    pub fn take_from(&mut self, other: &mut Self) {
        self.0.append(&mut other.0);
    }

    pub fn tell(mut self, run: &Run) {
        while let Some(&Remark { cause, .. }) = self.0.first() {
            let found = Vec::from_iter(self.0.extract_if(.., |it| it.cause == cause));
            let mut lines = Vec::new();
            for alike in found[..found.len().min(MOST_TOLD)].chunk_by(|a, b| a.remedy == b.remedy) {
                lines.extend(alike.iter().map(|it| &it.what).chain([&alike[0].remedy]).cloned());
            }
            if found.len() > MOST_TOLD {
                lines.push(format!("There are {} more like these.", found.len() - MOST_TOLD));
            }
            run.report.notify(cause.0, cause.1, lines);
        }
    }
}
