//! SPL syntax and the expression evaluator.
