//! Tests of formats, expressions and imports, through the public API.

mod arbitrary;
mod expressions;
mod formats;
mod imports;
