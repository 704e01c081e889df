pub mod attach;
mod events;
mod module;
