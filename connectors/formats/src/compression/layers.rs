//! Layers of compression, one inside the other. Each is added when the one around it gives bytes.

use std::mem;

use bytes::Bytes;
use sluicebox_record::Rejection;

use super::MAX_LAYERS;
use super::codec::Codec;
use super::layer::Layer;
use crate::reader::{Input, Reader, Step};

/// A layer and all inside it. The innermost is the one that finds plain bytes.
#[derive(Default)]
pub(crate) struct Layers {
    depth: usize,
    outer: Layer,
    inner: Option<Box<Inner>>,
    memory: usize,
}

struct Inner {
    layers: Layers,
    input: Input,
    /// Whether it has asked for more input.
    hungry: bool,
    memory: usize,
}

impl Layers {
    /// The outermost is of this codec.
    pub(super) fn inside(codec: Codec) -> Self {
        Self { outer: Layer::of(codec), ..Self::default() }
    }

    fn feed(&mut self, unpacked: Bytes) {
        let inner = self.inner.get_or_insert_with(|| {
            let depth = self.depth + 1;
            let layers = Self { depth, outer: Layer::new(depth == MAX_LAYERS), ..Self::default() };
            Box::new(Inner { layers, input: Input::default(), hungry: true, memory: 0 })
        });
        inner.input.append(unpacked);
        inner.hungry = false;
    }

    fn need_memory(&self, purpose: &'static str) -> Step<Bytes> {
        let inner = self.inner.as_ref().map_or(0, |inner| inner.memory);
        Step::NeedMemory(self.memory.saturating_add(inner), purpose)
    }
}

impl Reader for Layers {
    type Out = Bytes;

    fn step(&mut self, input: &mut Input) -> Result<Step<Bytes>, Rejection> {
        let mut unpacked = false;
        loop {
            if let Some(inner) = self.inner.as_mut().filter(|inner| !inner.hungry) {
                match inner.layers.step(&mut inner.input)? {
                    Step::NeedInput if !inner.input.ended => inner.hungry = true,
                    Step::NeedMemory(bytes, purpose) => {
                        inner.memory = bytes;
                        return Ok(self.need_memory(purpose));
                    }
                    step => return Ok(step),
                }
            }
            if mem::replace(&mut unpacked, true) {
                return Ok(Step::Yield);
            }
            match (self.outer.step(input)?, &mut self.inner) {
                (Step::Emit(bytes), _) if !self.outer.is_plain() => self.feed(bytes),
                (Step::NeedInput, Some(inner)) if input.ended => {
                    (inner.input.ended, inner.hungry) = (true, false)
                }
                (Step::NeedMemory(bytes, purpose), _) => {
                    self.memory = bytes;
                    return Ok(self.need_memory(purpose));
                }
                (step, _) => return Ok(step),
            }
        }
    }
}
