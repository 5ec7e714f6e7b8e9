//! Random histories against models. `cargo quick` leaves these out.

mod model;
mod model_of_harm;
#[cfg(target_os = "linux")]
mod scope_model;
