pub mod access;
pub mod archive;
pub mod audit;
mod cache;
pub mod configs;
mod gate;
pub mod registry;
pub mod release;
pub mod views;
