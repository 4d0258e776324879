//! One reader's bytes as another's input.

use std::mem;

use bytes::Bytes;
use sluicebox_record::Rejection;

use super::{Input, Reader, Step};

/// `Inner` reads what `Outer` gives.
pub(crate) struct Chain<Outer, Inner> {
    outer: Outer,
    inner: Inner,
    between: Input,
    /// Whether the inner reader has asked for more input.
    hungry: bool,
    memory: [usize; 2],
}

impl<Outer, Inner> Chain<Outer, Inner> {
    pub(crate) fn new(outer: Outer, inner: Inner) -> Self {
        Self { outer, inner, between: Input::default(), hungry: true, memory: [0; 2] }
    }

    fn need_memory<T>(&mut self, side: usize, bytes: usize, purpose: &'static str) -> Step<T> {
        self.memory[side] = bytes;
        Step::NeedMemory(self.memory[0].saturating_add(self.memory[1]), purpose)
    }
}

impl<Outer: Reader<Out = Bytes>, Inner: Reader> Reader for Chain<Outer, Inner> {
    type Out = Inner::Out;

    fn step(&mut self, input: &mut Input) -> Result<Step<Inner::Out>, Rejection> {
        let mut fed = false;
        loop {
            if !self.hungry {
                match self.inner.step(&mut self.between)? {
                    Step::NeedInput if !self.between.ended => self.hungry = true,
                    Step::NeedMemory(bytes, purpose) => return Ok(self.need_memory(1, bytes, purpose)),
                    step => return Ok(step),
                }
            }
            if mem::replace(&mut fed, true) {
                return Ok(Step::Yield);
            }
            match self.outer.step(input)? {
                Step::Emit(bytes) => self.between.append(bytes),
                Step::NeedInput if input.ended => self.between.ended = true,
                Step::NeedInput => return Ok(Step::NeedInput),
                Step::Yield => return Ok(Step::Yield),
                Step::Seek(range) => return Ok(Step::Seek(range)),
                Step::NeedMemory(bytes, purpose) => return Ok(self.need_memory(0, bytes, purpose)),
            }
            self.hungry = false;
        }
    }

    fn reject(&mut self, rejection: Rejection) -> Result<Inner::Out, Rejection> {
        self.inner.reject(rejection)
    }
}
