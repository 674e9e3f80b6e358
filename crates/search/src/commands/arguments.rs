//! Arguments that several commands take.

use skidway_spl::{Args, CommandOption, Spanned, SyntaxError};

use super::Parsed;
use crate::Pattern;

/// The `name=value` options of one command.
pub struct Options {
    pub built: &'static [&'static str],
    /// Splunk has these too.
    pub unbuilt: &'static [&'static str],
}

impl Options {
    /// Takes all the options that come next.
    pub fn take(&self, args: &mut Args<'_>) -> Parsed<Vec<CommandOption>> {
        let mut options = Vec::new();
        while let Some(typed) = args.peek_option() {
            if let Some(name) = self.unbuilt.iter().find(|name| name.eq_ignore_ascii_case(typed)) {
                let message = format!("the {name} option is not supported yet");
                return Err(SyntaxError::new(args.span(), message));
            }
            options.extend(args.option(self.built)?);
            args.eat(',');
        }
        Ok(options)
    }
}

/// Takes a bare count of rows, if one is next.
pub fn count(args: &mut Args<'_>) -> Option<usize> {
    args.count().map(|count| usize::try_from(count.value).unwrap_or(usize::MAX))
}

/// Takes one field name or more, up to an option or one of the keywords.
fn some_fields(args: &mut Args<'_>, keywords: &[&str]) -> Parsed<Vec<Spanned<String>>> {
    let fields = args.fields(keywords)?;
    if fields.is_empty() { Err(args.expected("a field name")) } else { Ok(fields) }
}

/// Takes one name or more, with wildcards.
pub fn patterns(args: &mut Args<'_>) -> Parsed<Vec<Pattern>> {
    Ok(some_fields(args, &[])?.into_iter().map(|field| Pattern::new(field.value)).collect())
}
