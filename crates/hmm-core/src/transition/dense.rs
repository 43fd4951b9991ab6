//! A whole matrix: N² operations a step, in the inner loops of a matrix product.

use std::sync::Arc;

use super::operator::{Transition, best_edge};
use crate::chain::{Direction, Transitions};
use crate::kernel::Kernel;
use crate::numerics::Domain;

/// A transition matrix with a number for every pair of states, for linear kernels and for Viterbi.
///
/// The target states are taken in *panels*, whose sums stay in registers while all sources are added to them.
#[derive(Clone)]
pub struct Dense<K: Kernel> {
    transitions: Transitions,
    /// For each direction: panel after panel, each with a line of targets for every source.
    panels: [Arc<[K::Number]>; 2],
    /// Scratch memory for counting pairs.
    products: Vec<f64>,
}

/// The targets that are left over from wide panels form one last panel, of fewer than this many.
///
/// With lanes and many registers, several narrow panels would each wait for their additions.
const fn last_panel_limit<K: Kernel>() -> usize {
    if K::LANES > 1 && K::REGISTERS >= 16 { 16 } else { 4 }
}

/// The width of the next panel, when `left` targets remain.
#[inline(always)]
fn panel_width<K: Kernel>(left: usize) -> usize {
    if left < last_panel_limit::<K>() { left } else { 1 << left.min(K::REGISTERS).ilog2() }
}

impl<K: Kernel> Dense<K> {
    /// Lays out the matrix.
    pub fn new(kernel: &K, transitions: &Transitions) -> Self {
        Self::with_weights(kernel, transitions, |_, probability, log| kernel.weight(probability, log))
    }

    /// Lays out the matrix, with `weight(source, probability, log)` as the number of each edge.
    pub fn with_weights(kernel: &K, transitions: &Transitions, weight: impl Fn(u32, f64, f64) -> K::Number) -> Self {
        let states = transitions.states();
        let lay_out = |direction: Direction, is_one_line_each: bool| {
            let mut panels = vec![kernel.number(K::DOMAIN.zero()); states * states];
            let mut first = 0;
            while first < states {
                let width = if is_one_line_each { 1 } else { panel_width::<K>(states - first) };
                for target in 0..width {
                    let edges = transitions.feeding(direction, first + target);
                    for (at, &source) in edges.states.iter().enumerate() {
                        let slot = first * states + source as usize * width + target;
                        panels[slot] = weight(source, edges.weights[at], edges.logs[at]);
                    }
                }
                first += width;
            }
            panels.into()
        };
        // Viterbi never runs backward. It keeps the edges into each state there, to search for a predecessor.
        let is_viterbi = K::DOMAIN == Domain::MaxPlus;
        let second = if is_viterbi { lay_out(Direction::Forward, true) } else { lay_out(Direction::Backward, false) };
        Self {
            transitions: transitions.clone(),
            panels: [lay_out(Direction::Forward, false), second],
            products: Vec::new(),
        }
    }

    /// For Viterbi: the weights of the moves from every state into each state, one target after another.
    #[inline(always)]
    pub fn incoming(&self) -> &[K::Number] {
        &self.panels[1]
    }
}

/// Computes as many panels of `WIDTH` targets as there are from the `first` on, and returns the first target left over.
#[inline(always)]
fn multiply_panels<K: Kernel, const WIDTH: usize>(
    kernel: &K,
    from: &[K::Cell],
    panels: &[K::Number],
    first: usize,
    to: &mut [K::Cell],
) -> usize {
    let count = (from.len() - first) / WIDTH;
    for number in 0..count {
        let target = first + number * WIDTH;
        multiply_panel::<K, WIDTH>(kernel, from, &panels[target * from.len()..], &mut to[target..]);
    }
    first + count * WIDTH
}

/// Computes the `WIDTH` sums of one panel.
#[inline(always)]
fn multiply_panel<K: Kernel, const WIDTH: usize>(
    kernel: &K,
    from: &[K::Cell],
    panel: &[K::Number],
    to: &mut [K::Cell],
) {
    let lines = &panel.as_chunks::<WIDTH>().0[..from.len()];
    let mut sums = first_line(kernel, from[0], &lines[0]);
    // A narrow panel would wait for each addition, so it sums odd and even sources apart. There are never
    // fewer sources than `WIDTH`, so testing that first only spares wider panels the test at run time.
    if const { 2 * WIDTH <= K::REGISTERS } && (WIDTH >= 4 || from.len() >= 4) {
        let mut odd_sums = first_line(kernel, from[1], &lines[1]);
        let (shares, last_share) = from[2..].as_chunks::<2>();
        for (shares, lines) in shares.iter().zip(lines[2..].as_chunks::<2>().0) {
            add_line(kernel, shares[0], &lines[0], &mut sums);
            add_line(kernel, shares[1], &lines[1], &mut odd_sums);
        }
        if let [share] = *last_share {
            add_line(kernel, share, &lines[from.len() - 1], &mut sums);
        }
        for target in 0..WIDTH {
            sums[target] = kernel.add(sums[target], odd_sums[target]);
        }
    } else {
        for (&share, line) in from[1..].iter().zip(&lines[1..]) {
            add_line(kernel, share, line, &mut sums);
        }
    }
    to[..WIDTH].copy_from_slice(&sums);
}

#[inline(always)]
fn first_line<K: Kernel, const WIDTH: usize>(
    kernel: &K,
    share: K::Cell,
    line: &[K::Number; WIDTH],
) -> [K::Cell; WIDTH] {
    let mut products = [share; WIDTH];
    for target in 0..WIDTH {
        products[target] = kernel.multiply(share, line[target].into());
    }
    products
}

#[inline(always)]
fn add_line<K: Kernel, const WIDTH: usize>(
    kernel: &K,
    share: K::Cell,
    line: &[K::Number; WIDTH],
    sums: &mut [K::Cell; WIDTH],
) {
    for target in 0..WIDTH {
        sums[target] = kernel.multiply_add(share, line[target].into(), sums[target]);
    }
}

impl<K: Kernel> Transition<K> for Dense<K> {
    #[inline(always)]
    fn propagate(&mut self, kernel: &K, direction: Direction, _: &[K::Cell], from: &[K::Cell], to: &mut [K::Cell]) {
        let states = from.len();
        let panels = &self.panels[direction as usize][..states * states];
        // The widths are those of `panel_width`. Taken in turn, they fold away where the states are known.
        let mut first = 0;
        if const { K::REGISTERS >= 32 } {
            first = multiply_panels::<K, 32>(kernel, from, panels, first, to);
        }
        if const { K::REGISTERS >= 16 } {
            first = multiply_panels::<K, 16>(kernel, from, panels, first, to);
        }
        if const { last_panel_limit::<K>() == 4 } {
            if const { K::REGISTERS >= 8 } {
                first = multiply_panels::<K, 8>(kernel, from, panels, first, to);
            }
            first = multiply_panels::<K, 4>(kernel, from, panels, first, to);
        }
        let (panel, to) = (&panels[first * states..], &mut to[first..]);
        macro_rules! last_panel {
            ($($width:literal)*) => {
                match states % last_panel_limit::<K>() {
                    $($width if const { $width < last_panel_limit::<K>() } => {
                        multiply_panel::<K, $width>(kernel, from, panel, to);
                    })*
                    _ => {}
                }
            };
        }
        last_panel!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
    }

    #[inline(always)]
    fn predecessor(&self, kernel: &K, _: &[K::Cell], from: &[K::Cell], lane: usize, state: u32) -> u32 {
        let weights = &self.incoming()[state as usize * from.len()..][..from.len()];
        best_edge(kernel, from, lane, (0..).zip(weights.iter().map(|&weight| weight.into())))
    }

    fn pairs(&mut self, kernel: &K, _: &mut [K::Cell], from: &[K::Cell], to: &[K::Cell], counts: &mut [f64]) {
        let states = self.transitions.states();
        self.products.clear();
        self.products.resize(states * states, 0.0);
        kernel.outer_products(from, to, states, &mut self.products);
        for (state, products) in self.products.chunks_exact(states).enumerate() {
            let edges = self.transitions.outgoing(state);
            for ((&number, &next), weight) in edges.numbers.iter().zip(edges.states).zip(edges.weights) {
                counts[number as usize] += weight * products[next as usize];
            }
        }
    }
}
