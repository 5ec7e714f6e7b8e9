//! What the samples show for the moment of a write.

use super::{at, stat};
use crate::attribution::samples::{Samples, Span};
use crate::attribution::{FileWrite, Observer};
use crate::disk::{Sample, Written};
use crate::log::FileUse;
use crate::model::samples::file;
use crate::model::{Activity, Content};

/// The activity for the change of a file at 105 ms. There is a sample every 10 ms from 50 ms on, and
/// `words` say how the file changed, and what the sample at 110 ms shows.
fn activity_for(words: &str) -> Option<Activity> {
    let old = stat(1, 0);
    let mut new = stat(1, 105);
    let (mut text, mut sample, mut shown_at) = ("other text", Sample::default(), 110);
    let (mut may_be_in_process, mut counts_dirtied_pages) = (false, true);
    let (mut job, mut is_background_output) = (None, false);
    let mut earlier = Sample::default();
    for word in words.split_whitespace() {
        match word {
            "appended" => text = "old and more",
            "same-size" => text = "new",
            "cut-short" => text = "ol",
            "emptied" => text = "",
            "by-rename" => new.inode = 2,
            "made-earlier" => (new.inode, new.born) = (2, Some(at(65))),
            "dirtied-earlier" => earlier.tools.dirtied = true,
            "made-unwatched" => (new.inode, new.born) = (2, Some(at(48))),
            "moved-later" => (new.inode, new.ctime) = (2, at(150)),
            "unwatched" => new = stat(1, 20),
            "dirtied" => sample.tools.dirtied = true,
            "hidden" => sample.tools.hidden = true,
            "printed" => sample.tools.bytes = 100,
            "printed-a-dot" => sample.tools.bytes = 2,
            "held" => sample.open_files = vec![1],
            "drew" => {
                sample.agent = Written {
                    bytes: 100,
                    dirtied: true,
                    hidden: false,
                }
            }
            "soon-after" => shown_at = 130,
            "long-after" => shown_at = 180,
            "in-process" => may_be_in_process = true,
            "named" => job = Some(FileUse::Names),
            "log" => job = Some(FileUse::Logs),
            "still-written" => job = Some(FileUse::StillWrites),
            "background" => is_background_output = true,
            "on-fuse" => counts_dirtied_pages = false,
            _ => panic!("{word}"),
        }
    }
    let mut samples = Samples::starting_at(at(50));
    let mut shown = std::collections::HashMap::from([(70, earlier), (shown_at, sample)]);
    for millis in (60..=200).step_by(10) {
        let taken = Span {
            start: at(millis),
            end: at(millis),
        };
        samples.add(taken, shown.remove(&millis).unwrap_or_default());
    }
    let observer = Observer {
        samples: Some(samples.into()),
        counted_device: counts_dirtied_pages.then_some(0),
        extends: Box::new(|start, whole| {
            whole == Content::of(b"old and more") || start == Content::of(b"ol")
        }),
    };
    observer.at_write(&FileWrite {
        before: &file("old").with_clues(&old),
        after: &file(text).with_clues(&new),
        stat: &new,
        may_be_in_process,
        is_watched: true,
        is_background_output,
        job,
    })
}

#[test]
fn the_processes_were_idle_only_if_nothing_that_they_wrote_could_be_the_file() {
    use Activity::{Idle, Writing, WritingThisFile};
    for (words, wanted) in [
        ("", Some(Idle)),
        ("by-rename", Some(Idle)),
        ("dirtied", Some(Writing)),
        ("dirtied soon-after", None),
        ("dirtied long-after", Some(Idle)),
        ("hidden", None),
        ("unwatched", None),
        ("emptied", None),
        ("moved-later", None),
        ("printed", Some(Idle)),
        ("printed on-fuse", None),
        ("printed-a-dot on-fuse", Some(Idle)),
        ("printed appended", None),
        ("printed same-size", None),
        ("printed-a-dot same-size", None),
        ("printed-a-dot made-earlier dirtied-earlier", None),
        ("printed-a-dot made-unwatched", None),
        ("printed made-earlier", Some(Idle)),
        ("printed by-rename dirtied-earlier", Some(Idle)),
        ("made-earlier dirtied-earlier", Some(Idle)),
        ("same-size", Some(Idle)),
        ("cut-short", None),
        ("cut-short by-rename", Some(Idle)),
        ("printed-a-dot appended", Some(Idle)),
        ("printed-a-dot appended named", None),
        ("printed-a-dot appended log", Some(WritingThisFile)),
        ("unwatched appended log", Some(WritingThisFile)),
        ("unwatched appended named", None),
        ("unwatched appended by-rename log", None),
        ("unwatched log", None),
        ("unwatched still-written", Some(WritingThisFile)),
        ("still-written", Some(Idle)),
        ("background", None),
        ("appended log", Some(Idle)),
        ("printed-a-dot appended held", Some(WritingThisFile)),
        ("printed by-rename held", Some(Idle)),
        ("held", Some(Idle)),
        ("drew appended", Some(Idle)),
        ("drew appended in-process", None),
    ] {
        assert_eq!(activity_for(words), wanted, "{words}");
    }
}
