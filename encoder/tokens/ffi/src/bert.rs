//! BERT's tokenizer, several times as fast. A small model on a GPU would otherwise wait for it.
//!
//! Most of the library's time goes into keeping track of characters that its normalizer may change.
//! Nothing in this tokenizer looks past white space, and in printable ASCII it only lowers the case
//! and splits at punctuation. So such words go straight to the vocabulary, and only the stretches
//! between them go through the whole library.

use tokenizers::{
    Model, ModelWrapper, NormalizerWrapper, PostProcessorWrapper, PreTokenizerWrapper, Result,
    Tokenizer,
};

use crate::{encode, Token};

const SPACES: [char; 4] = [' ', '\t', '\n', '\r'];

pub struct Shortcut {
    lowercase: bool,
    longest_word: usize,
    /// By byte: whether it is printable, and starts no added token.
    is_plain: [bool; 256],
    opening: Vec<Token>,
    closing: Vec<Token>,
    type_id: i32,
}

impl Shortcut {
    /// `None` for any other kind of tokenizer.
    pub fn new(tokenizer: &Tokenizer) -> Option<Self> {
        let (
            NormalizerWrapper::BertNormalizer(normalizer),
            PreTokenizerWrapper::BertPreTokenizer(_),
            ModelWrapper::WordPiece(model),
        ) = (
            tokenizer.get_normalizer()?,
            tokenizer.get_pre_tokenizer()?,
            tokenizer.get_model(),
        )
        else {
            return None;
        };
        match tokenizer.get_post_processor()? {
            PostProcessorWrapper::Bert(_) | PostProcessorWrapper::Template(_) => {}
            PostProcessorWrapper::Roberta(processor) if !processor.add_prefix_space => {}
            _ => return None,
        }

        let mut is_plain = std::array::from_fn(|byte| (byte as u8).is_ascii_graphic());
        for added in tokenizer.get_added_tokens_decoder().values() {
            if !added.content.bytes().all(|byte| byte.is_ascii_graphic()) {
                return None;
            }
            let first = added.content.bytes().next()?;
            is_plain[usize::from(first.to_ascii_lowercase())] = false;
            is_plain[usize::from(first.to_ascii_uppercase())] = false;
        }

        let probe = encode(tokenizer, "a", true).ok()?;
        let mut frame = probe.split(|token| token.word >= 0);
        let (opening, closing) = (frame.next()?.to_vec(), frame.next()?.to_vec());
        frame.next().is_none().then(|| Self {
            lowercase: normalizer.lowercase,
            longest_word: model.max_input_chars_per_word,
            is_plain,
            type_id: probe[opening.len()].type_id,
            opening,
            closing,
        })
    }

    pub fn encode_text(&self, tokenizer: &Tokenizer, text: &str) -> Result<Vec<Token>> {
        let mut tokens = Vec::with_capacity(text.len() / 3 + 4);
        tokens.extend(&self.opening);
        self.append(tokenizer, text, &mut tokens)?;
        tokens.extend(&self.closing);
        Ok(tokens)
    }

    pub fn encode_words(&self, tokenizer: &Tokenizer, words: &[&str]) -> Result<Vec<Token>> {
        let mut tokens = self.opening.clone();
        for (index, word) in words.iter().enumerate() {
            let first = tokens.len();
            self.append(tokenizer, word, &mut tokens)?;
            for token in &mut tokens[first..] {
                token.word = index.try_into()?;
            }
        }
        tokens.extend(&self.closing);
        Ok(tokens)
    }

    fn append(&self, tokenizer: &Tokenizer, text: &str, tokens: &mut Vec<Token>) -> Result<()> {
        i32::try_from(text.len())?;
        let mut writer = Writer {
            shortcut: self,
            tokenizer,
            tokens,
            words: 0,
            code_points: 0,
        };
        let (mut done, mut start) = (0, 0);
        for piece in text.split(SPACES) {
            let is_plain = |byte| self.is_plain[usize::from(byte)];
            if !piece.is_empty() && piece.bytes().all(is_plain) {
                writer.add_any(&text[done..start])?;
                writer.add_plain(piece)?;
                done = start + piece.len();
            }
            start += piece.len() + 1;
        }
        writer.add_any(&text[done..])
    }
}

/// Takes the stretches of one text, in order.
struct Writer<'a> {
    shortcut: &'a Shortcut,
    tokenizer: &'a Tokenizer,
    tokens: &'a mut Vec<Token>,
    words: i32,
    code_points: i32,
}

impl Writer<'_> {
    /// The stretch keeps the spaces around it, which an added token may take.
    fn add_any(&mut self, stretch: &str) -> Result<()> {
        if !stretch.trim_start_matches(SPACES).is_empty() {
            let words = self.words;
            for token in encode(self.tokenizer, stretch, false)? {
                self.words = words + token.word;
                self.push(token.id, token.begin, token.end);
                self.words += 1;
            }
        }
        self.code_points += stretch.chars().count() as i32;
        Ok(())
    }

    fn add_plain(&mut self, piece: &str) -> Result<()> {
        let changes = self.shortcut.lowercase && piece.bytes().any(|b| b.is_ascii_uppercase());
        let lowered = changes.then(|| piece.to_ascii_lowercase());
        let model = self.tokenizer.get_model();
        let mut rest = lowered.as_deref().unwrap_or(piece);
        while !rest.is_empty() {
            let mark = rest.bytes().position(|byte| byte.is_ascii_punctuation());
            let word;
            (word, rest) = rest.split_at(mark.map_or(rest.len(), |at| at.max(1)));
            match model.token_to_id(word) {
                Some(id) if word.len() <= self.shortcut.longest_word => {
                    self.push(id.try_into()?, 0, word.len() as i32);
                }
                _ => {
                    for token in model.tokenize(word)? {
                        let (begin, end) = token.offsets;
                        self.push(token.id.try_into()?, begin as i32, end as i32);
                    }
                }
            }
            self.words += 1;
            self.code_points += word.len() as i32;
        }
        Ok(())
    }

    fn push(&mut self, id: i32, begin: i32, end: i32) {
        self.tokens.push(Token {
            id,
            type_id: self.shortcut.type_id,
            text: 0,
            word: self.words,
            begin: self.code_points + begin,
            end: self.code_points + end,
        });
    }
}
