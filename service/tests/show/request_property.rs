//! What must hold for any GraphQL request, and the allocator that caps its memory. The fuzz target
//! `graphql` runs this too.

#![expect(unsafe_code, reason = "an allocator")]

use std::{
    alloc::{GlobalAlloc, Layout, System},
    cell::Cell,
    pin::pin,
    ptr,
    task::{Context, Poll, Waker},
};

use cablewatch_service::show::{Limits, dry_run};
use serde_json::{Value, json};

/// The memory that checking and validating one request may use.
const MOST_MEMORY: isize = 64 << 20;
/// Allocations fail from here on, so that a bug cannot exhaust the machine's memory.
const CAP: isize = 512 << 20;

/// Makes a request's body from a short pattern, since mutation seldom repeats a word 1,000 times.
///
/// A pattern is a query, and after a `%` its variables in JSON. `<3:a^ >` stands for `a0 a1 a2 `.
/// Gives `None` if the body would be refused unread for its size.
pub fn body(pattern: &str) -> Option<String> {
    let largest = Limits::default().body.0 as usize;
    let (mut text, mut rest) = (String::new(), pattern);
    while let Some((before, after)) = rest.split_once('<')
        && let Some((repeat, after)) = after.split_once('>')
        && let Some((times, part)) = repeat.split_once(':')
        && let Ok(times) = times.parse::<u16>()
    {
        text.push_str(before);
        for number in 0..times {
            text.push_str(&part.replace('^', &number.to_string()));
            (text.len() <= largest).then_some(())?;
        }
        rest = after;
    }
    text.push_str(rest);
    let (query, variables) = text.split_once('%').unwrap_or((&text, "{}"));
    let body = format!(r#"{{"query":{},"variables":{variables}}}"#, json!(query));
    (body.len() <= largest).then_some(body)
}

/// Panics unless the request of this pattern is handled in bounded memory, with few and short
/// errors. Gives the answer, if the body is a GraphQL request.
pub fn check(pattern: &[u8]) -> Option<Value> {
    let body = body(&String::from_utf8_lossy(pattern))?;
    let mut run = pin!(dry_run(body.as_bytes()));
    USAGE.set(Some(Usage { now: 0, peak: 0 }));
    let answer = loop {
        if let Poll::Ready(answer) = run.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            break answer;
        }
    };
    let peak = USAGE.take().unwrap().peak;
    assert!(peak <= MOST_MEMORY, "a request of {} bytes took {peak}", body.len());

    let answer: Value = serde_json::from_slice(&answer?).unwrap();
    let errors = answer["errors"].as_array().map_or(&[][..], |errors| errors);
    assert!(errors.len() <= 20);
    assert!(errors.iter().all(|error| error["message"].as_str().unwrap().len() <= 1024));
    Some(answer)
}

/// Signed, since a block allocated before counting began may be freed while counting.
#[derive(Clone, Copy)]
struct Usage {
    now: isize,
    peak: isize,
}

thread_local! {
    /// `None` unless this thread is inside [`check`].
    static USAGE: Cell<Option<Usage>> = const { Cell::new(None) };
}

/// Counts a change in this thread's memory, and says whether it stays under the cap.
fn count(change: isize) -> bool {
    let Some(Usage { now, peak }) = USAGE.get() else { return true };
    let now = now.saturating_add(change);
    // Reporting the failure needs memory too.
    USAGE.set((now <= CAP).then_some(Usage { now, peak: peak.max(now) }));
    now <= CAP
}

struct Capped;

#[global_allocator]
static ALLOCATOR: Capped = Capped;

// SAFETY: a call goes to `System` unchanged or fails with null, and `count` neither allocates nor
// unwinds.
unsafe impl GlobalAlloc for Capped {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if !count(layout.size() as isize) {
            return ptr::null_mut();
        }
        // SAFETY: the caller upholds the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        if !count(new_size as isize - layout.size() as isize) {
            return ptr::null_mut();
        }
        // SAFETY: the caller upholds the same contract, and `block` came from `System`.
        unsafe { System.realloc(block, layout, new_size) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: the caller upholds the same contract, and `block` came from `System`.
        unsafe { System.dealloc(block, layout) }
    }
}
