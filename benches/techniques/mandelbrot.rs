//! The Mandelbrot set on every core: a piece of work must be worth more than handing it over.

use std::{hint::black_box, num::NonZero, ops::Range, thread};

use crossbeam::channel;
use tokio::runtime::{Builder, Runtime};

use crate::support::{Answer, Suite};

pub fn run(suite: &mut Suite) {
    let side = suite.size(128, 16);
    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    let runtime = &Builder::new_multi_thread().worker_threads(cores).build().expect("it starts");

    let title = format!("Draw the Mandelbrot set, {cores} cores");
    let mut comparison = suite.comparison("mandelbrot", &title, "pixel", side * side);
    comparison
        .variant("one-thread", |answer| answer.merge(draw(side, 0..side * side, answer.fork())));
    comparison.variant("task-per-pixel", |answer| tasks(runtime, side, 1, answer));
    comparison.variant("task-per-row", |answer| tasks(runtime, side, side, answer));
    comparison.variant("unbuffered", |answer| workers(cores, side, 0, answer));
    comparison.variant("buffered", |answer| workers(cores, side, side * side, answer));
    comparison.finish();
}

/// The steps, up to 1,000, that a pixel's point takes to escape.
fn escape_time(side: usize, pixel: usize) -> u16 {
    let scale = |position: usize| position as f64 / side as f64 * 3.0;
    let (x, y) = (scale(pixel % side) - 2.0, scale(pixel / side) - 1.5);
    let (mut real, mut imaginary, mut steps) = (0.0, 0.0, 0);
    while steps < 1_000 && real * real + imaginary * imaginary <= 4.0 {
        (real, imaginary) = (real * real - imaginary * imaginary + x, 2.0 * real * imaginary + y);
        steps += 1;
    }
    steps
}

fn draw(side: usize, pixels: impl IntoIterator<Item = usize>, mut answer: Answer) -> Answer {
    let side = black_box(side);
    pixels.into_iter().for_each(|pixel| answer.put((pixel, escape_time(side, pixel))));
    answer
}

/// Spawns a task for every `batch` pixels.
fn tasks(runtime: &Runtime, side: usize, batch: usize, answer: &mut Answer) {
    let spawn = |pixels: Range<usize>| {
        let part = answer.fork();
        runtime.spawn(async move { draw(side, pixels, part) })
    };
    let starts = (0..side * side).step_by(batch);
    let tasks: Vec<_> = starts.map(|start| start..start + batch).map(spawn).collect();
    runtime.block_on(async {
        for task in tasks {
            answer.merge(task.await.expect("the task ends"));
        }
    });
}

/// Sends single pixels to a thread for each core, through a channel with room for `capacity`.
fn workers(cores: usize, side: usize, capacity: usize, answer: &mut Answer) {
    let (sender, pixels) = channel::bounded(capacity);
    thread::scope(|scope| {
        let spawn = |_| {
            let (pixels, part) = (pixels.clone(), answer.fork());
            scope.spawn(move || draw(side, pixels, part))
        };
        let workers: Vec<_> = (0..cores).map(spawn).collect();
        (0..side * side).for_each(|pixel| sender.send(pixel).expect("the channel is open"));
        drop(sender);
        workers
            .into_iter()
            .for_each(|worker| answer.merge(worker.join().expect("the worker ends")));
    });
}
