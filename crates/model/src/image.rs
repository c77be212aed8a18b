//! An image in a conversation.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

/// An image in a format and of a size that every provider takes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Image {
    /// What the user calls the image, such as its path.
    pub name: String,
    pub(crate) media_type: String,
    /// The file in Base64. It is shared, since compaction copies a conversation's messages.
    pub(crate) data: Arc<str>,
}

/// Why a file cannot be sent as an image, in words that follow the file's name.
#[derive(Debug, thiserror::Error)]
pub enum ImageProblem {
    #[error("is not a PNG, JPEG, GIF or WebP image")]
    OtherFormat,
    #[error("is over the limit of 3.75 MB for an image")]
    TooLarge,
}

impl Image {
    /// Anthropic's limit, which is the lowest, is 5 MB in Base64.
    pub const MAX_BYTES: usize = 3_750_000;
    /// The most tokens that providers count for an image, whatever its size in bytes.
    pub(crate) const MAX_TOKENS: u64 = 10_000;

    pub fn new(name: &str, file: &[u8]) -> Result<Self, ImageProblem> {
        let format = match file {
            [0x89, b'P', b'N', b'G', ..] => "png",
            [0xff, 0xd8, 0xff, ..] => "jpeg",
            [b'G', b'I', b'F', b'8', ..] => "gif",
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "webp",
            _ => return Err(ImageProblem::OtherFormat),
        };
        if file.len() > Self::MAX_BYTES {
            return Err(ImageProblem::TooLarge);
        }
        let data = BASE64_STANDARD.encode(file).into();
        Ok(Self { name: name.into(), media_type: format!("image/{format}"), data })
    }

    pub fn from_base64(name: &str, data: &str) -> Result<Self, ImageProblem> {
        Self::new(name, &BASE64_STANDARD.decode(data).map_err(|_| ImageProblem::OtherFormat)?)
    }

    pub(crate) fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.media_type, self.data)
    }

    /// The text that takes the image's place where the image cannot be sent.
    pub fn placeholder(&self) -> String {
        format!("[The image {} is left out.]", self.name)
    }
}
