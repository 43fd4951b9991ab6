//! Plain products with the transition matrix, for kernels that hold one number per state.

use crate::{Direction, Float, Transitions};

/// A vector or an array with a number for each state. Arrays stay in registers.
pub trait ScalarRow<F>: AsRef<[F]> + AsMut<[F]> + Clone + Send + Sync + 'static {}

impl<F, R: AsRef<[F]> + AsMut<[F]> + Clone + Send + Sync + 'static> ScalarRow<F> for R {}

/// A transition matrix that multiplies rows of `F`, by edges if it is sparse.
pub struct ScalarMatrix<F> {
    transitions: Transitions,
    /// Unless the matrix is sparse: for each direction, a row per state that the step starts from.
    dense: Option<[Vec<F>; 2]>,
}

impl<F: Float> ScalarMatrix<F> {
    /// Prepares the matrix.
    pub fn new(transitions: &Transitions) -> Self {
        let states = transitions.states();
        let dense = (!transitions.is_sparse()).then(|| {
            let mut matrices = [vec![F::of(0.0); states * states], vec![F::of(0.0); states * states]];
            for (from, to, p) in transitions.edges() {
                (matrices[0][from * states + to], matrices[1][to * states + from]) = (F::of(p), F::of(p));
            }
            matrices
        });
        Self { transitions: transitions.clone(), dense }
    }

    /// `product[j] = Σᵢ row[i] · a`, over the edges that feed `j`.
    #[inline(always)]
    pub fn multiply(&self, direction: Direction, row: &[F], product: &mut [F]) {
        let Some(dense) = &self.dense else {
            for (state, sum) in product.iter_mut().enumerate() {
                let edges = self.transitions.feeding(direction, state);
                let terms = edges.states.iter().zip(edges.weights).map(|(&other, &p)| row[other as usize] * F::of(p));
                *sum = terms.fold(F::of(0.0), |sum, term| sum + term);
            }
            return;
        };
        let mut lines =
            row.iter().zip(dense[direction as usize][..row.len() * product.len()].chunks_exact(product.len()));
        if let Some((&share, line)) = lines.next() {
            product.iter_mut().zip(line).for_each(|(sum, &p)| *sum = share * p);
        }
        for (&share, line) in lines {
            product.iter_mut().zip(line).for_each(|(sum, &p)| *sum += share * p);
        }
    }

    /// Adds `from[i] · aᵢⱼ · to[j]` to the count of each edge.
    #[inline]
    pub fn add_pairs(&self, from: &[F], to: &[F], mut counts: &mut [f64]) {
        for (state, &share) in from.iter().enumerate() {
            let edges = self.transitions.outgoing(state);
            let own = counts.split_off_mut(..edges.states.len()).unwrap_or_default().iter_mut().zip(edges.weights);
            let add = |(count, &p): (&mut f64, &f64), next: F| *count += (share * F::of(p) * next).into();
            if edges.states.len() == to.len() {
                own.zip(to).for_each(|(edge, &next)| add(edge, next));
            } else {
                own.zip(edges.states).for_each(|(edge, &next)| add(edge, to[next as usize]));
            }
        }
    }
}
