//! The calls into PCRE2. Its safe wrapper crate cannot set a match limit or an offset limit for one
//! call, and without them nothing bounds the time that a pattern takes.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::ptr::{self, NonNull};

use pcre2_sys::*;

use super::RegexError;

/// Address space is reserved for all of it, but memory is taken only as a match needs it.
const STACK_BYTES: usize = 256 << 20;

/// A compiled pattern.
#[derive(Debug)]
pub(super) struct Code {
    code: NonNull<pcre2_code_8>,
    is_jit: bool,
    groups: u32,
}

// SAFETY: PCRE2 never writes to a pattern after JIT compilation, which ends within `Code::new`.
unsafe impl Send for Code {}
// SAFETY: as above.
unsafe impl Sync for Code {}

impl Code {
    /// Either way the pattern accepts any bytes: the options forbid UTF mode, or tolerate invalid UTF-8.
    pub(super) fn new(pattern: &str, utf8: bool) -> Result<Self, RegexError> {
        let mode = if utf8 { PCRE2_UTF | PCRE2_MATCH_INVALID_UTF } else { PCRE2_NEVER_UTF };
        let options = mode | PCRE2_NEVER_BACKSLASH_C | PCRE2_USE_OFFSET_LIMIT;
        let (mut error, mut offset) = (0, 0);
        // SAFETY: the pointer and length are those of one live slice, and a null context is allowed.
        let code = unsafe {
            pcre2_compile_8(
                readable(pattern.as_bytes()),
                pattern.len(),
                options,
                &mut error,
                &mut offset,
                ptr::null_mut(),
            )
        };
        let code = NonNull::new(code)
            .ok_or_else(|| RegexError::Invalid { reason: describe(error), offset })?;
        // SAFETY: the pattern is live and not yet shared. If this fails, the interpreter runs it.
        unsafe { pcre2_jit_compile_8(code.as_ptr(), PCRE2_JIT_COMPLETE) };
        let mut compiled = Self { code, is_jit: false, groups: 0 };
        // SAFETY: PCRE2 documents these two as a size_t and a uint32_t.
        unsafe {
            compiled.is_jit = compiled.info::<usize>(PCRE2_INFO_JITSIZE) > 0;
            compiled.groups = compiled.info::<u32>(PCRE2_INFO_CAPTURECOUNT) + 1;
        }
        Ok(compiled)
    }

    /// The whole match counts as one.
    pub(super) fn groups(&self) -> usize {
        self.groups as usize
    }

    /// Each name with the number of its group, in the order of the groups.
    pub(super) fn names(&self) -> Vec<(String, usize)> {
        // SAFETY: PCRE2 documents both as a uint32_t.
        let (count, size) = unsafe {
            (self.info::<u32>(PCRE2_INFO_NAMECOUNT), self.info::<u32>(PCRE2_INFO_NAMEENTRYSIZE))
        };
        if count == 0 {
            return Vec::new();
        }
        // SAFETY: the table is a pointer to `count` entries of `size` bytes, owned by the pattern.
        let table = unsafe {
            std::slice::from_raw_parts(
                self.info::<*const u8>(PCRE2_INFO_NAMETABLE),
                count as usize * size as usize,
            )
        };
        let entry = |entry: &[u8]| {
            let (group, name) = entry.split_first_chunk()?;
            let name = name.split(|&byte| byte == 0).next()?;
            Some((
                String::from_utf8_lossy(name).into_owned(),
                usize::from(u16::from_be_bytes(*group)),
            ))
        };
        let mut names: Vec<_> = table.chunks(size as usize).filter_map(entry).collect();
        names.sort_by_key(|&(_, group)| group);
        names
    }

    /// # Safety
    /// `T` must be the type that PCRE2 documents for `what`.
    unsafe fn info<T: Default>(&self, what: u32) -> T {
        let mut value = T::default();
        // SAFETY: the pattern is live, and the caller vouches for the type written.
        unsafe { pcre2_pattern_info_8(self.code.as_ptr(), what, (&raw mut value).cast()) };
        value
    }
}

impl Drop for Code {
    fn drop(&mut self) {
        // SAFETY: this is the only owner.
        unsafe { pcre2_code_free_8(self.code.as_ptr()) }
    }
}

/// One call of the matcher.
#[derive(Clone, Copy)]
pub(super) struct Attempt {
    pub(super) first_start: usize,
    pub(super) last_start: usize,
    /// PCRE2 counts these afresh at each start.
    pub(super) step_limit: u32,
    pub(super) skip_empty_at_first_start: bool,
}

pub(super) enum Outcome {
    Match,
    NoMatch,
    OverLimit,
    Failed(String),
}

/// One thread's memory for matching.
#[derive(Debug)]
pub(super) struct MatchState {
    data: *mut pcre2_match_data_8,
    context: *mut pcre2_match_context_8,
    stack: *mut pcre2_jit_stack_8,
    capacity: u32,
    /// How many groups the last attempt set: 0 unless it matched.
    groups_set: usize,
}

// SAFETY: the blocks are tied to no thread, and only `&mut self` writes to them.
unsafe impl Send for MatchState {}
// SAFETY: as above.
unsafe impl Sync for MatchState {}

impl MatchState {
    pub(super) fn new(groups: usize) -> Option<Self> {
        let capacity = groups.max(32).try_into().ok()?;
        // SAFETY: a null general context selects the default allocator.
        let state = unsafe {
            Self {
                data: pcre2_match_data_create_8(capacity, ptr::null_mut()),
                context: pcre2_match_context_create_8(ptr::null_mut()),
                stack: pcre2_jit_stack_create_8(32 << 10, STACK_BYTES, ptr::null_mut()),
                capacity,
                groups_set: 0,
            }
        };
        if state.data.is_null() || state.context.is_null() {
            return None;
        }
        // SAFETY: the context is live. The stack is null where there is no JIT, which is allowed.
        unsafe {
            pcre2_jit_stack_assign_8(state.context, None, state.stack.cast());
            pcre2_set_heap_limit_8(state.context, (STACK_BYTES >> 10) as u32);
        }
        Some(state)
    }

    pub(super) fn capacity(&self) -> usize {
        self.capacity as usize
    }

    /// A limit in the pattern, `(*LIMIT_MATCH=n)`, can only lower the attempt's.
    #[inline]
    pub(super) fn run(&mut self, code: &Code, text: &[u8], attempt: Attempt) -> Outcome {
        self.groups_set = 0;
        if attempt.first_start > text.len() {
            return Outcome::NoMatch;
        }
        let options = if attempt.skip_empty_at_first_start { PCRE2_NOTEMPTY_ATSTART } else { 0 };
        let matcher = if code.is_jit { pcre2_jit_match_8 } else { pcre2_match_8 };
        // SAFETY: every block is live, both offsets lie within the text, and the pattern accepts any bytes.
        let result = unsafe {
            pcre2_set_match_limit_8(self.context, attempt.step_limit);
            pcre2_set_offset_limit_8(
                self.context,
                attempt.last_start.clamp(attempt.first_start, text.len()),
            );
            matcher(
                code.code.as_ptr(),
                readable(text),
                text.len(),
                attempt.first_start,
                options,
                self.data,
                self.context,
            )
        };
        match result {
            1.. => {
                self.groups_set = result as usize;
                Outcome::Match
            }
            PCRE2_ERROR_NOMATCH => Outcome::NoMatch,
            PCRE2_ERROR_MATCHLIMIT => Outcome::OverLimit,
            error => Outcome::Failed(describe(error)),
        }
    }

    /// The start and end of each group of the last match. Those of a group that took no part are `usize::MAX`.
    #[inline]
    pub(super) fn groups(&self) -> &[[usize; 2]] {
        // SAFETY: the last attempt wrote this many pairs, and none runs while they are borrowed.
        unsafe {
            std::slice::from_raw_parts(
                pcre2_get_ovector_pointer_8(self.data).cast(),
                self.groups_set,
            )
        }
    }
}

impl Drop for MatchState {
    fn drop(&mut self) {
        // SAFETY: this is the only owner, and each of these accepts null.
        unsafe {
            pcre2_match_data_free_8(self.data);
            pcre2_match_context_free_8(self.context);
            pcre2_jit_stack_free_8(self.stack);
        }
    }
}

/// An empty slice may point nowhere, and the JIT's vector loads read around the pointer.
fn readable(bytes: &[u8]) -> *const u8 {
    if bytes.is_empty() { c"".as_ptr().cast() } else { bytes.as_ptr() }
}

fn describe(error: c_int) -> String {
    let mut buffer = [0; 256];
    // SAFETY: the pointer and length are those of the buffer.
    let length = unsafe { pcre2_get_error_message_8(error, buffer.as_mut_ptr(), buffer.len()) };
    String::from_utf8_lossy(&buffer[..usize::try_from(length).unwrap_or(0)]).into_owned()
}
