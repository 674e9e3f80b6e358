//! SPL syntax and the expression evaluator.
//!
//! [`split_pipeline`] cuts a search into commands. Each command reads its own arguments from an
//! [`Args`] cursor, which also parses the two expression languages: [`SearchExpr`] for the `search`
//! command and [`Expr`] for `eval` and `where`.

mod cidr;
mod syntax;
pub mod time;
mod value;

pub use cidr::Cidr;
pub use syntax::*;
pub use value::{
    SortKey, Value, compare_numeric, compare_text, parse_ip, parse_number, write_number,
};
