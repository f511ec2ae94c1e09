//! What several queries of one request have to tell. Each query starts the run's report afresh.

use crate::base::{Counter, Notice, Report};

/// The counts and notices of the queries so far.
#[derive(Clone, Default)]
pub struct Totals {
    sums: [u64; 5],
    greatest: [u64; 2],
    notices: Vec<Notice>,
}

fn summed(report: &Report) -> [&Counter; 5] {
    let Report { rows_read, rows_expected, rows_out, row_groups_read, row_groups_skipped, .. } =
        report;
    [rows_read, rows_expected, rows_out, row_groups_read, row_groups_skipped]
}

impl Totals {
    /// Adds the report of a query that has ended.
    pub fn add(&mut self, report: &Report) {
        for (sum, counter) in self.sums.iter_mut().zip(summed(report)) {
            *sum += counter.get();
        }
        for (most, counter) in self.greatest.iter_mut().zip([&report.ties, &report.missing_keys]) {
            *most = counter.get().max(*most);
        }
        // Warnings of ties differ only in their counts.
        let is_told = |new: &Notice| {
            self.notices.iter().any(|it| it == new || (it.class == "ties" && new.class == "ties"))
        };
        let new: Vec<_> = report.notices().into_iter().filter(|it| !is_told(it)).collect();
        self.notices.extend(new);
    }

    /// Makes these the run's report.
    pub fn put_in(self, report: &Report) {
        let of_folder =
            |it: &Notice| matches!(&*it.class, "unsettled" | "foreign_files" | "access");
        let since: Vec<_> = report.notices().into_iter().filter(of_folder).collect();
        report.restart();
        let counters = summed(report).into_iter().chain([&report.ties, &report.missing_keys]);
        counters.zip(self.sums.iter().chain(&self.greatest)).for_each(|(it, &count)| it.set(count));
        for Notice { severity, class, lines } in self.notices.into_iter().chain(since) {
            report.notify(severity, class, lines);
        }
    }
}
