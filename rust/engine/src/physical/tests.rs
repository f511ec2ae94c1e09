//! Planning on sources that are only described: no file is there to read.

use serde_json::{Value, json};

use super::*;
use crate::base::{Assumption, Setback};
use crate::plan::{Plan, Query, label};

const SORTED: Arrangement =
    Arrangement::Runs { count: 1, has_long_keys: false, keys_repeat: true, extent: None };
const MONTHLY: Arrangement =
    Arrangement::Runs { count: 12, has_long_keys: false, keys_repeat: true, extent: None };
const IN_FEW_KEYS: Arrangement =
    Arrangement::Runs { count: 1, has_long_keys: true, keys_repeat: true, extent: None };

fn query(rows: u64, steps: &[Value]) -> Value {
    let column = |name| json!({ "name": name, "type": { "data": "Int32" } });
    let schema = ["id", "firm", "week", "pay"].map(column);
    let file = json!({ "path": "absent.parquet", "bytes": 0, "modified": "" });
    let files: Vec<crate::scan::FileRef> = serde_json::from_value(json!([file])).unwrap();
    json!({ "source": { "parquet": { "files": files, "schema": schema, "rows": rows } }, "steps": steps })
}

fn over(keys: &[&str], order: &[&str]) -> Value {
    json!({ "keys": keys, "order": Vec::from_iter(order.iter().map(|name| json!({ "name": name }))) })
}

fn window(name: &str, function: Value, args: &[&str], over: Value) -> Value {
    json!({ "window": { "name": name, "call": { "function": function, "args": args }, "over": over } })
}

fn lag(keys: &[&str], order: &[&str]) -> Value {
    window("before", json!({ "name": "lag", "n": 1 }), &["firm"], over(keys, order))
}

fn summary(function: Value, args: &[&str], keys: &[&str]) -> Value {
    let calls = [json!({ "function": function, "args": args })];
    json!({ "summarise": { "names": ["result"], "calls": calls, "over": over(keys, &[]) } })
}

fn mean() -> Value {
    json!({ "name": "mean", "na_rm": false })
}

fn filter(operator: &str, column: &str, other: crate::expr::Expr) -> Value {
    let args = vec![crate::expr::Expr::column(column), other];
    json!({ "filter": { "expr": crate::expr::Expr::call(operator, args) } })
}

fn join(right: Value) -> Value {
    json!({ "join": {
        "right": right, "rules": { "kind": "left" }, "keys": [["id", "id"]], "inequalities": [],
        "closest": false, "merges_keys": true, "names": ["id", "firm", "week", "pay", "other"],
        "right_columns": ["pay"]
    } })
}

struct Planned {
    plan: Plan,
    facts: Facts,
    root: Stage,
}

/// Every source is arranged by `id` as given, and by nothing else.
fn planned_with(query: Value, by_id: Arrangement, mut facts: Facts) -> Planned {
    let plan = Plan::new(&serde_json::from_value::<Query>(query).unwrap()).unwrap();
    loop {
        let (root, questions) = plan_stages(&plan, &facts).unwrap();
        let Some(Question { key, .. }) = questions.into_iter().next() else {
            return Planned { plan, facts, root };
        };
        let answer = if label(&key.column) == "id" { by_id } else { Arrangement::Unsorted };
        facts.arrangements.push((key, answer));
    }
}

fn planned(steps: &[Value], by_id: Arrangement) -> Planned {
    planned_with(query(100, steps), by_id, Facts::default())
}

fn each_work<'a>(stage: &'a Stage, found: &mut Vec<&'a Work>) {
    found.push(&stage.work);
    stage.inputs.iter().for_each(|input| each_work(input, found));
}

impl Planned {
    fn text(&self) -> String {
        explain(&self.plan, &self.root, self.facts.has_workers, &Costs::new()).join("\n")
    }

    /// The plan after the first step that makes an assumption of this kind has seen it fail.
    fn after(&self, assumption: Assumption) -> Self {
        let mut works = Vec::new();
        each_work(&self.root, &mut works);
        let step = works.into_iter().find_map(|work| match (work, assumption) {
            (Work::HashJoin { step, .. }, Assumption::FitsInMemory) => Some(*step),
            (Work::Summary { reduction, .. }, Assumption::FitsInMemory) => Some(reduction.step),
            (Work::Window { check, .. }, _) => Some(check.step),
            _ => None,
        });
        let mut facts = self.facts.clone();
        facts.setbacks.push(Setback { step: step.unwrap(), assumption });
        planned_with(serde_json::to_value(&self.plan.query).unwrap(), SORTED, facts)
    }
}

#[test]
fn the_strategy_follows_from_the_facts() {
    let steps = [lag(&["id"], &["week"])];
    for (facts, strategy) in
        [(SORTED, "stream"), (MONTHLY, "merge"), (Arrangement::Unsorted, "bucket")]
    {
        let root = planned(&steps, facts).root;
        assert_eq!(root.strategies(), [strategy]);
        assert_eq!(root.may_fail(), strategy != "bucket");
    }
}

#[test]
fn a_failed_assumption_is_not_made_again() {
    let first = planned(&[lag(&["id"], &["week"])], SORTED);
    assert_eq!(first.after(Assumption::LongKeysInOrder).root.strategies(), ["stream"]);
    assert!(first.after(Assumption::KeysInOrder).text().contains("bucket: a row was out of order"));
}

#[test]
fn steps_with_one_leading_key_share_its_order() {
    let steps = [lag(&["id", "firm"], &["week"]), summary(mean(), &["before"], &["id"])];
    assert_eq!(planned(&steps, MONTHLY).root.strategies(), ["merge"]);
}

#[test]
fn a_position_is_read_only_if_a_step_could_tell() {
    let by_firm = window("usual", mean(), &["pay"], over(&["id", "firm"], &[]));
    assert!(
        planned(&[by_firm.clone(), lag(&["id"], &[])], SORTED).text().ends_with("row position")
    );
    assert!(!planned(&[by_firm, lag(&["id", "firm"], &[])], SORTED).text().contains("position"));
}

#[test]
fn a_summary_streams_on_any_sorted_key_unless_that_is_long() {
    let steps = [summary(mean(), &["pay"], &["firm", "id"]), summary(mean(), &["result"], &[])];
    assert_eq!(planned(&steps, SORTED).root.strategies(), ["stream"]);
    assert_eq!(planned(&steps, IN_FEW_KEYS).root.strategies(), ["bucket"]);
    // The result itself must be in the order of its first key, so that alone is sorted.
    assert_eq!(planned(&steps[..1], SORTED).root.strategies(), ["stream", "bucket"]);
}

#[test]
fn a_median_selects_until_a_key_does_not_fit() {
    let median = json!({ "name": "quantile", "prob": 0.5, "na_rm": false, "na_fails": false });
    let first = planned(&[summary(median, &["pay"], &["firm"])], SORTED);
    assert!(first.text().contains("Hash the keys") && !first.text().contains("Window"));
    assert!(
        first.after(Assumption::FitsInMemory).text().contains("Window by firm in order of pay")
    );
}

#[test]
fn top_rows_are_sifted_before_the_sort() {
    let sorted = json!({ "sort": { "by": [{ "name": "pay", "descending": true }] } });
    let top = planned(&[sorted, json!({ "head": { "n": 5 } })], SORTED);
    assert!(top.text().contains("first 5 by desc(pay)"));

    let place = window("place", json!({ "name": "row_number" }), &[], over(&["firm"], &["week"]));
    let first = filter("<=", "place", crate::expr::Expr::integer(2));
    assert!(planned(&[place.clone(), first.clone()], SORTED).text().contains("first 2 of each"));
    let count = window("rows", json!({ "name": "count" }), &[], over(&["firm"], &["week"]));
    assert!(!planned(&[place, count, first], SORTED).text().contains("Drop rows"));
}

#[test]
fn a_filter_on_a_mean_sorts_only_the_rows_that_pass() {
    let steps = [
        window("usual", mean(), &["pay"], over(&["firm"], &[])),
        filter(">", "pay", crate::expr::Expr::column("usual")),
    ];
    let first = planned(&steps, SORTED);
    assert!(first.text().starts_with("Strategy bucket: the rows are not sorted by firm\n  Filter"));
    assert!(first.after(Assumption::FitsInMemory).text().contains("Window by firm"));
}

#[test]
fn a_join_hashes_a_small_side_and_merges_the_rest() {
    let of_sizes = |left, right| {
        planned_with(query(left, &[join(query(right, &[]))]), SORTED, Facts::default())
    };
    assert!(of_sizes(1 << 30, 100).root.strategies().is_empty());
    assert!(of_sizes(100, 1 << 30).text().contains("Keep the keys that `x` has"));
    assert_eq!(of_sizes(1 << 30, 1 << 30).root.strategies(), ["stream", "stream"]);
    let merged = of_sizes(1 << 30, 100).after(Assumption::FitsInMemory);
    assert_eq!(merged.root.strategies(), ["stream", "stream"]);
}

#[test]
fn workers_share_what_has_keys() {
    let on_cluster = |steps: &[Value]| {
        planned_with(query(100, steps), SORTED, Facts { has_workers: true, ..Facts::default() })
    };
    assert!(on_cluster(&[lag(&["id"], &[])]).root.is_spread());
    assert!(!on_cluster(&[lag(&[], &[])]).root.is_spread());
}
