//! Families of symbols, alleles and rows of counts.

mod categorical;
mod contexts;
mod copying;
mod multinomial;
mod phylogeny;
mod residues;

pub(crate) use categorical::Categorical;
pub(crate) use contexts::Contexts;
pub(crate) use copying::Copying;
pub(crate) use multinomial::Multinomial;
pub(crate) use phylogeny::Phylogeny;
pub(crate) use residues::Residues;
