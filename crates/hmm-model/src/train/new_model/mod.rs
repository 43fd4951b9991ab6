//! A model that training makes itself: the form in which it begins, and the order in which its states are handed back.

pub(super) mod collinearity;
pub(super) mod exact_states;
pub(super) mod final_model;
pub(super) mod state_order;
pub(super) mod uniform_model;
