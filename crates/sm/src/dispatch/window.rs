//! How many SMPs may be in flight. VL15 has no flow control, so a fabric drops what it cannot take.

use weft_config::SmpWindow as Setting;

/// OpenSM's default window, which is therefore known to be safe on every fabric.
const SMALLEST: usize = 4;
/// The window that NVIDIA's configuration of its SM allows.
const LARGEST: usize = 32;
/// Stands in for "unlimited", and keeps below the 512 receive buffers of a queue pair.
const CEILING: usize = 256;

/// How many answers at the first try it takes to forget a loss.
const LOSS_MEMORY: usize = 100;

/// Counts the times that the window has shrunk, so that the losses of one burst shrink it only once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Generation(u32);

#[derive(Debug)]
pub(crate) struct Window {
    setting: Setting,
    adaptive_size: usize,
    answers_at_this_size: usize,
    generation: Generation,
    answers_to_forget_loss: usize,
}

impl Window {
    pub(crate) fn new(setting: Setting) -> Self {
        Self {
            setting,
            adaptive_size: SMALLEST,
            answers_at_this_size: 0,
            generation: Generation::default(),
            answers_to_forget_loss: 0,
        }
    }

    pub(crate) fn reconfigure(&mut self, setting: Setting) {
        self.setting = setting;
    }

    pub(crate) fn size(&self) -> usize {
        match self.setting {
            Setting::Adaptive => self.adaptive_size,
            Setting::Fixed(size) => CEILING.min(size.get() as usize),
            Setting::Unlimited => CEILING,
        }
    }

    pub(crate) fn generation(&self) -> Generation {
        self.generation
    }

    pub(crate) fn is_lossy(&self) -> bool {
        self.answers_to_forget_loss > 0
    }

    /// Counts a response to a first try. The window grows by one for each full window of such responses.
    pub(crate) fn answered(&mut self) {
        self.answers_to_forget_loss = self.answers_to_forget_loss.saturating_sub(1);
        self.answers_at_this_size += 1;
        if self.answers_at_this_size >= self.adaptive_size {
            self.answers_at_this_size = 0;
            self.adaptive_size = LARGEST.min(self.adaptive_size + 1);
        }
    }

    /// Counts a loss. The window halves once for all the requests that were first sent in one generation.
    pub(crate) fn lost(&mut self, sent_in: Generation) {
        self.answers_at_this_size = 0;
        self.answers_to_forget_loss = LOSS_MEMORY;
        if sent_in == self.generation {
            self.generation.0 = self.generation.0.wrapping_add(1);
            self.adaptive_size = SMALLEST.max(self.adaptive_size / 2);
        }
    }
}
