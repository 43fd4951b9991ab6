use super::*;

const LEVELS: [f64; 3] = [0.0, 1.5, 3.0];

/// Healthy, ill and dead. With equal exits the matrix of rates is defective.
fn illness(falling_ill: f64, dying: [f64; 2]) -> markova::model::ModelBuilder {
    let rates = [[0.0, falling_ill, dying[0]], [0.0, 0.0, dying[1]], [0.0; 3]];
    let builder =
        Model::builder(["healthy", "ill", "dead"]).start([0.7, 0.3, 0.0]).transition_rates(rates).along("time");
    builder.emission(Emission::gaussian(LEVELS, [1.0; 3]))
}

/// Its transitions over a distance, in closed form.
fn closed_form(falling_ill: f64, dying: [f64; 2], distance: f64) -> [[f64; 3]; 3] {
    let exits = [falling_ill + dying[0], dying[1]];
    let [healthy, ill] = exits.map(|exit| (-exit * distance).exp());
    let fallen =
        falling_ill * if exits[0] == exits[1] { distance * ill } else { (ill - healthy) / (exits[0] - exits[1]) };
    [[healthy, fallen, 1.0 - healthy - fallen], [0.0, ill, 1.0 - ill], [0.0, 0.0, 1.0]]
}

#[test]
fn every_answer_is_that_of_enumerating_the_paths() {
    let (values, times) = ([0.2, 0.9, -0.3, 1.8, 1.3, 3.1], [0.0, 0.5, 0.5, 2.0, 2.25, 4.0]);
    let data = vec![Values::Numbers(values.to_vec()), Values::Numbers(times.to_vec())];
    for (falling_ill, dying, is_exact) in
        [(0.25, [0.125, 0.375], false), (0.3, [0.1, 0.9], false), (0.3, [0.1, 0.9], true)]
    {
        let step = |at: usize, from: usize, to: usize| {
            let row = closed_form(falling_ill, dying, times[at] - times[at - 1])[from];
            if is_exact && to == 2 && from != 2 { row[0] * dying[0] + row[1] * dying[1] } else { row[to] }
        };
        let joint = |path: &[usize]| {
            let moves: f64 = (1..path.len()).map(|at| step(at, path[at - 1], path[at])).product();
            let emitted: f64 =
                path.iter().zip(values).map(|(&state, value)| normal_density(value, LEVELS[state])).product();
            [0.7, 0.3, 0.0][path[0]] * moves * emitted
        };
        let model = illness(falling_ill, dying).exact(is_exact.then_some("dead")).build().unwrap();
        assert_enumerated(&model, (&data).into(), joint);
        assert_streams(&model, (&data).into());
    }
}

#[test]
fn stiff_rates_and_enormous_distances_keep_their_digits() {
    for (falling_ill, dying, distance) in [(1e9, [0.0, 1e-6], 3e6), (1e-12, [0.0, 1e-3], 1.0), (2.0, [1.0, 3.0], 150.0)]
    {
        let got = illness(falling_ill, dying).build().unwrap().transitions_over(distance).unwrap();
        let wanted = closed_form(falling_ill, dying, distance);
        for (from, to) in [(0, 1), (1, 1)] {
            assert_close(&[got[(from, to)] / wanted[from][to]], &[1.0], 1e-10);
        }
    }
    let cycle =
        Model::builder(["a", "b"]).start([1, 0]).transition_rates([[0, 1], [3, 0]]).along("time").build().unwrap();
    assert_close(cycle.transitions_over(1e100).unwrap().as_slice(), &[0.75, 0.75, 0.25, 0.25], 1e-13);
    assert_eq!(cycle.transitions_over(0.0).unwrap().as_slice(), [1.0, 0.0, 0.0, 1.0]);
    assert_eq!(cycle.transitions_over(-1.0), None);
}

#[test]
fn survival_that_underflows_is_still_possible() {
    let builder = Model::builder(["alive", "dead"]).start([1, 0]).transition_rates([[0, 2], [0, 0]]).along("time");
    let model = builder.emission(Emission::categorical(["alive", "dead"], [[1, 0], [0, 1]])).build().unwrap();
    let data = vec![Values::Codes(vec![0, 0]), Values::Numbers(vec![0.0, 5000.0])];
    on_each_backend(model).for_each(|hmm| assert_close(&[hmm.score(&data).unwrap()], &[-10_000.0], 1e-12));
}

#[test]
fn even_distances_give_the_plain_chain() {
    let states =
        || Model::builder(["a", "b", "c"]).start([0.2, 0.3, 0.5]).emission(Emission::gaussian(LEVELS, [1.0; 3]));
    let rates = markova::nalgebra::Matrix3::new(-0.3, 0.2, 0.1, 0.05, -0.05, 0.0, 0.4, 0.3, -0.7_f64);
    let rows = |matrix: markova::nalgebra::Matrix3<f64>| -> [[f64; 3]; 3] { matrix.transpose().into() };
    let model = states().transition_rates(rows(rates)).along("time").build().unwrap();
    let times: Vec<f64> = (0..20_000).map(|step| 0.5 * f64::from(step)).collect();
    let data = model.sampler(1).take_given(&times).unwrap().columns;
    // Taylor's series converges at once here.
    let terms = (1..30).scan(markova::nalgebra::Matrix3::identity(), |term, power| {
        *term *= rates * 0.5 / f64::from(power);
        Some(*term)
    });
    let plain = states().transitions(rows(terms.fold(markova::nalgebra::Matrix3::identity(), |sum, term| sum + term)));
    assert_same_answers(&model, (&data).into(), plain.build().unwrap(), data[..1].into());
}

#[test]
fn blank_rows_change_nothing_beside_an_exact_state() {
    let model = illness(0.3, [0.1, 0.9]).exact(["dead"]).build().unwrap();
    let rows: [(f64, f64); 4] = [(0.2, 0.0), (1.4, 1.0), (2.4, 2.5), (3.1, 3.0)];
    let columns = |rows: &[(f64, f64)]| -> Vec<Values> {
        let (values, times) = rows.iter().copied().unzip();
        vec![Values::Numbers(values), Values::Numbers(times)]
    };
    // Blank rows come before, between and after the others, alone and in a run.
    let mut padded = rows.to_vec();
    padded.extend([0.5, 1.5, 2.0, 2.75, 4.0, 9.0].map(|time| (f64::NAN, time)));
    padded.sort_by(|a, b| a.1.total_cmp(&b.1));
    let (short, long) = (columns(&rows), columns(&padded));
    assert_streams(&model, (&long).into());
    for hmm in on_each_backend(model) {
        let [without, with] = [&short, &long].map(|data| hmm.posterior(data).unwrap());
        assert_close(&[with.log_likelihood], &[without.log_likelihood], 1e-12);
        let seen = with.probabilities.rows().zip(&padded).filter(|(_, row)| !row.0.is_nan());
        assert_close(
            &seen.flat_map(|(row, _)| row).copied().collect::<Vec<_>>(),
            without.probabilities.as_slice(),
            1e-12,
        );
        for path in [hmm.viterbi(&long).unwrap(), hmm.posterior_path(&long).unwrap()] {
            assert!(path.log_probability.is_finite() && path.states[9] == 2, "{path:?}");
            assert_close(&[hmm.score_path(&long, &path.states).unwrap()], &[path.log_probability], 1e-9);
        }
        let died_early = [0, 0, 1, 1, 2, 2, 2, 2, 2, 2];
        assert_eq!(hmm.score_path(&long, &died_early).unwrap(), f64::NEG_INFINITY);
        assert_eq!(hmm.backward_lattice(&short).unwrap().as_slice().len(), 12);
    }
}

#[test]
fn rates_go_with_hamiltons_form() {
    let (values, times) = ([0.2, 0.9, -0.3, 1.8, 1.3, 3.1], [0.0, 0.5, 0.5, 2.0, 2.25, 4.0]);
    let data = vec![Values::Numbers(values.to_vec()), Values::Numbers(times.to_vec())];
    let rates = [[0.0, 0.3, 0.1], [0.0, 0.0, 0.9], [0.0; 3]];
    let builder = Model::builder(["healthy", "ill", "dead"]).start([0.7, 0.3, 0.0]).transition_rates(rates);
    let emission = Emission::gaussian(LEVELS, [1.0; 3]).lags([[0.5]; 3]).about_means();
    assert_enumerated(&builder.along("time").emission(emission).build().unwrap(), (&data).into(), |path| {
        let step = |at: usize| {
            let mean = LEVELS[path[at]] + 0.5 * (values[at - 1] - LEVELS[path[at - 1]]);
            closed_form(0.3, [0.1, 0.9], times[at] - times[at - 1])[path[at - 1]][path[at]]
                * normal_density(values[at], mean)
        };
        [0.7, 0.3, 0.0][path[0]] * (1..path.len()).map(step).product::<f64>()
    });
}

#[test]
fn the_series_over_many_steps_agrees_with_each_step_alone() {
    // An effect of 0 changes no rate, but makes each step take its own exponential.
    for (states, slowest, longest) in [(2, 1.0, 3.0), (3, 1e-12, 50.0), (7, 1e-3, 1e-4), (24, 0.1, 20.0)] {
        let names: Vec<String> = (0..states).map(|state| format!("s{state}")).collect();
        let onwards = (1..states).map(|to| (to - 1, to, if to % 2 == 0 { slowest } else { 1.0 }));
        let back = (1..states - 1).step_by(3).map(|from| (from, 0, 0.3));
        let levels: Vec<f64> = (0..states).map(|state| state as f64).collect();
        let builder = Model::builder(&names).start(vec![1.0 / states as f64; states]).rate_edges(onwards.chain(back));
        let builder =
            builder.along("time").exact([&names[states - 1]]).emission(Emission::gaussian(&levels, vec![0.3; states]));
        let steps = 0..150;
        let times = steps.clone().scan(0.0, |time, step: usize| {
            *time += longest * (step * step % 17) as f64 / 16.0;
            Some(*time)
        });
        let value = |step: usize| if step % 11 == 5 { f64::NAN } else { (step * states / 150) as f64 };
        let (values, times) = (Values::Numbers(steps.map(value).collect()), Values::Numbers(times.collect()));
        let data = vec![values.clone(), times.clone()];
        let beside_x = vec![values, Values::Numbers(vec![1.0; 150]), times];
        let alone = builder.clone().effect("x", vec![vec![0.0; states]; states]).build().unwrap();
        let model = builder.build().unwrap();
        assert_same_answers(&model, (&data).into(), alone.clone(), (&beside_x).into());
        let moves = |model: &Model, data: &[Values]| {
            let statistics = markova::Planner::default().count(model, [data], None).unwrap();
            let next = markova::Trainer::from_model(model.clone()).fix("emissions");
            let next =
                if model.covariates().len() > 1 { next.fix("effects") } else { next }.maximise(&statistics).unwrap();
            let rates = next.transition_rates().unwrap().iter().map(|rate| rate.2.ln());
            statistics.edge_counts().iter().map(|count| count.ln()).chain(rates).collect::<Vec<_>>()
        };
        assert_close(&moves(&model, &data), &moves(&alone, &beside_x), 1e-9);
    }
}
