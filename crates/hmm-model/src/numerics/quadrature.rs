//! Integrals of smooth functions.

/// The nodes and weights of Gauss and Legendre's rule of five points on −1 to 1.
const QUADRATURE: [(f64, f64); 5] = [
    (-0.906_179_845_938_664, 0.236_926_885_056_189_08),
    (-0.538_469_310_105_683_1, 0.478_628_670_499_366_47),
    (0.0, 0.568_888_888_888_888_9),
    (0.538_469_310_105_683_1, 0.478_628_670_499_366_47),
    (0.906_179_845_938_664, 0.236_926_885_056_189_08),
];

/// The integral over one panel, by a rule that is exact for polynomials of degree 9.
pub(crate) fn gauss_legendre(from: f64, to: f64, function: impl Fn(f64) -> f64) -> f64 {
    let half = (to - from) / 2.0;
    half * QUADRATURE.iter().map(|(node, weight)| weight * function(from + half * (1.0 + node))).sum::<f64>()
}
