//! The ways in which families write a call's arguments: as JSON, as XML elements, or as literals of a program.

pub(super) mod elements;
pub(super) mod extent;
pub(super) mod literal;
