//! Naming an event on the command line: `12`, or `SESSION:12` as listings of several sessions do.

use std::ffi::OsStr;
use std::str::FromStr;

#[derive(Clone)]
pub struct Seq {
    pub session: Option<String>,
    pub number: u64,
}

impl Seq {
    /// Reads a word as a number, unless it is something else, such as a path.
    pub fn in_word(word: &OsStr) -> Option<Self> {
        word.to_str()?.parse().ok()
    }
}

impl FromStr for Seq {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (session, number) = text.rsplit_once(':').unwrap_or(("", text));
        Ok(Self {
            session: (!session.is_empty()).then(|| session.into()),
            number: number
                .parse()
                .map_err(|_| "expected a number such as 7, or SESSION:7")?,
        })
    }
}

/// `SEQ`, or `FIRST..LAST`.
#[derive(Clone)]
pub struct SeqRange {
    pub first: Seq,
    pub last: Option<u64>,
}

impl FromStr for SeqRange {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str =
            "expected a number such as 7, a range such as 7..21, or SESSION:7; paths go after `--`";
        if let Some((first, last)) = text.rsplit_once("..")
            && let (Ok(first), Ok(last)) = (first.parse::<Seq>(), last.parse::<Seq>())
        {
            if last.session.is_some() && last.session != first.session {
                return Err("a range lies in one session");
            }
            return Ok(Self {
                first,
                last: Some(last.number),
            });
        }
        let first = text.parse().map_err(|_| EXPECTED)?;
        Ok(Self { first, last: None })
    }
}
