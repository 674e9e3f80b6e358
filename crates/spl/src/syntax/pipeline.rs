//! Cuts a search into commands.

use super::args::COMMENT;
use super::{Args, MAX_COMMANDS, MAX_SEARCH_BYTES, Span, SyntaxError};

#[derive(Clone, Debug)]
pub struct Command<'a> {
    /// In lower case.
    pub name: String,
    /// Empty for the implied `search`.
    pub name_span: Span,
    pub args: Args<'a>,
}

/// Cuts a search at its pipes. Unless it starts with a pipe, the first command is `search`, whether
/// that word is there or not. There is always at least one command.
pub fn split_pipeline(search: &str) -> Result<Vec<Command<'_>>, SyntaxError> {
    if search.len() > MAX_SEARCH_BYTES {
        let message =
            format!("the search is {} bytes long; the limit is {MAX_SEARCH_BYTES}", search.len());
        return Err(SyntaxError::new(Span::default(), message));
    }
    let mut cursor = Args::new(search);
    if cursor.is_empty() {
        return Err(SyntaxError::new(Span::default(), "the search is empty")
            .suggest("use * to match every event"));
    }
    let mut commands = Vec::new();
    if !cursor.peek('|') {
        let start = cursor.position();
        cursor.keyword("search");
        let name_span = cursor.span_from(start);
        commands.push(command(&mut cursor, "search".to_owned(), name_span)?);
    }
    while cursor.eat('|') {
        let start = cursor.position();
        let name = cursor.take_while(|c| c.is_alphanumeric() || c == '_').to_lowercase();
        let name_span = cursor.span_from(start);
        if commands.len() == MAX_COMMANDS {
            return Err(SyntaxError::new(
                name_span,
                format!("the search has more than {MAX_COMMANDS} commands"),
            ));
        }
        let command = command(&mut cursor, name, name_span)?;
        if command.name.is_empty() {
            return Err(command.args.expected("a command after the pipe"));
        }
        commands.push(command);
    }
    Ok(commands)
}

/// Takes everything up to the next pipe as the command's arguments.
fn command<'a>(
    cursor: &mut Args<'a>,
    name: String,
    name_span: Span,
) -> Result<Command<'a>, SyntaxError> {
    let length = arguments_length(
        cursor.rest(),
        cursor.position(),
        matches!(name.as_str(), "eval" | "where"),
    )?;
    Ok(Command { name, name_span, args: cursor.split_off(length) })
}

fn arguments_length(text: &str, offset: usize, single_quotes: bool) -> Result<usize, SyntaxError> {
    let mut at = 0;
    while let Some(next) = text[at..].chars().next() {
        let rest = &text[at..];
        let error = |length, message| {
            SyntaxError::new(Span::new(offset + at, offset + at + length), message)
        };
        at += match next {
            '|' => break,
            '\\' => 1 + rest[1..].chars().next().map_or(0, char::len_utf8),
            '"' => quoted_length(rest).ok_or_else(|| error(1, "this quote is never closed"))?,
            '\'' if single_quotes => quoted_length(rest).unwrap_or(1),
            '`' if rest.starts_with(COMMENT) => comment_length(rest)
                .ok_or_else(|| error(COMMENT.len(), "this comment is never closed"))?,
            '`' => {
                let length = rest[1..].find('`').map_or(1, |end| end + 2);
                return Err(error(length, "macros are not supported yet")
                    .suggest("write out the macro's definition"));
            }
            '[' => {
                let error = error(1, "subsearches are not supported yet");
                return Err(error.suggest("to search for a bracket, put it in double quotes"));
            }
            '“' | '”' | '„' | '‘' | '’' if !text[..at].ends_with(char::is_alphanumeric) =>
            {
                let error =
                    error(next.len_utf8(), "this is a curly quote, as word processors write them");
                return Err(error.suggest("retype it as a straight quote"));
            }
            other => other.len_utf8(),
        };
    }
    Ok(at)
}

/// The length of the quoted string that starts the text, with its quotes.
pub(super) fn quoted_length(text: &str) -> Option<usize> {
    let mut bytes = text.bytes().enumerate();
    let (_, quote) = bytes.next()?;
    while let Some((at, byte)) = bytes.next() {
        if byte == quote {
            return Some(at + 1);
        }
        if byte == b'\\' {
            bytes.next();
        }
    }
    None
}

/// The length of the comment that starts the text, with its backticks.
pub(super) fn comment_length(text: &str) -> Option<usize> {
    Some(text.strip_prefix(COMMENT)?.find(COMMENT)? + 2 * COMMENT.len())
}
