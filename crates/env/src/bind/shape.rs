//! What the binder has learnt of the target type.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

/// What a type asks for.
#[derive(Clone, Copy)]
pub(super) enum Kind {
    /// One value, for which the empty text will do.
    Text,
    /// One value to be parsed.
    Parsed,
    /// An enum with these variants.
    Choice(&'static [&'static str]),
    List,
    Map,
    /// A struct with these fields.
    Struct(&'static [&'static str]),
}

/// One place in the target type. All items of a list or map share one.
#[derive(Default)]
pub(super) struct Shape {
    kind: Cell<Option<Kind>>,
    children: RefCell<Vec<Rc<Shape>>>,
}

impl Shape {
    pub(super) fn kind(&self) -> Option<Kind> {
        self.kind.get()
    }

    /// The first answer stands, so that binding ends even for a type that changes its mind.
    pub(super) fn learn(&self, kind: Kind) {
        self.kind.set(self.kind().or(Some(kind)));
    }

    pub(super) fn child(&self, index: usize) -> Rc<Self> {
        let mut children = self.children.borrow_mut();
        if children.len() <= index {
            children.resize_with(index + 1, Rc::default);
        }
        Rc::clone(&children[index])
    }
}
