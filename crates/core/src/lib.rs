pub mod access;
pub mod archive;
pub mod audit;
