//! Which indexes a search reads, and what is left of its filter in each.

use skidway_bucket::IndexInfo;
use skidway_event::{Case, Label, Wildcard};

use super::{Filter, Node, ValueTest};

/// What a search reads unless it names an index.
pub const DEFAULT_INDEX: &str = "main";

const ALWAYS: Node = Node::And(Vec::new());
const NEVER: Node = Node::Or(Vec::new());

impl Filter {
    /// The filter for the events of one index, or `None` if none of them can match.
    pub(in crate::scan) fn within(&self, index: &IndexInfo) -> Option<Self> {
        let root = self.root.within(index, true);
        (!root.is_never()).then_some(Self { root })
    }

    /// The indexes that it asks for by their full names.
    pub(in crate::scan) fn named_indexes(&self) -> Vec<&str> {
        let mut names = Vec::new();
        self.root.each_leaf(&mut |leaf| {
            names.extend(leaf.index_choices().into_iter().flatten().map(String::as_str))
        });
        names.retain(|name| !name.contains('*'));
        names
    }
}

impl Node {
    fn is_always(&self) -> bool {
        matches!(self, Self::And(operands) if operands.is_empty())
    }

    fn is_never(&self) -> bool {
        matches!(self, Self::Or(operands) if operands.is_empty())
    }

    fn index_choices(&self) -> Option<&[String]> {
        match self {
            Self::Field(field, test)
                if field.is_label(Label::Index)
                    && let ValueTest::OneOf(choices) = &**test =>
            {
                Some(&choices.texts)
            }
            _ => None,
        }
    }

    /// Whether some of its branches, or with `in_all` every one, say which index to read.
    fn names_index(&self, in_all: bool) -> bool {
        match self {
            Self::Or(operands) if in_all => {
                operands.iter().all(|operand| operand.names_index(in_all))
            }
            Self::And(operands) | Self::Or(operands) => {
                operands.iter().any(|operand| operand.names_index(in_all))
            }
            leaf => leaf.index_choices().is_some(),
        }
    }

    /// With `must_name`, a branch that names no index holds only in the default one.
    fn within(&self, index: &IndexInfo, must_name: bool) -> Self {
        if must_name && !self.names_index(false) && &*index.name != DEFAULT_INDEX {
            return NEVER;
        }
        let decided = |holds| if holds { ALWAYS } else { NEVER };
        match self {
            Self::And(operands) => {
                let must_name = must_name && !self.names_index(true);
                let operands = operands
                    .iter()
                    .map(|operand| operand.within(index, must_name && operand.names_index(false)));
                let open: Vec<Self> = operands.filter(|operand| !operand.is_always()).collect();
                if open.iter().any(Self::is_never) { NEVER } else { Self::And(open) }
            }
            Self::Or(operands) => {
                let operands = operands.iter().map(|operand| operand.within(index, must_name));
                let open: Vec<Self> = operands.filter(|operand| !operand.is_never()).collect();
                if open.iter().any(Self::is_always) { ALWAYS } else { Self::Or(open) }
            }
            Self::Not(operand) => match operand.within(index, false) {
                operand if operand.is_always() || operand.is_never() => decided(operand.is_never()),
                operand => Self::Not(Box::new(operand)),
            },
            Self::Field(field, test) if field.is_label(Label::Index) => {
                decided(match self.index_choices() {
                    Some(choices) => choices.iter().any(|choice| reaches(choice, index)),
                    None => test.on_text(index.name.as_bytes(), &mut Vec::new()),
                })
            }
            leaf => leaf.clone(),
        }
    }
}

/// A wildcard passes over metrics indexes, and a leading one over internal indexes.
fn reaches(choice: &str, index: &IndexInfo) -> bool {
    let is_passed_over = (index.metrics && choice.contains('*'))
        || (index.name.starts_with('_') && choice.starts_with('*'));
    !is_passed_over && Wildcard::new(choice.as_bytes(), Case::Ignore).matches(index.name.as_bytes())
}
