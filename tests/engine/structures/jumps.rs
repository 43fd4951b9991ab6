use markova::Jump;

use super::*;

#[test]
fn copying_along_a_chromosome_is_that_of_enumerating_the_paths() {
    let panel = [[0.0, 1.0, 1.0, 0.0, 1.0, 0.0], [1.0, 1.0, 0.0, 0.0, 0.0, 1.0], [0.0, 0.0, 1.0, 1.0, 0.0, 0.0]];
    let (query, positions) = ([0.0, 1.0, 1.0, f64::NAN, 0.0, 1.0], [10.0, 30.0, 30.0, 400.0, 450.0, 900.0]);
    let (start, landings) = ([0.2, 0.3, 0.5], [0.5, 0.1, 0.4]);
    let joint = |path: &[usize]| {
        let step = |at: usize| {
            let stays = (-0.002_f64 * (positions[at] - positions[at - 1])).exp();
            f64::from(path[at] == path[at - 1]) * stays + (1.0 - stays) * landings[path[at]]
        };
        let copied = |at: usize| if query[at] == panel[path[at]][at] { 0.95 } else { 0.05 };
        start[path[0]] * (1..6).map(step).product::<f64>() * [0, 1, 2, 4, 5].map(copied).iter().product::<f64>()
    };
    let builder =
        Model::builder(["h1", "h2", "h3"]).start(start).jump(Jump::Rate(0.002)).landings(landings).along("pos");
    let model = builder.emission(Emission::copy(0.05)).build().unwrap();
    let column =
        |name: &str| name.strip_prefix('h').map_or(positions, |number| panel[number.parse::<usize>().unwrap() - 1]);
    let columns = [query].into_iter().chain(model.covariates().map(|covariate| column(covariate.name)));
    let data: Vec<Values> = columns.map(|values| Values::Numbers(values.to_vec())).collect();
    assert_enumerated(&model, (&data).into(), joint);
    assert_streams(&model, (&data).into());
}

#[test]
fn a_jump_gives_the_answers_of_its_matrix() {
    for states in [2, 7, 150] {
        let means: Vec<f64> = (0..states).map(|state| 0.7 * state as f64).collect();
        let weights: Vec<f64> = (1..=states).map(|state| 2.0 * state as f64 / (states * (states + 1)) as f64).collect();
        let builder = Model::builder((0..states).map(|state| state.to_string())).start(weights.clone());
        let builder = builder.emission(Emission::gaussian(means, vec![1.0; states]));
        let row = |from: usize| (0..states).map(|to| 0.03 * weights[to] + 0.97 * f64::from(from == to)).collect();
        let plain = builder.clone().transitions((0..states).map(row).collect::<Vec<Vec<f64>>>()).build().unwrap();
        let model = builder.jump(Jump::Probability(0.03)).landings(weights).build().unwrap();
        let data = model.sample(200_000 / states, 1).columns;
        assert_same_answers(&model, (&data).into(), plain, (&data).into());
    }
}
