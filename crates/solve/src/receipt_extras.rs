//! What a `solve` run adds to its receipt beyond the gate's evidence: its todos, and each role's cost.
//!
//! The gate stores these under `review` in `evidence.json` without reading them, and shows the
//! tables that are made here in `report.html`.

use proofmark_gate::report::{ExtraTable, TableCell};
use proofmark_gate::review::Review;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::todos::Todo;

/// The keys that `solve` adds to `review` in `evidence.json`.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct ReceiptExtras {
    pub todos: Vec<Todo>,
    pub costs: Vec<RoleCost>,
}

/// The tokens and cost of one model or external agent in one role.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RoleCost {
    pub role: String,
    /// The model or external agent that filled the role.
    #[serde(rename = "player")]
    pub backend: String,
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// The cost in US dollars, or null if it is unknown.
    pub dollars: Option<f64>,
}

impl ReceiptExtras {
    /// Reads what [`store_in`](Self::store_in) wrote. A review that has none gives empty lists.
    pub(crate) fn read(review: Option<&Review>) -> Self {
        let stored = review.map(|review| Value::Object(review.extra.clone()));
        stored.and_then(|json| serde_json::from_value(json).ok()).unwrap_or_default()
    }

    pub(crate) fn store_in(&self, review: &mut Review) {
        if let Ok(Value::Object(keys)) = serde_json::to_value(self) {
            review.extra.extend(keys);
        }
    }

    pub(crate) fn tables(&self) -> [ExtraTable; 2] {
        let todo_row = |todo: &Todo| {
            let Todo { finding, kind, subject, .. } = todo.clone();
            vec![
                TableCell::Finding { id: finding, kind, subject },
                TableCell::NoWrap(todo.owners.join(", ")),
                TableCell::NoWrap(todo.history()),
            ]
        };
        let cost_row = |cost: &RoleCost| {
            let RoleCost { role, backend, input_tokens, output_tokens, dollars } = cost.clone();
            let dollars = dollars.map_or("unknown".into(), |it| format!("${it:.4}"));
            let cells =
                [role, backend, input_tokens.to_string(), output_tokens.to_string(), dollars];
            cells.map(TableCell::Text).into()
        };
        let todos = ExtraTable {
            title: "Todos".into(),
            shows_row_count: true,
            columns: ["Finding", "Owner", "History"].map(String::from).into(),
            rows: self.todos.iter().map(todo_row).collect(),
        };
        let costs = ExtraTable {
            title: "Cost by role".into(),
            shows_row_count: false,
            columns: ["Role", "Played by", "Tokens in", "Tokens out", "Cost"]
                .map(String::from)
                .into(),
            rows: self.costs.iter().map(cost_row).collect(),
        };
        [todos, costs]
    }
}
