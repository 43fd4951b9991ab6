//! Training beyond the plain chain: rates, durations, jumps, silent states, profiles and trees.

use hmm_core::Tree;
use hmm_model::{Alphabet, DurationFamily, Durations, Fixed, Jump, ParameterVector, Profile, ProfileNode, Template};

use super::gradients::assert_gradient;
use super::*;

fn three_levels() -> ModelBuilder {
    let builder = Model::builder(["a", "b", "c"]).start([0.5, 0.3, 0.2]);
    builder.emission(Emission::gaussian([0, 3, 6], [1, 1, 1]))
}

fn rates() -> ModelBuilder {
    three_levels().transition_rates([[0.0, 0.3, 0.1], [0.2, 0.0, 0.25], [0.4, 0.0, 0.0]]).along("time")
}

fn stays(durations: Durations) -> ModelBuilder {
    three_levels().transitions([[0.0, 0.7, 0.3], [0.4, 0.0, 0.6], [0.9, 0.1, 0.0]]).durations(durations)
}

fn profile() -> Model {
    let node = |letters: [f64; 4]| ProfileNode {
        letters: letters.to_vec(),
        from_match: [0.8, 0.1, 0.1],
        from_insert: [0.6, 0.4],
        from_delete: [0.7, 0.3],
    };
    let nodes = [[0.7, 0.1, 0.1, 0.1], [0.1, 0.2, 0.6, 0.1], [0.1, 0.1, 0.1, 0.7]].map(node).to_vec();
    Profile { name: "site".into(), alphabet: Alphabet::dna(), first_match: 0.9, nodes }.to_model().unwrap()
}

pub fn models() -> Vec<Model> {
    let effects = [[0.0, 0.5, -0.3], [0.2, 0.0, 0.0], [-0.4, 0.0, 0.0]];
    let dying = three_levels().start([0.6, 0.4, 0.0]).transition_rates([[0.0, 0.3, 0.02], [0.2, 0.0, 0.05], [0.0; 3]]);
    let panel = || Model::builder(["h1", "h2", "h3"]).start([0.2, 0.3, 0.5]).emission(Emission::copy(0.1));
    let routes = [(0, 0, 0.6), (0, 3, 0.4), (1, 1, 0.5), (1, 2, 0.2), (1, 3, 0.3), (2, 2, 0.7), (2, 4, 0.3)];
    let routes = routes.into_iter().chain([(3, 1, 0.5), (3, 4, 0.5), (4, 0, 0.4), (4, 2, 0.6)]);
    let substitutions = [[0.0, 0.2, 0.6, 0.1], [0.3, 0.0, 0.2, 0.7], [0.8, 0.2, 0.0, 0.1], [0.1, 0.5, 0.2, 0.0]];
    let tree = "((a:0.2,b:0.4):0.1,(c:0.3,d:0.5):0.2);";
    let in_order = [[0.0, 0.8, 0.2], [0.0, 0.0, 0.9], [0.0; 3]];
    let hamilton = || Emission::gaussian([0, 2, 4], [1, 1, 1]).lags([[0.4]; 3]).about_means();
    let builders = [
        rates(),
        rates().stationary(),
        rates().stationary().effect("x", effects),
        dying.clone().along("time").exact(["c"]),
        dying.along("time").exact(["c"]).effect("x", [effects[0], effects[1], [0.0; 3]]),
        stays(Durations::poisson([3.0, 6.0, 1.5])),
        stays(Durations::negative_binomial([3.0, 6.0, 1.5], [0.5, 4.0, 2.0])),
        stays(Durations::poisson([3.0, 6.0, 1.5])).effect("x", effects),
        stays(Durations::negative_binomial([3.0, 6.0, 1.5], [0.5, 4.0, 2.0]))
            .start([1, 0, 0])
            .transitions(in_order)
            .end([0.0, 0.1, 1.0]),
        stays(Durations::poisson([3.0, 6.0, 1.5])).transitions([in_order[0], [0.0, 0.0, 1.0], [0.0, 0.0, 1.0]]),
        stays(Durations::poisson([3.0, 6.0, 1.5])).emission(hamilton()),
        rates().emission(hamilton()),
        panel().jump(Jump::Probability(0.1)),
        panel().jump(Jump::Rate(60.0)).along("short time"),
        panel().jump(Jump::Rate(0.2)).landings([0.5, 0.1, 0.4]).along("time"),
        three_levels().silent(["s", "t"]).start([0.3, 0.2, 0.1, 0.4, 0.0]).edges(routes),
        two_states().emission(Emission::phylogeny(["A", "C", "G", "T"], tree, [0.25; 4], substitutions, [0.3, 1.5])),
    ];
    builders.into_iter().map(|builder| builder.build().unwrap()).chain([profile()]).collect()
}

fn simulate(model: &Model, steps: usize, seed: u64) -> Vec<Values> {
    let column = |(at, covariate): (usize, hmm_model::Covariate<'_>)| {
        let wave = |step: usize| ((step * step + 7 * at) as f64 + seed as f64).sin();
        let value = |step: usize| match covariate.name {
            "time" => step as f64 + 0.45 * wave(step),
            "short time" => step as f64 / 300.0,
            "x" => wave(step),
            _ => f64::from(wave(step * (at + 1)) > 0.0),
        };
        Values::Numbers((0..steps).map(value).collect())
    };
    let covariates: Vec<Values> = model.covariates().enumerate().map(column).collect();
    if covariates.is_empty() { model.sample(steps, seed) } else { model.sampler(seed).take_given(&covariates).unwrap() }
        .columns
}

#[test]
fn the_gradient_is_exact() {
    for (at, model) in models().iter().enumerate() {
        let data = [simulate(model, 60, 1), simulate(model, 9, 2), simulate(model, 30, 3)];
        assert_gradient(model, &Fixed::default(), &data, None, &at.to_string());
    }
}

#[test]
fn training_climbs_to_where_the_truth_is_no_better() {
    for (at, truth) in models().into_iter().enumerate() {
        let data: Vec<Vec<Values>> = (0..40).map(|seed| simulate(&truth, 60, seed)).collect();
        let vector = ParameterVector::new(&truth, &Fixed::default());
        let moved: Vec<f64> = vector.point().iter().zip(1..).map(|(x, at)| x + 0.4 * f64::from(at).sin()).collect();
        let found = fit(Trainer::from_model(vector.model(&moved).unwrap()).iterations(150), &data);
        assert_never_falls(&found, &at.to_string());
        let at_truth = fit(Trainer::from_model(truth).iterations(0), &data).log_likelihood;
        assert!(
            found.history[0] < at_truth && at_truth < found.log_likelihood,
            "{at}: {at_truth}, {:?}",
            found.history
        );
    }
}

#[test]
fn rates_and_durations_are_found_from_nothing() {
    let new = || Trainer::new(3).emission(Template::gaussian()).restarts(1);
    let models = [
        (rates(), new().along("time")),
        (stays(Durations::poisson([3.0, 6.0, 1.5])), new().durations(DurationFamily::Poisson)),
    ];
    for (truth, trainer) in models {
        let truth = truth.build().unwrap();
        let found = fit(trainer, [&simulate(&truth, 6000, 1)]).model;
        let stays = |model: &Model| [0, 1, 2].map(|state| model.mean_stay(state));
        assert_close(&stays(&found), &stays(&truth), 0.12, "mean stays");
    }
}

#[test]
fn a_tree_is_simulated_and_learnt() {
    let truth = emitting(Emission::gaussian([0, 3], [1, 1]));
    let tree = Tree::new((0..20_000_usize).map(|node| Some(node.checked_sub(1)? / 3))).unwrap();
    let data = truth.sampler(1).take_given(Sequence::row(&[]).on_tree(&tree)).unwrap().columns;
    let found = fit(Trainer::new(2).emission(Template::gaussian()).restarts(2), [Sequence::from(&data).on_tree(&tree)]);
    assert_never_falls(&found, "tree");
    assert_close(&transitions(&found.model), &transitions(&truth), 0.02, "transitions");
    assert_close(numbers(&found.model, "means"), &[0.0, 3.0], 0.05, "means");
}

#[test]
fn a_query_that_shares_no_allele_with_its_panel_is_refused() {
    let model = two_states().emission(Emission::copy(0.01).columns(["query"])).build().unwrap();
    let bound = |columns: [&str; 3], repeats: usize| {
        let allele = |word: &str| word.parse().unwrap_or_else(|_| hmm_model::Allele::code(word));
        let data =
            columns.map(|words| Values::Numbers(words.split(' ').map(allele).collect::<Vec<_>>().repeat(repeats)));
        model.bind(&data).map(|_| ()).map_err(|error| error.to_string())
    };
    assert_says(&bound(["0|1", "0", "1"], 1).unwrap_err(), &["\"query\"", "shares no allele", "0|1"]);
    assert_says(&bound(["NaN 2 3", "0 1 1", "1 0 1"], 2).unwrap_err(), &["position 2", "shares no allele"]);
    assert!(bound(["A C", "G T", "T T"], 200).is_err() && bound(["1", "0", "0"], 200).is_err());
    // A third allele at one site, a run of private variants, one allele in common, and no query at all.
    for (columns, repeats) in
        [(["A", "C", "G"], 1), (["1", "0", "0"], 10), (["2 1", "0 0", "1 0"], 200), (["NaN", "0", "1"], 9)]
    {
        bound(columns, repeats).unwrap();
    }
}
