//! Several vectors side by side, to keep a processor's pipelines full.

use std::ops::{Add, Div, Mul, Sub};

use crate::Vector;

/// `U` vectors that go through the same operations.
#[derive(Clone, Copy)]
pub struct Pack<V, const U: usize>(pub [V; U]);

/// Applies a method of `Vector` to the vectors at each place of its arguments.
macro_rules! each {
    ($(#[$doc:meta])* $visibility:vis $method:ident($($argument:ident),*)) => {
        $(#[$doc])*
        #[inline(always)]
        $visibility fn $method(mut self, $($argument: Self),*) -> Self {
            for place in 0..U {
                self.0[place] = self.0[place].$method($($argument.0[place]),*);
            }
            self
        }
    };
}

macro_rules! operator {
    ($operator:ident, $method:ident) => {
        impl<V: Vector, const U: usize> $operator for Pack<V, U> {
            type Output = Self;
            each!($method(other));
        }
    };
}

operator!(Add, add);
operator!(Sub, sub);
operator!(Mul, mul);
operator!(Div, div);

impl<V: Vector, const U: usize> Pack<V, U> {
    /// Puts `value` in every lane.
    #[inline(always)]
    pub fn splat(value: V::Scalar) -> Self {
        Self([V::splat(value); U])
    }

    /// `value`, rounded to the lane type, in every lane.
    #[inline(always)]
    pub fn constant(value: f64) -> Self {
        Self([V::constant(value); U])
    }

    /// One lane, counting through the vectors in order.
    #[inline(always)]
    pub fn lane(&self, lane: usize) -> f64 {
        self.0[lane / V::WIDTH].lane(lane % V::WIDTH)
    }

    /// Overwrites one lane.
    #[inline(always)]
    pub fn set_lane(&mut self, lane: usize, value: f64) {
        self.0[lane / V::WIDTH].lanes_mut()[lane % V::WIDTH] = crate::Scalar::from_f64(value);
    }

    each!(
        /// See [`Vector::mul_add`].
        pub mul_add(factor, term)
    );
    each!(
        /// See [`Vector::shift_into_exponent`].
        pub shift_into_exponent()
    );
    each!(
        /// See [`Vector::mantissa`].
        pub mantissa()
    );
    each!(
        /// See [`Vector::exponent`].
        pub exponent()
    );
    each!(
        /// See [`Vector::max`].
        pub max(other)
    );
    each!(
        /// See [`Vector::min`].
        pub min(other)
    );
    each!(
        /// See [`Vector::if_greater`].
        pub if_greater(other, then, otherwise)
    );
}
