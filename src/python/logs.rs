//! Queues log lines for the calling thread, so that no other thread needs the interpreter.

use std::fmt::Debug;
use std::sync::mpsc::{Receiver, Sender, channel};

use tracing::field::Field;
use tracing::{Dispatch, Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

/// A level of Python's `logging`, and a message.
pub(super) type Line = (u8, String);

/// A subscriber for the threads of one run, and the lines that it gets.
pub(super) fn queue() -> (Dispatch, Receiver<Line>) {
    let (sender, receiver) = channel();
    // Libraries log signed requests and credentials at their verbose levels.
    let ours = Targets::new().with_target("fits2zarr", Level::DEBUG);
    let subscriber = tracing_subscriber::registry().with(Queue(sender));
    (subscriber.with(ours).into(), receiver)
}

struct Queue(Sender<Line>);

impl<S: Subscriber> Layer<S> for Queue {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let level = match *event.metadata().level() {
            Level::ERROR => 40,
            Level::WARN => 30,
            Level::INFO => 20,
            _ => 10,
        };
        let mut message = String::new();
        event.record(&mut |_: &Field, value: &dyn Debug| message += &format!("{value:?}"));
        drop(self.0.send((level, message)));
    }
}
