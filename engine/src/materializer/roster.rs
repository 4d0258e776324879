//! The islands of a run, and how to reach each.

use std::collections::BTreeMap;

use actix::Addr;

use super::island::{Command, Island};
use crate::interpreter::OnDrain;

/// By the order in which they joined. Most runs have only one, and that takes no allocation.
#[derive(Default)]
pub(super) struct Roster {
    first: Option<Contact>,
    later: BTreeMap<u64, Contact>,
    joined: u64,
}

impl Roster {
    /// Returns the island's number.
    pub(super) fn add(&mut self, contact: Contact) -> u64 {
        let number = self.joined;
        self.joined += 1;
        if number == 0 {
            self.first = Some(contact);
        } else {
            self.later.insert(number, contact);
        }
        number
    }

    pub(super) fn get(&mut self, number: u64) -> &mut Contact {
        let contact = if number == 0 { self.first.as_mut() } else { self.later.get_mut(&number) };
        contact.expect("an island is listed until it ends")
    }

    pub(super) fn remove(&mut self, number: u64) -> Option<Contact> {
        if number == 0 { self.first.take() } else { self.later.remove(&number) }
    }

    pub(super) fn all(&mut self) -> impl Iterator<Item = &mut Contact> {
        self.first.iter_mut().chain(self.later.values_mut())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.first.is_none() && self.later.is_empty()
    }
}

pub(super) struct Contact {
    pub(super) on_drain: OnDrain,
    address: Option<Addr<Island>>,
    /// What the island was told before it had an address.
    waiting: Vec<Command>,
}

impl Contact {
    pub(super) fn new(on_drain: OnDrain) -> Self {
        Self { on_drain, address: None, waiting: Vec::new() }
    }

    pub(super) fn tell(&mut self, command: Command) {
        match &self.address {
            Some(address) => address.do_send(command),
            None => self.waiting.push(command),
        }
    }

    /// Questions stay: before an island has run, its edges do not show who waits for whom.
    pub(super) fn take_orders(&mut self) -> Vec<Command> {
        self.waiting.extract_if(.., |command| !matches!(command, Command::Report(_))).collect()
    }

    pub(super) fn set_address(&mut self, address: Addr<Island>) {
        self.waiting.drain(..).for_each(|command| address.do_send(command));
        self.address = Some(address);
    }
}
