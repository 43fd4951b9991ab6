//! A numerical strategy of your own: log space that looks up log(1 + e⁻ᵈ) in a table, from public items only.
//!
//! `cargo run --release --example own_strategy` decodes, runs the suite and compares; `-- --bench` benchmarks.

use hmm_compare::{CountingAllocator, Lab, bench, suite::Suite};
use hmm_core::{Chain, Direction, Domain, Kernel, Ledger, Plan, Step, Sum, SumKernel, Transitions};
use markova::{Hmm, Planner};

/// The table has this many entries for each unit of d, up to a d at which a term no longer counts.
const DENSITY: f64 = 256.0;
const ENTRIES: u32 = 40 * DENSITY as u32;

/// Each log is a [`Sum`], which has two floats, so that an outlier of −10¹⁵ does not swallow the digits of a share.
type Row = Vec<Sum>;

struct TableLookup {
    transitions: Transitions,
    /// The Taylor coefficients of log(1 + e⁻ᵈ) around each entry.
    table: Vec<[f64; 4]>,
}

fn plan(chain: &Chain) -> Plan {
    Plan::new("table-lookup", chain, |transitions| {
        let taylor = |d: f64| {
            let p = 1.0 / (1.0 + d.exp());
            [(-d).exp().ln_1p(), -p, p * (1.0 - p) / 2.0, p * (1.0 - p) * (2.0 * p - 1.0) / 6.0]
        };
        let table = (0..ENTRIES).map(|entry| taylor((f64::from(entry) + 0.5) / DENSITY)).collect();
        TableLookup { transitions: transitions.clone(), table }
    })
}

fn log(value: f64) -> Sum {
    Sum::from_iter([value])
}

impl TableLookup {
    /// log Σ exp, with neither function.
    fn total(&self, logs: impl Iterator<Item = Sum>) -> Sum {
        let add = |a: Sum, b: Sum| {
            let gap = (a - b).value();
            let (larger, entry) = (if gap >= 0.0 { a } else { b }, (gap.abs() * DENSITY) as usize);
            let Some([c0, c1, c2, c3]) = self.table.get(entry) else { return larger };
            let x = gap.abs() - (entry as f64 + 0.5) / DENSITY;
            larger + log(c0 + x * (c1 + x * (c2 + x * c3)))
        };
        logs.filter(|log| log.value().is_finite()).reduce(add).unwrap_or(log(f64::NEG_INFINITY))
    }
}

impl Step for TableLookup {
    type Row = Row;

    fn weigh(&self, carried: &Row, weights: &Row, weighed: &mut Row, ledger: &mut Ledger) {
        let products = carried.iter().zip(weights).map(|(&share, &weight)| share + weight);
        let top = products.clone().map(Sum::value).filter(|log| log.is_finite()).reduce(f64::max).unwrap_or(0.0);
        weighed.iter_mut().zip(products).for_each(|(entry, product)| *entry = product - log(top));
        ledger.credit(0, top);
    }

    fn propagate(&self, direction: Direction, weighed: &Row, carried: &mut Row) {
        for (state, entry) in carried.iter_mut().enumerate() {
            let edges = self.transitions.feeding(direction, state);
            *entry = self.total(edges.states.iter().zip(edges.logs).map(|(&i, &edge)| weighed[i as usize] + log(edge)));
        }
    }
}

impl Kernel for TableLookup {
    const DOMAIN: Domain = Domain::Log;

    fn row(&self) -> Row {
        vec![log(f64::NEG_INFINITY); self.transitions.states()]
    }

    fn set(&self, row: &mut Row, _lane: usize, values: &[f64]) {
        row.iter_mut().zip(values).for_each(|(entry, &value)| *entry = log(value));
    }

    fn get(&self, row: &Row, _lane: usize, values: &mut [f64]) {
        values.iter_mut().zip(row).for_each(|(value, entry)| *value = entry.value());
    }

    fn get_residues(&self, row: &Row, _lane: usize, residues: &mut Vec<f64>) {
        residues.extend(row.iter().map(|entry| Sum::from_iter(entry.parts()).parts()[1]));
    }

    fn set_residues(&self, row: &mut Row, _lane: usize, residues: &[f64]) {
        row.iter_mut().zip(residues).for_each(|(entry, &residue)| *entry += residue);
    }
}

impl SumKernel for TableLookup {
    fn marginal(&self, forward: &mut Row, backward: &Row, posterior: &mut Row, ledger: &mut Ledger) {
        let total = self.total(forward.iter().zip(backward).map(|(&alpha, &beta)| alpha + beta));
        ledger.lower_overlap(0, total.value());
        for ((share, alpha), &beta) in posterior.iter_mut().zip(forward).zip(backward) {
            *alpha -= total;
            *share = log((*alpha + beta).value().exp());
        }
    }

    fn count(&self, from: &[Row], to: &[Row], counts: &mut [f64], _scratch: &mut Vec<f64>) {
        for ((i, j, _), count) in self.transitions.edges().zip(counts) {
            let edge = log(self.transitions.log(i, j));
            *count += from.iter().zip(to).map(|(from, to)| (from[i] + edge + to[j]).value().exp()).sum::<f64>();
        }
    }
}

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    if std::env::args().any(|argument| argument == "--bench") {
        bench::operations(&mut criterion::Criterion::default().configure_from_args(), &[("table", &plan)], 1e-10);
        return Ok(());
    }
    let model = markova::Model::builder(["promoter", "background"])
        .start([0.5, 0.5])
        .transitions([[0.9, 0.1], [0.05, 0.95]])
        .emission(markova::Emission::dna([[0.15, 0.35, 0.35, 0.15], [0.3, 0.2, 0.2, 0.3]]))
        .build()?;
    let dna = "GCGCGCGCGCATATATATATATAT".repeat(1000);

    let hmm = Hmm::with_planner(model.clone(), Planner::default().with_strategy(plan));
    println!("P(promoter at the first base) = {}", hmm.posterior(&dna)?.probabilities[(0, 0)]);

    Suite::default().cases(32).run(&plan)?;
    println!("The equivalence suite passes.\n");

    print!("{}", Lab::default().with("table-lookup", plan).compare(model.chain(), &[&model.bind(&dna)?])?);
    Ok(())
}

#[test]
fn passes_the_suite_and_gets_a_row() {
    main().unwrap();
}
