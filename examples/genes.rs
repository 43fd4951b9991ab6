//! Finds bacterial genes on both strands with a codon-structured model, and writes them as BED6.
//!
//! `cargo run --release --example genes -- TRAIN.fa TRAIN.bed TEST.fa [TEST.bed]`
//!
//! The BED files hold whole genes with their strand, stop codon included. With `TEST.bed` it says how well it did.

use std::error::Error;
use std::io::Write;

use markova::io::{Agreement, Gap, Input, Interval, Line, Match, Record, Records, read_bed};
use markova::scan::reverse_complement;
use markova::{Emission, Hmm, Labels, Model, Smoothing, Trainer};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// How many bases before it a base depends on.
const ORDER: usize = 4;
const SHORTEST_GENE: usize = 90;
const STARTS: [&[u8]; 3] = [b"ATG", b"GTG", b"TTG"];
const STOPS: [&[u8]; 3] = [b"TAA", b"TAG", b"TGA"];
/// After the state between genes come three states for each of these, one for each base of a codon.
/// A gene on the reverse strand is met stop codon first.
const CODONS: [&str; 6] = ["+start", "+codon", "+stop", "-stop", "-codon", "-start"];

fn state_names() -> Vec<String> {
    let in_genes = CODONS.iter().flat_map(|codon| (1..=3).map(move |base| format!("{codon}{base}")));
    ["between".to_owned()].into_iter().chain(in_genes).collect()
}

/// Whether three bases, as written, can be the codon with this index in [`CODONS`].
fn allows(codon: usize, bases: &[u8]) -> bool {
    let read = if codon < 3 { bases.to_vec() } else { reverse_complement(bases) };
    match &CODONS[codon][1..] {
        "start" => STARTS.contains(&&read[..]),
        "stop" => STOPS.contains(&&read[..]),
        _ => !STOPS.contains(&&read[..]),
    }
}

/// Equal probabilities for the bases that can go on from the part of the codon that ends `context`.
fn next_bases(codon: usize, base: usize, context: usize) -> [f64; 4] {
    let triplet = |number: usize| [4, 2, 0].map(|shift| b"ACGT"[number >> shift & 3]);
    let fits = |next: usize| {
        let begun = (context % (1 << (2 * base))) * 4 + next;
        (0..64).any(|number| number >> (4 - 2 * base) == begun && allows(codon, &triplet(number)))
    };
    let allowed = [0, 1, 2, 3].map(|next| f64::from(fits(next)));
    let count: f64 = allowed.iter().sum();
    // No path meets a context that allows nothing.
    if count > 0.0 { allowed.map(|one| one / count) } else { [0.25; 4] }
}

/// The grammar of genes. Training keeps its zeros, and replaces every other number.
fn grammar() -> Result<Model> {
    let mut edges = vec![(0, 0, 0.25), (0, 1, 0.25), (0, 10, 0.25)];
    for first in [1, 10] {
        let (codon_start, codon_end, last) = (first + 3, first + 5, first + 8);
        edges.extend((first..last).map(|state| (state, state + 1, if state == codon_end { 0.5 } else { 1.0 })));
        edges.extend([(codon_end, codon_start, 0.5), (last, 0, 1.0)]);
    }
    let contexts = 0..1 << (2 * ORDER);
    let mut bases = vec![vec![[0.25; 4]; contexts.len()]];
    bases.extend((0..18).map(|at| contexts.clone().map(|context| next_bases(at / 3, at % 3, context)).collect()));
    let only_between = |p: f64| (0..19).map(|state| if state == 0 { p } else { 0.0 }).collect::<Vec<_>>();
    let builder = Model::builder(state_names()).start(only_between(1.0)).end(only_between(0.25)).edges(edges);
    Ok(builder.emission(Emission::dna(bases).order(ORDER)).build()?)
}

/// The state of each base. Genes that the grammar cannot spell, or that overlap an earlier one, are left open.
fn known_states(letters: &[u8], mut genes: Vec<(std::ops::Range<usize>, bool)>) -> Vec<Option<usize>> {
    let mut states = vec![Some(0); letters.len()];
    genes.iter().for_each(|(range, _)| states[range.clone()].fill(None));
    genes.sort_by_key(|(range, _)| range.start);
    let mut taken = 0;
    for (range, is_reverse) in genes {
        let last = (range.len() / 3).saturating_sub(1);
        let codon = |at: usize| 3 * usize::from(is_reverse) + usize::from(at > 0) + usize::from(at == last);
        let is_spelt = letters[range.clone()].chunks(3).enumerate().all(|(at, bases)| allows(codon(at), bases));
        if is_spelt && range.len() % 3 == 0 && last > 1 && range.start > taken && range.end < letters.len() {
            range.clone().zip(0..).for_each(|(place, at)| states[place] = Some(1 + 3 * codon(at / 3) + at % 3));
            taken = range.end;
        }
    }
    states
}

fn train(records: &[Record], genes: &[Interval]) -> Result<Hmm> {
    let (names, mut labels, mut strands) = (state_names(), Labels::new(), Vec::new());
    for Record { name, letters } in records {
        let (length, letters) = (letters.len(), letters.to_ascii_uppercase());
        let own: Vec<_> = genes.iter().filter(|gene| gene.sequence == *name).collect();
        if let Some(gene) = own.iter().find(|gene| gene.range.end > length || gene.strand.is_none()) {
            return Err(format!("the gene on line {} needs a strand, and must lie within {name}", gene.line).into());
        }
        // Each gene teaches both halves of the model.
        let direct = own.iter().map(|gene| (gene.range.clone(), gene.strand == Some('-')));
        let mirrored =
            direct.clone().map(|(range, is_reverse)| (length - range.end..length - range.start, !is_reverse));
        for (letters, genes) in [(reverse_complement(&letters), mirrored.collect()), (letters, direct.collect())] {
            labels.push_partial(known_states(&letters, genes).into_iter().map(|state| Some(&names[state?])));
            strands.push(letters);
        }
    }
    if labels.names().len() < names.len() {
        return Err("the annotation has no whole gene on the training sequences; check their names".into());
    }
    let trainer = Trainer::from_model(grammar()?).labels(labels).smoothing(Smoothing::Pseudocount(1.0)).iterations(2);
    let model = markova::fit(&trainer, &strands)?.model;
    // With its strand as the label of every state, a gene is decoded as one segment.
    Ok(Hmm::new(model.to_builder().labels(names.iter().map(|name| &name[..1])).build()?))
}

fn find_genes(hmm: &Hmm, records: &[Record]) -> Result<Vec<Interval>> {
    let mut genes = Vec::new();
    for Record { name, letters } in records {
        for piece in Gap::USUAL.pieces(letters) {
            for segment in hmm.decode(&letters[piece.clone()])? {
                let range = piece.start + segment.steps.start..piece.start + segment.steps.end;
                if matches!(segment.label, "+" | "-") && range.len() >= SHORTEST_GENE {
                    let (number, strand) = (genes.len() as u64 + 1, segment.label.parse().ok());
                    genes.push(Interval { sequence: name.clone(), range, name: None, strand, line: number });
                }
            }
        }
    }
    Ok(genes)
}

fn records(path: &str) -> Result<Vec<Record>> {
    Ok(Records::new(Input::open(path)?).collect::<markova::io::Result<_>>()?)
}

fn bed(path: &str) -> Result<Vec<Interval>> {
    Ok(read_bed(Input::open(path)?)?)
}

fn run(arguments: &[String]) -> Result<()> {
    let ([train_fasta, train_bed, test_fasta] | [train_fasta, train_bed, test_fasta, _]) = arguments else {
        return Err("usage: genes TRAIN.fa TRAIN.bed TEST.fa [TEST.bed]".into());
    };
    let genes = find_genes(&train(&records(train_fasta)?, &bed(train_bed)?)?, &records(test_fasta)?)?;
    let mut text = Vec::new();
    for Interval { sequence, range, strand, line, .. } in &genes {
        let place = Line::bed(&mut text).text(sequence).count(range.start).count(range.end);
        place.text(&format!("gene{line}")).count(0).text(&strand.unwrap_or('.').to_string()).end();
    }
    std::io::stdout().write_all(&text)?;
    if let Some(truth) = arguments.get(3) {
        let Agreement { truth, found, calls, right, .. } = Agreement::of_intervals(&genes, &bed(truth)?, Match::Stop);
        eprintln!("by stop codon: {found} of {truth} genes found, {right} of {calls} calls right");
    }
    Ok(())
}

fn main() {
    if let Err(error) = run(&std::env::args().skip(1).collect::<Vec<_>>()) {
        eprintln!("error: {error}");
        std::process::exit(1);
    }
}

#[test]
fn finds_simulated_genes_on_both_strands() -> Result<()> {
    let hmm = train(&records("examples/data/genes/train.fa")?, &bed("examples/data/genes/train.bed")?)?;
    let contigs = records("examples/data/genes/test.fa")?;
    let genes = find_genes(&hmm, &contigs)?;
    let agreement = Agreement::of_intervals(&genes, &bed("examples/data/genes/test.bed")?, Match::Stop);
    assert!(agreement.sensitivity() >= Some(0.9) && agreement.precision() >= Some(0.9), "{agreement:?}");
    for gene in &genes {
        let written = &contigs[0].letters[gene.range.clone()];
        let read = if gene.strand == Some('-') { reverse_complement(written) } else { written.to_vec() };
        assert!(STARTS.contains(&&read[..3]));
        assert_eq!(read.chunks(3).position(|codon| STOPS.contains(&codon)), Some(read.len() / 3 - 1));
    }
    Ok(())
}
