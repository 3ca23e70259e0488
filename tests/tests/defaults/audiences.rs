//! Who sees logs, pages and traces, and who spends the judges' budget.
