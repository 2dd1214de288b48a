//! A thin C ABI over the `tokenizers` crate. `tokenizers_ffi.h` states each function's contract.

mod bert;

use std::ffi::{c_char, CString};
use std::panic::{catch_unwind, AssertUnwindSafe};
use std::{ptr, slice, str};

use tokenizers::normalizers::{Prepend, Sequence};
use tokenizers::pre_tokenizers::sequence::Sequence as PreTokenizerSequence;
use tokenizers::{EncodeInput, PostProcessorWrapper, PreTokenizerWrapper, Result, Tokenizer};

#[repr(C)]
pub struct Str {
    data: *const u8,
    size: usize,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Token {
    id: i32,
    type_id: i32,
    text: i32,
    word: i32,
    begin: i32,
    end: i32,
}

pub struct Tokenizers {
    text: Tokenizer,
    /// Present when word lists need other settings than text.
    words: Option<Tokenizer>,
    shortcut: Option<bert::Shortcut>,
}

pub struct Encoding(Vec<Token>);

unsafe fn items<'a, T>(data: *const T, count: usize) -> &'a [T] {
    if count == 0 {
        &[]
    } else {
        slice::from_raw_parts(data, count)
    }
}

impl Str {
    unsafe fn as_str(&self) -> Result<&str> {
        Ok(str::from_utf8(items(self.data, self.size))?)
    }
}

/// Boxes what `body` returns, or reports its error or panic through `error`.
unsafe fn guarded<T>(error: *mut *mut c_char, body: impl FnOnce() -> Result<T>) -> *mut T {
    let message = match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(value)) => return Box::into_raw(Box::new(value)),
        Ok(Err(cause)) => cause.to_string(),
        Err(_) => "the tokenizers library panicked".to_owned(),
    };
    *error = CString::new(message.replace('\0', " "))
        .unwrap_or_default()
        .into_raw();
    ptr::null_mut()
}

fn is_byte_level(step: &PreTokenizerWrapper) -> bool {
    match step {
        PreTokenizerWrapper::ByteLevel(_) => true,
        PreTokenizerWrapper::Sequence(steps) => steps.as_ref().iter().any(is_byte_level),
        _ => false,
    }
}

/// Returns `None` unless `step` starts with a byte-level part.
fn with_prefix_space(step: &PreTokenizerWrapper) -> Option<PreTokenizerWrapper> {
    match step {
        PreTokenizerWrapper::ByteLevel(level) => Some(level.add_prefix_space(true).into()),
        // A byte-level step after a split would put a space before every piece, not every word.
        PreTokenizerWrapper::Sequence(sequence) => {
            let mut steps = sequence.as_ref().to_vec();
            let first = with_prefix_space(steps.first()?)?;
            steps[0] = first;
            Some(PreTokenizerSequence::new(steps).into())
        }
        _ => None,
    }
}

fn set_prefix_space(tokenizer: &mut Tokenizer, step: PreTokenizerWrapper) {
    tokenizer.with_pre_tokenizer(Some(step));
    // The post-processor must know of the space to leave it out of the offsets.
    if let Some(PostProcessorWrapper::Roberta(processor)) = tokenizer.get_post_processor() {
        let processor = processor.clone().add_prefix_space(true);
        tokenizer.with_post_processor(Some(processor));
    }
}

fn load(json: &str, split_special_tokens: bool) -> Result<Tokenizers> {
    let mut text: Tokenizer = json.parse()?;
    text.with_padding(None).with_truncation(None)?;
    text.set_encode_special_tokens(split_special_tokens);

    let step = text.get_pre_tokenizer().cloned();
    let mut words = None;
    if let Some(step) = step.as_ref().and_then(with_prefix_space) {
        set_prefix_space(words.insert(text.clone()), step);
    } else if step.as_ref().is_some_and(is_byte_level) {
        let mut steps = Vec::from_iter(text.get_normalizer().cloned());
        steps.push(Prepend::new(" ".to_owned()).into());
        words
            .insert(text.clone())
            .with_normalizer(Some(Sequence::new(steps)))?;
    }
    Ok(Tokenizers {
        shortcut: bert::Shortcut::new(&text),
        text,
        words,
    })
}

fn encode<'a>(
    tokenizer: &Tokenizer,
    input: impl Into<EncodeInput<'a>>,
    add_special_tokens: bool,
) -> Result<Vec<Token>> {
    let encoding = tokenizer.encode_char_offsets(input, add_special_tokens)?;
    let texts = encoding.get_sequence_ids();
    let token = |index: usize| -> Result<Token> {
        let (begin, end) = encoding.get_offsets()[index];
        let word = encoding.get_word_ids()[index];
        Ok(Token {
            id: encoding.get_ids()[index].try_into()?,
            type_id: encoding.get_type_ids()[index].try_into()?,
            text: word.and(texts[index]).map_or(Ok(-1), i32::try_from)?,
            word: word.map_or(Ok(-1), i32::try_from)?,
            begin: begin.try_into()?,
            end: end.try_into()?,
        })
    };
    (0..encoding.len()).map(token).collect()
}

/// # Safety
/// `json` must describe readable memory, and `error` must be writable.
#[no_mangle]
pub unsafe extern "C" fn embank_tokenizer_new(
    json: Str,
    split_special_tokens: bool,
    error: *mut *mut c_char,
) -> *mut Tokenizers {
    guarded(error, || load(json.as_str()?, split_special_tokens))
}

/// # Safety
/// `tokenizer` must come from `embank_tokenizer_new`, and not be used again.
#[no_mangle]
pub unsafe extern "C" fn embank_tokenizer_free(tokenizer: *mut Tokenizers) {
    drop(Box::from_raw(tokenizer));
}

/// # Safety
/// `text` must describe readable memory, and `error` must be writable.
#[no_mangle]
pub unsafe extern "C" fn embank_encode_text(
    tokenizer: &Tokenizers,
    text: Str,
    error: *mut *mut c_char,
) -> *mut Encoding {
    guarded(error, || {
        Ok(Encoding(match &tokenizer.shortcut {
            Some(shortcut) => shortcut.encode_text(&tokenizer.text, text.as_str()?)?,
            None => encode(&tokenizer.text, text.as_str()?, true)?,
        }))
    })
}

/// # Safety
/// Both texts must describe readable memory, and `error` must be writable.
#[no_mangle]
pub unsafe extern "C" fn embank_encode_pair(
    tokenizer: &Tokenizers,
    first: Str,
    second: Str,
    error: *mut *mut c_char,
) -> *mut Encoding {
    guarded(error, || {
        encode(&tokenizer.text, (first.as_str()?, second.as_str()?), true).map(Encoding)
    })
}

/// # Safety
/// `words` must point to `count` readable strings, and `error` must be writable.
#[no_mangle]
pub unsafe extern "C" fn embank_encode_words(
    tokenizer: &Tokenizers,
    words: *const Str,
    count: usize,
    error: *mut *mut c_char,
) -> *mut Encoding {
    guarded(error, || {
        let words = items(words, count).iter().map(|word| word.as_str());
        let words = words.collect::<Result<Vec<_>>>()?;
        let for_words = tokenizer.words.as_ref().unwrap_or(&tokenizer.text);
        Ok(Encoding(match &tokenizer.shortcut {
            Some(shortcut) => shortcut.encode_words(for_words, &words)?,
            None => encode(for_words, words, true)?,
        }))
    })
}

#[no_mangle]
pub extern "C" fn embank_encoding_tokens(encoding: &Encoding, count: &mut usize) -> *const Token {
    *count = encoding.0.len();
    encoding.0.as_ptr()
}

/// # Safety
/// `encoding` must come from an `embank_encode_` function, and not be used again.
#[no_mangle]
pub unsafe extern "C" fn embank_encoding_free(encoding: *mut Encoding) {
    drop(Box::from_raw(encoding));
}

/// # Safety
/// `error` must have been set by a function of this library, and not be used again.
#[no_mangle]
pub unsafe extern "C" fn embank_error_free(error: *mut c_char) {
    drop(CString::from_raw(error));
}
