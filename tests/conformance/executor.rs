//! An executor that polls a future again only once it has been woken, so a lost wake fails a test.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::task::{Context, Poll, Wake, Waker};

use crate::gate::eventually;

#[derive(Default)]
struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, SeqCst);
    }
}

/// A future with a waker of its own.
pub struct Task<F: Future> {
    future: Pin<Box<F>>,
    woken: Arc<Woken>,
    output: Option<F::Output>,
}

impl<F: Future + Send> Task<F> {
    /// Polls the future once.
    pub fn start(future: F) -> Self {
        let woken = Arc::new(Woken(AtomicBool::new(true)));
        let mut task = Self { future: Box::pin(future), woken, output: None };
        task.is_finished();
        task
    }

    /// Polls the future if it has been woken.
    pub fn is_finished(&mut self) -> bool {
        if self.output.is_none() && self.woken.0.swap(false, SeqCst) {
            let waker = Waker::from(self.woken.clone());
            if let Poll::Ready(output) = self.future.as_mut().poll(&mut Context::from_waker(&waker))
            {
                self.output = Some(output);
            }
        }
        self.output.is_some()
    }

    #[track_caller]
    pub fn finish(mut self) -> F::Output {
        assert!(eventually(|| self.is_finished()), "the future was not woken to its end");
        self.output.unwrap()
    }
}
