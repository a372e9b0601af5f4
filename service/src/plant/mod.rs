//! A simulated cable plant.
